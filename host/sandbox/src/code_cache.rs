//! Compiled code on disk. An entry is native code followed by a checksum of its name and that code.
//!
//! Loading an entry is running it, so only whole files that nobody else could have written are loaded. Every failure
//! here counts as a cache miss.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use wasmtime::Engine;

use crate::{effort::Effort, world};

/// The size of all entries together. It holds about ten Python modules, or a thousand in Rust.
const MAX_BYTES: u64 = 512 << 20;
const PREFIX: &str = "sha256-";
const WRITABLE_BY_OTHERS: u32 = 0o022;
const OWNER_ONLY: u32 = 0o700;

pub(crate) struct CodeCache {
    folder: PathBuf,
    /// The user who owns the files that this process creates.
    user: u32,
    /// Stands for everything but the module that decides the code: wasmtime, its settings and the processor.
    engine_key: u64,
}

impl CodeCache {
    pub(crate) fn open(cache_dir: &Path, engine: &Engine) -> io::Result<Self> {
        // We make a folder of our own, because the given one may be shared, as a pod's emptyDir is.
        let folder = cache_dir.join("compiled");
        DirBuilder::new()
            .recursive(true)
            .mode(OWNER_ONLY)
            .create(&folder)?;
        let user = tempfile::tempfile_in(&folder)?.metadata()?.uid();
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        world::WRAPPER_INPUTS.hash(&mut hasher);
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        Ok(Self {
            folder,
            user,
            engine_key: hasher.finish(),
        })
    }

    pub(crate) fn cache_dir(&self) -> &Path {
        self.folder.parent().expect("our folder is inside it")
    }

    pub(crate) fn load(&self, digest: &str, effort: Effort) -> Option<Vec<u8>> {
        let name = self.name(digest, effort);
        let mut file = File::open(self.folder.join(&name)).ok()?;
        let metadata = file.metadata().ok()?;
        let is_ours_alone =
            metadata.uid() == self.user && metadata.mode() & WRITABLE_BY_OTHERS == 0;
        if !is_ours_alone || metadata.len() > MAX_BYTES {
            return None;
        }
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (code, stored_checksum) = entry.split_last_chunk()?;
        if *stored_checksum != checksum(&name, code) {
            return None;
        }
        // Eviction goes by the time of modification, so this marks the entry as used.
        _ = file.set_modified(SystemTime::now());
        entry.truncate(code.len());
        Some(entry)
    }

    pub(crate) fn store(&self, digest: &str, effort: Effort, code: &[u8]) -> io::Result<()> {
        let name = self.name(digest, effort);
        // Only its owner can write a temporary file. It has the prefix, so that one that a crash leaves is evicted too.
        let mut file = tempfile::NamedTempFile::with_prefix_in(PREFIX, &self.folder)?;
        file.write_all(code)?;
        file.write_all(&checksum(&name, code))?;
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

    fn name(&self, digest: &str, effort: Effort) -> String {
        format!(
            "{}-{:016x}-{effort:?}",
            digest.replace(':', "-"),
            self.engine_key
        )
    }
}

fn checksum(name: &str, code: &[u8]) -> [u8; 32] {
    blake3::Hasher::new()
        .update(name.as_bytes())
        .update(code)
        .finalize()
        .into()
}
