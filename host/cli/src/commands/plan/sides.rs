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
    /// Compare with these manifests from before the change, or with an export of the management cluster (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Compare with the paths of -f, and their modules, as they are at this git revision. This implies --prune
    #[arg(long, value_name = "REV")]
    from_ref: Option<String>,
    /// Plan to delete the objects that only the old manifests have, and everything in a deleted Namespace
    #[arg(long, conflicts_with = "live")]
    prune: bool,
    /// The folder that holds the modules from before the change [default: --module-dir]
    #[arg(long, value_name = "DIR")]
    pub(super) from_module_dir: Option<PathBuf>,
}

pub(super) struct Sides {
    pub(super) old: Input,
    pub(super) new: Input,
    /// The Helm charts and other YAML of the old and of the new side.
    pub(super) passed_over: [ObjectSet; 2],
    pub(super) prunes: bool,
    /// The folder of the old modules, or `None` if both sides use the same folder.
    pub(super) old_module_dir: Option<PathBuf>,
    pub(super) shared_modules: Option<SharedModules>,
    /// Dropping this deletes the old files, so it lives as long as they are needed.
    _checkout: Option<Checkout>,
}

/// Both sides read their modules from one folder, so the plan cannot show a change to a module.
pub(super) enum SharedModules {
    MayHaveChanged(Diagnostic),
    NoSignOfChange(Diagnostic),
}

impl OldSideFlags {
    pub(super) fn load(
        &self,
        flags: &InputFlags,
        module_dir: &Path,
        of_old: &mut Reporter,
        of_new: &mut Reporter,
    ) -> anyhow::Result<Sides> {
        let all_paths = flags.paths.iter().chain(&self.from);
        let stdin_count = all_paths.filter(|path| *path == "-").count();
        ensure!(stdin_count < 2, "only one side can come from stdin");
        let checkout = match &self.from_ref {
            Some(revision) => Some(Checkout::new(revision, &flags.paths[0])?),
            None => None,
        };
        let paths = match &checkout {
            Some(checkout) => Paths::in_git(checkout, &flags.paths)?,
            None => Paths {
                old: self.from.clone(),
                new: flags.paths.clone(),
            },
        };
        let (mut old_files, old_charts) = expand(&paths.old, checkout.is_some())?;
        let (new_files, new_charts) = expand(&paths.new, checkout.is_some())?;
        if let Some(checkout) = &checkout {
            for file in &mut old_files {
                file.alias = Some(checkout.name_of(&file.path));
            }
        }

        let loader = flags.loader("default");
        let (old, new) = parallel::join(
            || loader.load_old_side(&old_files, &old_charts, of_old),
            || loader.load_found(&new_files, &new_charts, of_new),
        );
        let old = old?;
        let new = new?;
        let passed_over = [
            passed_over::as_documents(&old, &old_charts, &paths.old)?,
            passed_over::as_documents(&new, &new_charts, &paths.new)?,
        ];

        let old_module_dir = self.old_module_dir(checkout.as_ref(), module_dir, &old);
        let shared_modules = match old_module_dir {
            Some(_) => None,
            None => SharedModules::find(&old, &new, &paths, module_dir, checkout.is_some()),
        };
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

    /// The folder that the flag names, or else the module folder of the old revision if git has every module in it.
    fn old_module_dir(
        &self,
        checkout: Option<&Checkout>,
        module_dir: &Path,
        old: &Input,
    ) -> Option<PathBuf> {
        if self.from_module_dir.is_some() {
            return self.from_module_dir.clone();
        }
        let folder = checkout?.counterpart(module_dir).ok()?;
        let has_all = module_files(old)
            .iter()
            .all(|name| folder.join(name).exists());
        if folder.is_dir() && has_all {
            Some(folder)
        } else {
            None
        }
    }
}

/// The files and folders of each side.
#[derive(Default)]
struct Paths {
    old: Vec<PathBuf>,
    new: Vec<PathBuf>,
}

impl Paths {
    /// The change may add or delete a path, so each side gets only those that it has.
    fn in_git(checkout: &Checkout, given: &[PathBuf]) -> anyhow::Result<Self> {
        let mut paths = Self::default();
        for new in given {
            let old = checkout.counterpart(new)?;
            // A path that neither side has is kept, so that reading it reports the mistake.
            if new.exists() || !old.exists() {
                paths.new.push(new.clone());
            }
            if old.exists() {
                paths.old.push(old);
            }
        }
        Ok(paths)
    }

    fn have_different_copies_of(&self, module: &str) -> bool {
        match (copy_of(module, &self.old), copy_of(module, &self.new)) {
            (Some(old), Some(new)) => old != new,
            _ => false,
        }
    }
}

impl SharedModules {
    /// Returns `None` if no module file is named on both sides.
    fn find(
        old: &Input,
        new: &Input,
        paths: &Paths,
        module_dir: &Path,
        is_from_git: bool,
    ) -> Option<Self> {
        let shared: Vec<&str> = module_files(old)
            .intersection(&module_files(new))
            .copied()
            .collect();
        if shared.is_empty() {
            return None;
        }
        let warning = Code::SameModule.warning(format!(
            "both sides read {} from {}, so a change there does not show; give the old folder with --from-module-dir",
            some_of(&shared),
            module_dir.display()
        ));
        if is_from_git
            || shared
                .iter()
                .any(|name| paths.have_different_copies_of(name))
        {
            Some(Self::MayHaveChanged(warning))
        } else {
            Some(Self::NoSignOfChange(warning))
        }
    }
}

/// The modules that classes name as files, rather than as ConfigMaps or in registries.
fn module_files(input: &Input) -> BTreeSet<&str> {
    let mut files = BTreeSet::new();
    for (_, class) in input.classes() {
        for patch in items(&class["spec"]["patches"]) {
            if let Some(reference) = patch["external"]["settings"][MODULE_SETTING].as_str()
                && !reference.contains("://")
            {
                files.insert(reference);
            }
        }
    }
    files
}

/// The bytes of a module that lies below these folders, or beside these files.
fn copy_of(name: &str, paths: &[PathBuf]) -> Option<Vec<u8>> {
    for path in paths {
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().flatten() {
            if entry.path().ends_with(name)
                && let Ok(bytes) = fs::read(entry.path())
            {
                return Some(bytes);
            }
        }
    }
    for path in paths {
        if path.is_file()
            && let Ok(bytes) = fs::read(path.with_file_name(name))
        {
            return Some(bytes);
        }
    }
    None
}
