//! From the paths that the user gave to the files that are read and the kustomizations that are built.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use walkdir::WalkDir;

use crate::{kustomize, tree::Tree};

const CHART: &str = "Chart.yaml";

/// Something that is to be read.
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) form: Form,
    /// The file or folder that the user named.
    pub(crate) given: PathBuf,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Form {
    /// A file or pipe that the user named.
    File,
    FileInFolder,
    /// A folder with a kustomization.
    Kustomization,
    /// A folder with these kustomizations below it, among which the user must choose.
    Choice(Vec<PathBuf>),
}

#[derive(Default)]
pub(crate) struct Expanded {
    /// In the order of the paths, and of the names in each folder.
    pub(crate) found: Vec<Found>,
    /// The folders of Helm charts, which are left out.
    pub(crate) charts: Vec<PathBuf>,
}

pub(crate) fn expand(
    paths: &[PathBuf],
    tree: Tree<'_>,
    may_be_empty: bool,
) -> anyhow::Result<Expanded> {
    let mut all = Expanded::default();
    for given in paths {
        let found = |path: &Path, form| Found {
            path: path.to_owned(),
            form,
            given: given.clone(),
        };
        if let Some(folder) = kustomize::folder_named_by(given) {
            all.found.push(found(&folder, Form::Kustomization));
            continue;
        }
        if !given.is_dir() {
            all.found.push(found(given, Form::File));
            continue;
        }

        let below = walk(given, tree)?;
        ensure!(
            may_be_empty || !below.found.is_empty() || !below.charts.is_empty(),
            "the folder {} holds no .yaml, .yml or .json file",
            given.display()
        );
        match choice_among(&below.found) {
            Some(folders) => all.found.push(found(given, Form::Choice(folders))),
            None => all.found.extend(below.found),
        }
        all.charts.extend(below.charts);
    }
    Ok(all)
}

/// The files that reading these paths depends on, as far as they can be found.
pub fn files_at(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for found in expand(paths, Tree::Working, true).unwrap_or_default().found {
        if found.form == Form::Kustomization {
            files.extend(kustomize::paths_used_by(&found.path));
        } else {
            files.push(found.path);
        }
    }
    files
}

fn walk(folder: &Path, tree: Tree<'_>) -> anyhow::Result<Expanded> {
    let mut below = Expanded::default();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut entries = walk.into_iter().filter_entry(|it| !is_left_out(it));
    while let Some(entry) = entries.next() {
        if entry.as_ref().is_err_and(|it| is_stray_link(it, tree)) {
            continue;
        }
        let entry =
            entry.with_context(|| format!("cannot read the folder {}", tree.name_of(folder)))?;
        let path = entry.path();
        let form = if entry.file_type().is_dir() && kustomize::file_in(path).is_some() {
            entries.skip_current_dir();
            Form::Kustomization
        } else if entry.file_name() == CHART {
            below.charts.extend(path.parent().map(Path::to_owned));
            continue;
        } else if entry.file_type().is_file() && is_manifest(path) {
            Form::FileInFolder
        } else {
            continue;
        };
        below.found.push(Found {
            path: entry.into_path(),
            form,
            given: folder.to_owned(),
        });
    }
    Ok(below)
}

/// Kustomizations beside plain manifests are all built, as Flux builds them. Alone, or if one builds on another part of
/// the folder, they are bases and overlays, which nobody applies together. Then this returns them.
fn choice_among(found: &[Found]) -> Option<Vec<PathBuf>> {
    let mut folders = Vec::new();
    let mut used = BTreeSet::new();
    for it in found.iter().filter(|it| it.form == Form::Kustomization) {
        folders.push(it.path.clone());
        used.extend(kustomize::paths_used_by(&it.path));
    }
    if folders.is_empty() {
        return None;
    }
    let is_plain_manifest = |it: &Found| {
        it.form == Form::FileInFolder
            && fs::read_to_string(&it.path).is_ok_and(|text| text.contains("apiVersion"))
    };
    let is_used = |it: &Found| fs::canonicalize(&it.path).is_ok_and(|path| used.contains(&path));
    if found.iter().any(is_plain_manifest) && !found.iter().any(is_used) {
        return None;
    }
    Some(folders)
}

/// Whether the error is about a link that leads nowhere, or back to a folder that is being read.
pub(crate) fn is_dead_end(error: &walkdir::Error) -> bool {
    let is_denied = error.io_error().map(io::Error::kind) == Some(io::ErrorKind::PermissionDenied);
    let is_dangling = |path: &Path| path.is_symlink() && !path.exists();
    error.loop_ancestor().is_some() || !is_denied && error.path().is_some_and(is_dangling)
}

/// Editors and build tools leave such links behind. One that is named like a manifest stands for lost objects.
fn is_stray_link(error: &walkdir::Error, tree: Tree<'_>) -> bool {
    let Some(link) = error.path() else {
        return false;
    };
    if is_hidden(link) || error.loop_ancestor().is_some() {
        return error.depth() > 0;
    }
    is_dead_end(error) && !is_manifest(link) && !tree.is_folder_in_working_files(link)
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn is_left_out(entry: &walkdir::DirEntry) -> bool {
    // The user named this folder, so it is read even if it is hidden.
    if entry.depth() == 0 {
        return false;
    }
    if is_hidden(entry.path()) {
        return true;
    }
    let name = entry.file_name().to_string_lossy();
    name != CHART && is_part_of_chart(&name) && entry.path().with_file_name(CHART).is_file()
}

/// Whether a file or folder of this name belongs to Helm if it lies beside a `Chart.yaml`.
pub(crate) fn is_part_of_chart(name: &str) -> bool {
    [CHART, "templates", "charts", "ci"].contains(&name) || name.starts_with("values")
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}
