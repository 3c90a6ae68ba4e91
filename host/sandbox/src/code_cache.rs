//! Compiled code on disk, by all that decides it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

use wasmtime::Engine;

use crate::{disk_cache::DiskCache, effort::Effort, world};

pub(crate) struct CodeCache {
    entries: DiskCache,
    /// Stands for everything but the module that decides the code: wasmtime, its settings and the processor.
    engine_key: u64,
}

impl CodeCache {
    pub(crate) fn open(cache_dir: &Path, engine: &Engine) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        world::WRAPPER_INPUTS.hash(&mut hasher);
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        Ok(Self {
            entries: DiskCache::open(cache_dir, "compiled")?,
            engine_key: hasher.finish(),
        })
    }

    pub(crate) fn cache_dir(&self) -> &Path {
        self.entries.cache_dir()
    }

    pub(crate) fn load(&self, digest: &str, effort: Effort) -> Option<Vec<u8>> {
        self.entries.load(&self.name(digest, effort))
    }

    pub(crate) fn store(&self, digest: &str, effort: Effort, code: &[u8]) -> io::Result<()> {
        self.entries.store(&self.name(digest, effort), code)
    }

    fn name(&self, digest: &str, effort: Effort) -> String {
        format!("{digest}-{:016x}-{effort:?}", self.engine_key)
    }
}
