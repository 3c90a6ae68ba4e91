//! Modules as files in one folder, which no path can leave.

use std::{io, path::Path, time::SystemTime};

use cap_std::{ambient_authority, fs::Dir};

use crate::size_limit::read_within;

pub(crate) struct Directory {
    folder: Dir,
    /// The folder's path, for messages.
    shown: String,
}

/// Changes when a file is rewritten or replaced.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileVersion {
    length: u64,
    modified: Option<SystemTime>,
}

impl Directory {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let shown = path.display().to_string();
        let folder = Dir::open_ambient_dir(path, ambient_authority())
            .map_err(|error| format!("cannot open the module folder {shown}: {error}"))?;
        Ok(Self { folder, shown })
    }

    pub(crate) fn version(&self, path: &str) -> Result<FileVersion, String> {
        let metadata = self
            .folder
            .metadata(path)
            .map_err(|error| self.explain(&error))?;
        if !metadata.is_file() {
            return Err("it is not a regular file".to_owned());
        }
        Ok(FileVersion {
            length: metadata.len(),
            modified: metadata.modified().ok().map(|time| time.into_std()),
        })
    }

    pub(crate) fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        // Check first that it is a regular file, because opening a pipe would wait for a writer.
        self.version(path)?;
        let file = self
            .folder
            .open(path)
            .map_err(|error| self.explain(&error))?;
        read_within(file, limit)
    }

    fn explain(&self, error: &io::Error) -> String {
        let folder = &self.shown;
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
