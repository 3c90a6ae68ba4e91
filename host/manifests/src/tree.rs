//! The files that a side is read from, and what to call them.

use std::{
    env, fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use crate::{
    file::File,
    git::{self, Checkout},
};

#[derive(Clone, Copy, Default)]
pub enum Tree<'a> {
    #[default]
    Working,
    Revision(&'a Checkout),
}

impl Tree<'_> {
    pub(crate) fn is_revision(self) -> bool {
        matches!(self, Self::Revision(_))
    }

    /// Reads a file, under the name that the user gave or that git would give.
    pub(crate) fn read(self, path: &Path) -> anyhow::Result<Arc<File>> {
        match self {
            Self::Working => File::read(path),
            Self::Revision(checkout) => File::read_as(path, checkout.name_of(path), false),
        }
    }

    /// A short name for a path that the user did not write.
    pub(crate) fn name_of(self, path: &Path) -> String {
        if let Self::Revision(checkout) = self {
            return checkout.name_of(path);
        }
        let here = env::current_dir().unwrap_or_default();
        match path.strip_prefix(here).unwrap_or(path) {
            below if below.as_os_str().is_empty() => ".".to_owned(),
            below => below.display().to_string(),
        }
    }

    /// Does the same for each absolute path in another program's message.
    pub(crate) fn with_short_names(self, message: &str) -> String {
        let folder = match self {
            Self::Working => env::current_dir().unwrap_or_default(),
            Self::Revision(checkout) => checkout.files(),
        };
        if folder.parent().is_none() {
            return message.to_owned();
        }
        let name = match self {
            Self::Working => String::new(),
            Self::Revision(checkout) => checkout.name_of(&folder),
        };
        message.replace(&format!("{}/", folder.display()), &name)
    }

    /// The top folder of the git repository that holds a canonical path.
    pub(crate) fn top_of(self, path: &Path) -> Option<PathBuf> {
        if let Self::Revision(checkout) = self {
            return Some(checkout.files());
        }
        let top = path.ancestors().find(|it| it.join(".git").exists());
        top.map(Path::to_owned)
    }

    /// The URLs from which the repository around `folder` is fetched.
    pub(crate) fn remotes(self, folder: &Path) -> Vec<String> {
        match self {
            Self::Working => git::remotes(folder),
            Self::Revision(checkout) => git::remotes(checkout.repository()),
        }
    }

    /// Whether a link leads to a folder in the working files, though it leads nowhere in the copy of a revision.
    pub(crate) fn is_folder_in_working_files(self, link: &Path) -> bool {
        let Self::Revision(checkout) = self else {
            return false;
        };
        let original = checkout.original(link);
        original.is_dir() && fs::read_link(original).ok() == fs::read_link(link).ok()
    }
}

/// Joins as Go does, which resolves `..` by the text alone.
pub(crate) fn joined(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut result = PathBuf::new();
    for component in folder.join(path).components() {
        if component == Component::ParentDir {
            result.pop();
        } else {
            result.push(component);
        }
    }
    result
}
