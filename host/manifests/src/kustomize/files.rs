//! Where a kustomization is, and which files it names.

use std::{
    collections::BTreeSet,
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use capi_topology::json::{items, text};
use serde_json::{Value, json};

use crate::{
    file::File,
    tree::{Tree, joined},
};

pub(super) const FILE_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Their entries are the settings of kustomize's built-in plugins, inline or in a file, and can name more files.
const PLUGIN_FIELDS: [&str; 3] = ["generators", "transformers", "validators"];
/// The other fields, at any depth, that hold a path or a list of them.
const PATH_FIELDS: [&str; 12] = [
    "bases",
    "components",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "patchesStrategicMerge",
    "path",
    "paths",
    "resources",
    "targetFilePath",
];
/// Their keys are the user's own, whatever they are called.
const FREE_FIELDS: [&str; 4] = ["annotations", "commonAnnotations", "commonLabels", "labels"];

pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    let files = FILE_NAMES.map(|name| folder.join(name));
    // A link that leads nowhere counts, so that it is reported, and the folder is not read as a plain one.
    files
        .into_iter()
        .find(|file| file.is_file() || file.is_symlink())
}

/// The folder to build, if the path is a kustomization or its folder.
pub(crate) fn folder_named_by(path: &Path) -> Option<PathBuf> {
    if file_in(path).is_some() {
        return Some(path.to_owned());
    }
    let name = path.file_name()?.to_str()?;
    if !FILE_NAMES.contains(&name) {
        return None;
    }
    // People also give this name to a file with one of Flux's Kustomizations.
    let document = capi_yaml::value(&fs::read_to_string(path).ok()?).unwrap_or_default();
    if text(&document["apiVersion"]).contains("fluxcd.io/") {
        return None;
    }
    path::absolute(path).ok()?.parent().map(Path::to_owned)
}

pub(super) fn document_in(folder: &Path, tree: Tree<'_>) -> anyhow::Result<Value> {
    let files = FILE_NAMES.iter().filter(|name| folder.join(name).is_file());
    ensure!(
        files.count() <= 1,
        "it has more than one kustomization file"
    );
    let Some(path) = file_in(folder) else {
        bail!("it has no kustomization file");
    };
    let name = tree.name_of(&path);
    let file = File::read_as(&path, name.clone(), false)?;
    let documents = file.documents().map_err(|problem| {
        let (error, place) = *problem;
        anyhow!("{place}: {}", error.message)
    })?;
    // kustomize reads the first document alone.
    let Some(document) = documents.into_iter().next() else {
        return Ok(json!({}));
    };
    if let Some(repeated) = document.repeated_keys.first() {
        bail!("{name} has the key {} twice", repeated.key);
    }
    ensure!(document.value.is_object(), "{name} is not a map");
    Ok(document.value)
}

/// The canonical paths of the files and folders that go into the build of a folder, as far as they can be read.
pub(crate) fn paths_used_by(folder: &Path) -> BTreeSet<PathBuf> {
    let folder = fs::canonicalize(folder).unwrap_or_default();
    let document = document_in(&folder, Tree::Working).unwrap_or_default();
    closure(&folder, &document)
}

/// The same, for a kustomization that need not be in its folder.
pub(super) fn closure(folder: &Path, document: &Value) -> BTreeSet<PathBuf> {
    let mut used = BTreeSet::new();
    let mut pending = paths_in(document, folder);
    pending.extend(file_in(folder));
    while let Some(path) = pending.pop() {
        let Ok(path) = fs::canonicalize(path) else {
            continue;
        };
        let kustomization = file_in(&path);
        if path.is_dir() && kustomization.is_none() || !used.insert(path.clone()) {
            continue;
        }
        if let Some(kustomization) = kustomization {
            let document = document_in(&path, Tree::Working).unwrap_or_default();
            pending.extend(paths_in(&document, &path));
            pending.push(kustomization);
        }
    }
    used
}

/// What one kustomization names itself. An inline patch or a URL is no path that exists, and so is left out.
pub(super) fn paths_in(document: &Value, folder: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    collect_names(document, &mut names);
    for field in PLUGIN_FIELDS {
        for entry in items(&document[field]).iter().map(text) {
            names.push(entry.to_owned());
            let file = joined(folder, entry);
            let mut settings = entry.to_owned();
            if file.is_file() {
                settings = fs::read_to_string(file).unwrap_or_default();
            }
            for plugin in capi_yaml::documents(&settings).unwrap_or_default() {
                collect_names(&plugin.value, &mut names);
            }
        }
    }
    let paths = names.iter().map(|name| joined(folder, name));
    paths
        .filter(|path| path != folder && path.exists())
        .collect()
}

fn collect_names(value: &Value, names: &mut Vec<String>) {
    for entry in items(value) {
        collect_names(entry, names);
    }
    for (field, inner) in value.as_object().into_iter().flatten() {
        if FREE_FIELDS.contains(&field.as_str()) {
            continue;
        }
        collect_names(inner, names);
        if !PATH_FIELDS.contains(&field.as_str()) {
            continue;
        }
        for name in items(inner).iter().chain([inner]).filter_map(Value::as_str) {
            // A generator's file may be written as KEY=PATH.
            match name.split_once('=') {
                Some((_key, path)) if field == "files" => names.push(path.to_owned()),
                _ => names.push(name.to_owned()),
            }
        }
    }
}
