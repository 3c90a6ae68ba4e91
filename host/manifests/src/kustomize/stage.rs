//! A stand-in for a folder, with another kustomization in it.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::files::{FILE_NAMES, paths_in};

/// Repeats the folder's path below `mirror`, so that `..` means the same there, and links to all that the kustomization
/// can name. Returns the stand-in.
pub(super) fn stage(folder: &Path, document: &Value, mirror: &Path) -> io::Result<PathBuf> {
    let mirrored = |path: &Path| mirror.join(path.strip_prefix("/").unwrap_or(path));
    let mut targets = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !FILE_NAMES.iter().any(|name| entry.file_name() == *name) {
            targets.insert(entry.path());
        }
    }
    for path in paths_in(document, folder) {
        // This is where the way to the path leaves the way to the folder.
        let branch = path
            .ancestors()
            .take_while(|it| !folder.starts_with(it))
            .last();
        if !path.starts_with(folder) {
            targets.extend(branch.map(Path::to_owned));
        }
    }

    let stand_in = mirrored(folder);
    fs::create_dir_all(&stand_in)?;
    fs::write(stand_in.join(FILE_NAMES[0]), capi_yaml::to_string(document))?;
    for target in targets {
        symlink(&target, mirrored(&target))?;
    }
    Ok(stand_in)
}
