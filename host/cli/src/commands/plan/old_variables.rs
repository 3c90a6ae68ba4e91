//! The files with the values of the old side's variables. A change to a value must show like any other.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use capi_manifests::{Checkout, File};
use capi_topology::{Code, Diagnostic};

pub(super) struct OldVariables {
    pub(super) files: Vec<Arc<File>>,
    /// Set if the old side reads a file of the new side, though it may have had other values.
    pub(super) doubt: Option<Diagnostic>,
}

impl OldVariables {
    /// `new_files` are those of `--vars`, and `old_paths` are the old side's manifests.
    pub(super) fn find(
        new_files: &[Arc<File>],
        old_paths: &[PathBuf],
        checkout: Option<&Checkout>,
    ) -> anyhow::Result<Self> {
        let mut old = Self {
            files: Vec::new(),
            doubt: None,
        };
        for file in new_files {
            let committed =
                checkout.and_then(|checkout| checkout.counterpart(Path::new(&file.name)).ok());
            let may_have_changed = match committed {
                Some(committed) if committed.is_file() => {
                    old.files.push(File::read(&committed)?);
                    continue;
                }
                // The file is in the repository, and may be one that the change has renamed.
                Some(_) => true,
                None => has_other_copy(file, old_paths),
            };
            if may_have_changed {
                old.doubt = Some(Code::Incomplete.warning(format!(
                    "both sides take their values from {}, so a change there does not show; give the old values with --from-vars",
                    file.name
                )));
            }
            // It may be a pipe, which cannot be read again.
            old.files.push(file.clone());
        }
        Ok(old)
    }
}

/// Whether a file of the same name, with other values, lies in or beside one of the paths.
fn has_other_copy(file: &File, paths: &[PathBuf]) -> bool {
    let name = Path::new(&file.name).file_name().unwrap_or_default();
    let mut copies = paths
        .iter()
        .flat_map(|it| [it.join(name), it.with_file_name(name)]);
    copies.any(|copy| fs::read_to_string(copy).is_ok_and(|text| text != file.text))
}
