//! The paths from which each side of a plan is read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use capi_manifests::{Checkout, FluxEntry, files_at};
use walkdir::WalkDir;

use crate::input::{Input, InputFlags};

const FLUX_GROUP: &str = "kustomize.toolkit.fluxcd.io";

/// The files and folders of each side.
#[derive(Default)]
pub(super) struct Paths {
    pub(super) old: Vec<PathBuf>,
    pub(super) new: Vec<PathBuf>,
    pub(super) old_flux: Vec<FluxEntry>,
    pub(super) new_flux: Vec<FluxEntry>,
}

impl Paths {
    /// With `--flux`, a path of `--from` that is of the same sort is followed too.
    pub(super) fn given(from: &[PathBuf], flags: &InputFlags) -> anyhow::Result<Self> {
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
    pub(super) fn in_git(checkout: &Checkout, flags: &InputFlags) -> anyhow::Result<Self> {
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

    pub(super) fn have_different_copies_of(&self, module: &str) -> bool {
        match (copy_of(module, &self.old), copy_of(module, &self.new)) {
            (Some(old), Some(new)) => old != new,
            _ => false,
        }
    }
}

/// Whether an old path is like the entry of `--flux`: it has the same name, or is a folder with Kustomizations.
fn is_flux_entry(old: &Path, new: &Path) -> bool {
    let has_same_name = old.file_name().is_some() && old.file_name() == new.file_name();
    if has_same_name && old.exists() {
        return true;
    }
    let api_version = format!("{FLUX_GROUP}/v1");
    let mentions_flux =
        |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains(&api_version));
    old.is_dir() && files_at(&[old.to_owned()]).iter().any(mentions_flux)
}

/// Refuses an old side whose Kustomizations would show the change as no change, or every Cluster as new.
pub(super) fn check_old_flux(old: &Input, new: &Input) -> anyhow::Result<()> {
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
