//! The kustomization that Flux builds for a path.

use std::path::Path;

use anyhow::ensure;
use walkdir::WalkDir;

use super::ignore::Ignore;
use crate::{
    kustomize::{self, Kustomization},
    tree::Tree,
};

/// The folder's own kustomization, or else one of all the YAML files and kustomizations below it. Both paths are
/// canonical, and `ignored` has the patterns of the GitRepository.
pub(super) fn kustomization_at(
    folder: &Path,
    root: &Path,
    ignored: &str,
    tree: Tree<'_>,
) -> anyhow::Result<Kustomization> {
    let mut ignore = Ignore::new(root, ignored);
    let way_down: Vec<&Path> = folder
        .ancestors()
        .take_while(|it| it.starts_with(root))
        .collect();
    for ancestor in way_down.into_iter().rev() {
        ignore.enter(ancestor);
    }
    if let Some(file) = kustomize::file_in(folder) {
        ensure!(
            !ignore.leaves_out(&file),
            "Flux is told to ignore {}",
            tree.name_of(&file)
        );
        return Kustomization::read(folder, tree);
    }

    let mut resources = Vec::new();
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    let mut entries = walk.into_iter().filter_entry(|it| it.file_name() != ".git");
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let path = entry.path();
        let is_resource = if entry.file_type().is_dir() {
            ignore.enter(path);
            kustomize::file_in(path).is_some_and(|file| !ignore.leaves_out(&file))
        } else {
            // Unlike with -f, hidden files count, and JSON does not.
            let is_yaml = path
                .extension()
                .is_some_and(|it| it == "yaml" || it == "yml");
            is_yaml && path.is_file() && !ignore.leaves_out(path)
        };
        if !is_resource {
            continue;
        }
        resources.push(format!("./{}", path.strip_prefix(folder)?.display()));
        if entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
    }
    Ok(Kustomization::of_resources(folder, &resources))
}
