//! A folder of entries that outlive the process. An entry is its content, followed by a checksum of its name and that
//! content.
//!
//! What is loaded from here is trusted, so only whole files that nobody else could have written are loaded. Every
//! failure counts as a cache miss.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

/// The size of a folder's entries together. It holds the code of about ten Python modules, or a thousand in Rust.
const MAX_BYTES: u64 = 512 << 20;
const PREFIX: &str = "sha256-";
const WRITABLE_BY_OTHERS: u32 = 0o022;
const OWNER_ONLY: u32 = 0o700;

/// An entry's name must start with a digest.
pub struct DiskCache {
    folder: PathBuf,
    /// The user who owns the files that this process creates.
    user: u32,
}

impl DiskCache {
    /// Makes a folder of its own in `cache_dir`, because that may be shared, as a pod's emptyDir is.
    pub fn open(cache_dir: &Path, folder: &str) -> io::Result<Self> {
        let folder = cache_dir.join(folder);
        DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY)
            .create(&folder)?;
        let user = tempfile::tempfile_in(&folder)?.metadata()?.uid();
        Ok(Self { folder, user })
    }

    pub(crate) fn cache_dir(&self) -> &Path {
        self.folder.parent().expect("our folder is inside it")
    }

    pub fn load(&self, name: &str) -> Option<Vec<u8>> {
        let name = file_name(name);
        let mut file = File::open(self.folder.join(&name)).ok()?;
        let metadata = file.metadata().ok()?;
        let is_ours_alone =
            metadata.uid() == self.user && metadata.mode() & WRITABLE_BY_OTHERS == 0;
        if !is_ours_alone || metadata.len() > MAX_BYTES {
            return None;
        }
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (content, stored_checksum) = entry.split_last_chunk()?;
        if *stored_checksum != checksum(&name, content) {
            return None;
        }
        // Eviction goes by the time of modification, so this marks the entry as used.
        _ = file.set_modified(SystemTime::now());
        entry.truncate(content.len());
        Some(entry)
    }

    pub fn store(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let name = file_name(name);
        // Only its owner can write a temporary file. It has the prefix, so that one that a crash leaves is evicted too.
        let mut file = tempfile::NamedTempFile::with_prefix_in(PREFIX, &self.folder)?;
        file.write_all(content)?;
        file.write_all(&checksum(&name, content))?;
        file.persist(self.folder.join(name))?;
        self.evict()
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn evict(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && let Ok(metadata) = entry.metadata()
            {
                entries.push((entry.path(), metadata));
            }
        }
        entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut bytes = 0;
        for (path, metadata) in entries {
            bytes += metadata.len();
            if bytes > MAX_BYTES {
                // Another process may have removed it already.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn file_name(name: &str) -> String {
    name.replace(':', "-")
}

fn checksum(name: &str, content: &[u8]) -> [u8; 32] {
    blake3::Hasher::new()
        .update(name.as_bytes())
        .update(content)
        .finalize()
        .into()
}
