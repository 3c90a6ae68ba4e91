//! The files before and after a change, and where each side's modules are.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use capi_hooks::MODULE_SETTING;
use capi_manifests::{Checkout, Side, Tree, passed_over};
use capi_topology::{Code, Diagnostic, ObjectSet, json::items, some_of};

use super::{
    old_variables::OldVariables,
    paths::{Paths, check_old_flux},
};
use crate::{
    input::{Input, InputFlags, load, read_all},
    parallel,
    print::Reporter,
};

#[derive(clap::Args)]
pub(super) struct OldSideFlags {
    /// Compare with these manifests from before the change, or with an export of the management cluster (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Compare with the paths of -f, --flux and --vars, and their modules, as they are at this git revision. This implies --prune
    #[arg(long, value_name = "REV")]
    from_ref: Option<String>,
    /// Take the values from before the change from this file, in place of those of --vars (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "live")]
    from_vars: Vec<PathBuf>,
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
    /// A warning that both sides took their variables from one file, although the old side may have had other values.
    pub(super) shared_variables: Option<Diagnostic>,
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
        let mut checkout = None;
        if let Some(revision) = &self.from_ref {
            let first = flags.paths.first().or(flags.flux.first());
            checkout = Some(Checkout::new(
                revision,
                first.context("give -f or --flux")?,
            )?);
        }
        let paths = match &checkout {
            Some(checkout) => Paths::in_git(checkout, flags)?,
            None => Paths::given(&self.from, flags)?,
        };
        let new_values = read_all(&flags.variable_files)?;
        let old_values = if self.from_vars.is_empty() {
            OldVariables::find(&new_values, &paths.old, checkout.as_ref())?
        } else {
            OldVariables {
                files: read_all(&self.from_vars)?,
                doubt: None,
            }
        };
        let old_variables = flags.variables(&old_values.files)?;
        let new_variables = flags.variables(&new_values)?;
        let old_side = Side {
            paths: paths.old.clone(),
            flux: paths.old_flux.clone(),
            variables: old_variables.as_ref(),
            tree: checkout.as_ref().map_or(Tree::Working, Tree::Revision),
            is_old: true,
            may_be_empty: checkout.is_some(),
        };
        let new_side = Side {
            paths: paths.new.clone(),
            flux: paths.new_flux.clone(),
            variables: new_variables.as_ref(),
            may_be_empty: checkout.is_some(),
            ..Side::default()
        };

        let rules = flags.reading_rules("default");
        let (old, new) = parallel::join(
            || load(&old_side, rules, of_old),
            || load(&new_side, rules, of_new),
        );
        let mut old = old?;
        let mut new = new?;
        if checkout.is_none() {
            check_old_flux(&old, &new)?;
        }
        // A diff shows the old side's values too.
        of_new.hide(old.substituted_secrets());
        // An export has the real values where the manifests have ciphertext.
        new.fill_gaps(|key, _| {
            let object = old.objects.find(key)?;
            object["metadata"]["uid"]
                .is_string()
                .then(|| object.clone())
        });
        Input::withhold_alike(&mut old, &mut new);
        let passed_over = [
            passed_over(&old, &paths.old)?,
            passed_over(&new, &paths.new)?,
        ];

        let old_module_dir = self.old_module_dir(checkout.as_ref(), module_dir, &old);
        let shared_modules = match old_module_dir {
            Some(_) => None,
            None => SharedModules::find(&old, &new, &paths, module_dir, checkout.is_some()),
        };
        Ok(Sides {
            prunes: self.prune || checkout.is_some() || !paths.old_flux.is_empty(),
            shared_variables: old_values.doubt.filter(|_| old.uses_variables),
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
