//! The files before and after a change, and where each side's modules are.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use capi_hooks::MODULE_SETTING;
use capi_topology::{Code, Diagnostic, ObjectSet, json::items, some_of};
use walkdir::WalkDir;

use super::passed_over;
use crate::{
    git::Checkout,
    input::{Input, InputFlags, expand},
    parallel,
    print::Reporter,
};

#[derive(clap::Args)]
pub(super) struct OldSideFlags {
    /// The manifests before the change, or an export of the management cluster (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Take the old side, modules too, from the paths of -f at this git revision, and prune
    #[arg(long, value_name = "REV")]
    from_ref: Option<String>,
    /// Delete what only the old side has, and all that is in a deleted Namespace
    #[arg(long, conflicts_with = "live")]
    prune: bool,
    /// Folder of the modules before the change [default: --module-dir]
    #[arg(long, value_name = "DIR")]
    pub(super) from_module_dir: Option<PathBuf>,
}

pub(super) struct Sides {
    pub(super) old: Input,
    pub(super) new: Input,
    /// The Helm charts and other YAML of the old and of the new side.
    pub(super) passed_over: [ObjectSet; 2],
    pub(super) prunes: bool,
    /// `None` if it is the new side's.
    pub(super) old_module_dir: Option<PathBuf>,
    /// Says that a change to a module cannot show, if so. It is a warning if there are signs of such a change.
    pub(super) shared_modules: Option<(Diagnostic, bool)>,
    _checkout: Option<Checkout>,
}

impl OldSideFlags {
    pub(super) fn load(
        &self,
        flags: &InputFlags,
        module_dir: &Path,
        [of_old, of_new]: [&mut Reporter; 2],
    ) -> anyhow::Result<Sides> {
        let stdin_count = flags
            .paths
            .iter()
            .chain(&self.from)
            .filter(|path| *path == "-")
            .count();
        ensure!(stdin_count < 2, "only one side can come from stdin");
        let checkout = self
            .from_ref
            .as_ref()
            .map(|revision| Checkout::new(revision, &flags.paths[0]))
            .transpose()?;
        let (mut old_paths, mut new_paths) = (self.from.clone(), flags.paths.clone());
        if let Some(checkout) = &checkout {
            // A path may be new, or gone.
            let pairs = flags
                .paths
                .iter()
                .map(|path| Ok((checkout.counterpart(path)?, path.clone())));
            (old_paths, new_paths) = (Vec::new(), Vec::new());
            for (old, new) in pairs.collect::<anyhow::Result<Vec<_>>>()? {
                new_paths.extend((new.exists() || !old.exists()).then_some(new));
                old_paths.extend(old.exists().then_some(old));
            }
        }
        let ((mut old_files, old_charts), (new_files, new_charts)) = (
            expand(&old_paths, checkout.is_some())?,
            expand(&new_paths, checkout.is_some())?,
        );
        old_files
            .iter_mut()
            .for_each(|file| file.alias = checkout.as_ref().map(|it| it.name_of(&file.path)));

        let loader = flags.loader("default");
        let (old, new) = parallel::join(
            || loader.load_old_side(&old_files, &old_charts, of_old),
            || loader.load_found(&new_files, &new_charts, of_new),
        );
        let (old, new) = (old?, new?);

        let passed_over = [
            passed_over::as_documents(&old, &old_charts, &old_paths)?,
            passed_over::as_documents(&new, &new_charts, &new_paths)?,
        ];

        let modules = module_files(&old);
        let in_git = checkout
            .as_ref()
            .and_then(|checkout| checkout.counterpart(module_dir).ok());
        let in_git = in_git.filter(|folder| {
            folder.is_dir() && modules.iter().all(|name| folder.join(name).exists())
        });
        let old_module_dir = self.from_module_dir.clone().or(in_git);
        let modules = &modules & &module_files(&new);
        let shared_modules = (old_module_dir.is_none() && !modules.is_empty()).then(|| {
            let message = format!(
                "both sides read {} from {}, so a change there does not show; give the old folder with --from-module-dir",
                some_of(&Vec::from_iter(&modules)),
                module_dir.display()
            );
            let differs = |name: &&str| copy_of(name, &old_paths).zip(copy_of(name, &new_paths)).is_some_and(|(a, b)| a != b);
            (Code::SameModule.warning(message), checkout.is_some() || modules.iter().any(differs))
        });
        Ok(Sides {
            prunes: self.prune || checkout.is_some(),
            old,
            new,
            passed_over,
            old_module_dir,
            shared_modules,
            _checkout: checkout,
        })
    }
}

/// Those that classes name as files.
fn module_files(input: &Input) -> BTreeSet<&str> {
    let classes = input
        .objects
        .iter()
        .filter(|(key, _)| key.is("ClusterClass"));
    let patches = classes.flat_map(|(_, class)| items(&class["spec"]["patches"]));
    let references =
        patches.filter_map(|patch| patch["external"]["settings"][MODULE_SETTING].as_str());
    references
        .filter(|reference| !reference.contains("://"))
        .collect()
}

/// The bytes of a module that lies below these folders, or beside these files.
fn copy_of(name: &str, paths: &[PathBuf]) -> Option<Vec<u8>> {
    let below = paths
        .iter()
        .flat_map(|path| WalkDir::new(path).sort_by_file_name())
        .flatten()
        .map(|it| it.into_path());
    let beside = paths
        .iter()
        .filter(|path| path.is_file())
        .map(|path| path.with_file_name(name));
    below
        .filter(|path| path.ends_with(name))
        .chain(beside)
        .find_map(|path| fs::read(path).ok())
}
