//! Modules as files in one folder, which no path can leave.

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, MetadataExt},
};

use crate::size_limit::read_within;

/// The folder is opened anew for each use, because tools such as git-sync swap a link to it.
pub(crate) struct Directory {
    path: PathBuf,
}

/// Changes when a file is rewritten or replaced, even by one with the same size and time of modification.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileVersion {
    device: u64,
    inode: u64,
    length: u64,
    /// The time of the last change, in seconds and nanoseconds. Unlike the time of modification, no program can set it.
    changed: (i64, i64),
}

impl Directory {
    pub(crate) fn new(path: &Path) -> Result<Self, String> {
        let directory = Self {
            path: path.to_owned(),
        };
        directory.open()?;
        Ok(directory)
    }

    pub(crate) fn version(&self, path: &str) -> Result<FileVersion, String> {
        let metadata = self
            .open()?
            .metadata(path)
            .map_err(|error| self.explain(&error))?;
        if !metadata.is_file() {
            return Err("it is not a regular file".to_owned());
        }
        Ok(FileVersion {
            device: metadata.dev(),
            inode: metadata.ino(),
            length: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    pub(crate) fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        // Check first that it is a regular file, because opening a pipe would wait for a writer.
        self.version(path)?;
        let file = self
            .open()?
            .open(path)
            .map_err(|error| self.explain(&error))?;
        read_within(file, limit)
    }

    fn open(&self) -> Result<Dir, String> {
        Dir::open_ambient_dir(&self.path, ambient_authority()).map_err(|error| {
            let folder = self.path.display();
            format!("cannot open the module folder {folder}: {error}")
        })
    }

    fn explain(&self, error: &io::Error) -> String {
        let folder = self.path.display().to_string();
        match error.kind() {
            io::ErrorKind::NotFound => {
                format!("no such file in the module folder {folder:?} (--module-dir)")
            }
            // cap-std's own refusal, unlike the system's, has no error number.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                format!("the path leads outside the module folder {folder:?} (--module-dir)")
            }
            _ => format!("cannot read it from the module folder {folder:?}: {error}"),
        }
    }
}
