//! The functions of a module as they were last compiled, for Cranelift's incremental cache. An edit leaves an interpreter
//! as it was, and about half of a Go module: the rest holds addresses that have moved.
//!
//! They are one entry of the code cache: each function's key, the length of its code, and that code.

use std::{
    borrow::Cow,
    collections::HashMap,
    ffi::OsString,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, Serialize};
use wasmtime::CacheStore;

use super::Effort;
use crate::{code_cache::CodeCache, engine};

/// JavaScript's take about half of this. They count towards the compiler's memory.
const MOST_BYTES: usize = 160 << 20;

/// Cranelift's hash of a function and of all its settings, so that a stale entry is only a miss.
type Key = [u8; 32];

#[derive(Serialize, Deserialize)]
pub(crate) struct Shelf {
    cache_dir: OsString,
    entry: String,
}

impl Shelf {
    pub(crate) fn new(cache_dir: &Path, reference: &str) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            entry: format!("{}-functions", crate::digest(reference.as_bytes())),
        }
    }

    /// Empty if it cannot be read.
    pub(super) fn take(&self) -> Functions {
        // The process ends after one compilation.
        let mut rest: &[u8] = self
            .cache()
            .and_then(|cache| cache.load(&self.entry, Effort::Quick))
            .unwrap_or_default()
            .leak();
        let earlier = std::iter::from_fn(|| {
            let (key, after) = rest.split_first_chunk()?;
            let (length, after) = after.split_first_chunk()?;
            let (code, after) = after.split_at_checked(usize::from_le_bytes(*length))?;
            rest = after;
            Some((*key, code))
        });
        Functions {
            earlier: earlier.collect(),
            current: Mutex::default(),
        }
    }

    /// A failure costs only time.
    pub(super) fn put_back(&self, functions: &Functions) {
        if let Some(cache) = self.cache() {
            let mut entry = Vec::new();
            for (key, code) in &functions.current().code {
                entry.extend_from_slice(key);
                entry.extend_from_slice(&code.len().to_le_bytes());
                entry.extend_from_slice(code);
            }
            _ = cache.store(&self.entry, Effort::Quick, &entry);
        }
    }

    fn cache(&self) -> Option<CodeCache> {
        CodeCache::open(
            self.cache_dir.as_ref(),
            &engine::for_compiling(Effort::Quick, None).ok()?,
        )
        .ok()
    }
}

#[derive(Debug)]
pub(super) struct Functions {
    earlier: HashMap<Key, &'static [u8]>,
    current: Mutex<Current>,
}

/// Only what the module still has is kept.
#[derive(Debug, Default)]
struct Current {
    code: HashMap<Key, Cow<'static, [u8]>>,
    bytes: usize,
}

impl Functions {
    fn keep(&self, key: &[u8], code: Cow<'static, [u8]>) -> bool {
        let mut current = self.current();
        let Some(key) = Key::try_from(key)
            .ok()
            .filter(|_| current.bytes + code.len() <= MOST_BYTES)
        else {
            return false;
        };
        current.bytes += code.len();
        current.code.insert(key, code);
        true
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CacheStore for Functions {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let code = *self.earlier.get(key)?;
        self.keep(key, code.into());
        Some(code.into())
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        self.keep(key, code.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shelf_holds_what_the_last_compilation_under_its_name_used() {
        let folder = tempfile::tempdir().unwrap();
        let [shelf, other] =
            ["a.wasm", "b.wasm"].map(|reference| Shelf::new(folder.path(), reference));
        let found = |functions: &Functions, key: u8| functions.get(&[key; 32]).map(Cow::into_owned);

        let first = shelf.take();
        assert!(first.insert(&[1; 32], vec![1, 1]) && first.insert(&[2; 32], vec![2]));
        shelf.put_back(&first);
        let second = shelf.take();
        assert_eq!(found(&second, 1), Some(vec![1, 1]));
        assert!(second.insert(&[3; 32], vec![3]) && !second.insert(&[4; 32], vec![0; MOST_BYTES]));
        shelf.put_back(&second);

        assert_eq!(
            [1, 2, 3, 4].map(|key| found(&shelf.take(), key)),
            [Some(vec![1, 1]), None, Some(vec![3]), None]
        );
        assert_eq!(found(&other.take(), 1), None);
    }
}
