//! The files with the values of the old side's variables. A change to a value must show like any other.

use std::{
    fs,
    path::{Path, PathBuf},
};

use capi_manifests::Checkout;
use capi_topology::{Code, Diagnostic};

pub(super) struct OldVariables {
    pub(super) files: Vec<PathBuf>,
    /// Set if the old side reads a file of the new side, though it may have had other values.
    pub(super) doubt: Option<Diagnostic>,
}

impl OldVariables {
    /// `new_files` are those of `--vars`, and `old_paths` are the old side's manifests.
    pub(super) fn find(
        new_files: &[PathBuf],
        old_paths: &[PathBuf],
        checkout: Option<&Checkout>,
    ) -> Self {
        let mut old = Self {
            files: Vec::new(),
            doubt: None,
        };
        for file in new_files {
            let committed = checkout.and_then(|checkout| checkout.counterpart(file).ok());
            let may_have_changed = match committed {
                Some(committed) if committed.is_file() => {
                    old.files.push(committed);
                    continue;
                }
                // The file is in the repository, and may be one that the change has renamed.
                Some(_) => true,
                None => has_other_copy(file, old_paths),
            };
            if may_have_changed {
                old.doubt = Some(Code::Incomplete.warning(format!(
                    "both sides take their values from {}, so a change there does not show; give the old values with --from-vars",
                    file.display()
                )));
            }
            old.files.push(file.clone());
        }
        old
    }
}

/// Whether a file of the same name, with other values, lies in or beside one of the paths.
fn has_other_copy(file: &Path, paths: &[PathBuf]) -> bool {
    let name = file.file_name().unwrap_or_default();
    let mut copies = paths
        .iter()
        .flat_map(|it| [it.join(name), it.with_file_name(name)]);
    copies.any(|copy| copy.is_file() && fs::read(copy).ok() != fs::read(file).ok())
}
