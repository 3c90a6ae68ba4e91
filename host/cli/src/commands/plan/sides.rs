//! The files before and after a change, and where each side's modules are.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use capi_hooks::MODULE_SETTING;
use capi_manifests::{Checkout, FluxEntry, Side, Tree, files_at, passed_over};
use capi_topology::{Code, Diagnostic, ObjectSet, json::items, some_of};
use walkdir::WalkDir;

use super::old_variables::OldVariables;
use crate::{
    input::{Input, InputFlags, load},
    parallel,
    print::Reporter,
};

const FLUX_GROUP: &str = "kustomize.toolkit.fluxcd.io";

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
        let mut old_values = OldVariables {
            files: self.from_vars.clone(),
            doubt: None,
        };
        if self.from_vars.is_empty() {
            old_values = OldVariables::find(&flags.variable_files, &paths.old, checkout.as_ref());
        }
        let old_variables = flags.variables(&old_values.files)?;
        let new_variables = flags.variables(&flags.variable_files)?;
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
            old.objects
                .find(key)
                .filter(|it| it["metadata"]["uid"].is_string())
                .cloned()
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

/// Refuses an old side whose Kustomizations would show the change as no change, or every Cluster as new.
fn check_old_flux(old: &Input, new: &Input) -> anyhow::Result<()> {
    let Some(root) = &new.flux_root else {
        return Ok(());
    };
    let advice = "give --from the same path in another copy of the repository, or use --from-ref";
    ensure!(
        old.flux_root.as_ref() != Some(root),
        "both sides would follow Flux through the same files, in {}; {advice}",
        root.display()
    );
    let has_unfollowed = old.objects.iter().any(|(key, _)| key.group == FLUX_GROUP);
    let has_clusters = old.all_objects().clusters().next().is_some();
    ensure!(
        old.flux_root.is_some() || !has_unfollowed || has_clusters,
        "the old side has Flux's Kustomizations, and not what they apply; {advice}"
    );
    Ok(())
}

/// The files and folders of each side.
#[derive(Default)]
struct Paths {
    old: Vec<PathBuf>,
    new: Vec<PathBuf>,
    old_flux: Vec<FluxEntry>,
    new_flux: Vec<FluxEntry>,
}

impl Paths {
    /// With `--flux`, a path of `--from` that is of the same sort is followed too.
    fn given(from: &[PathBuf], flags: &InputFlags) -> anyhow::Result<Self> {
        let mut paths = Self {
            new: flags.paths.clone(),
            new_flux: flags.flux_entries(),
            ..Self::default()
        };
        for old in from {
            let mut entries = flags.flux.iter().filter(|entry| entry.exists());
            match entries.find(|entry| is_flux_entry(old, entry)) {
                Some(entry) => paths.old_flux.push(FluxEntry::in_copy(old, entry)?),
                None => paths.old.push(old.clone()),
            }
        }
        Ok(paths)
    }

    /// The change may add or delete a path, so each side gets only those that it has.
    fn in_git(checkout: &Checkout, flags: &InputFlags) -> anyhow::Result<Self> {
        let on_each_side = |new: &Path| {
            let old = checkout.counterpart(new)?;
            // A path that neither side has is kept, so that reading it reports the mistake.
            let new = (new.exists() || !old.exists()).then(|| new.to_owned());
            anyhow::Ok((old.exists().then_some(old), new))
        };
        let mut paths = Self::default();
        for given in &flags.paths {
            let (old, new) = on_each_side(given)?;
            paths.old.extend(old);
            paths.new.extend(new);
        }
        for given in &flags.flux {
            let (old, new) = on_each_side(given)?;
            paths.old_flux.extend(old.as_deref().map(FluxEntry::at));
            paths.new_flux.extend(new.as_deref().map(FluxEntry::at));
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

/// Whether an old path is like the entry of `--flux`: it has the same name, or is a folder with Kustomizations.
fn is_flux_entry(old: &Path, new: &Path) -> bool {
    if old.exists()
        && old
            .file_name()
            .is_some_and(|name| Some(name) == new.file_name())
    {
        return true;
    }
    let api_version = format!("{FLUX_GROUP}/v1");
    let mentions_flux =
        |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains(&api_version));
    old.is_dir() && files_at(&[old.to_owned()]).iter().any(mentions_flux)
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
