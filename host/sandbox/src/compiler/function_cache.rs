//! Speeds up compiling an edited module, by reusing the functions that the edit left unchanged.
//!
//! Cranelift, which is wasmtime's compiler, asks this cache for each function. A JavaScript or Python module is an
//! interpreter with a script as its data, so an edit to the script changes no function. An edit to a Go module changes
//! about half, because they hold addresses that have moved.
//!
//! This runs in the compiler's child process, which ends after one compilation.
//!
//! A module's functions are one entry of the code cache: each function's key, the length of its code, and that code.

use std::{borrow::Cow, collections::HashMap, ffi::OsString, path::Path};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmtime::CacheStore;

use crate::{code_cache::CodeCache, digest::digest, effort::Effort, engine};

/// The most that is kept of one module, since it counts towards the compiler's memory. A JavaScript module needs
/// about 80 MiB.
const MAX_BYTES: usize = 160 << 20;

/// Cranelift's hash of a function and of all its settings, so that a stale entry is only a miss.
type Key = [u8; 32];

/// Where one module's functions are kept. It goes by the module's reference, since an edit changes its digest.
#[derive(Serialize, Deserialize)]
pub(crate) struct FunctionCache {
    cache_dir: OsString,
    entry_name: String,
}

impl FunctionCache {
    pub(crate) fn new(cache_dir: &Path, reference: &str) -> Self {
        Self {
            cache_dir: cache_dir.into(),
            entry_name: format!("{}-functions", digest(reference.as_bytes())),
        }
    }

    /// The result is empty if the entry cannot be read.
    pub(super) fn load(&self) -> Functions {
        let mut entry = None;
        if let Some(cache) = self.code_cache() {
            entry = cache.load(&self.entry_name, Effort::Quick);
        }
        // Leaking the entry lets functions borrow from it, and this process ends after one compilation anyway.
        let mut rest: &[u8] = entry.unwrap_or_default().leak();
        let mut earlier = HashMap::new();
        while let Some((key, code)) = pop_function(&mut rest) {
            earlier.insert(key, code);
        }
        Functions {
            earlier,
            used: Mutex::default(),
        }
    }

    /// Replaces the entry. A failure costs only time.
    pub(super) fn store(&self, functions: &Functions) {
        let Some(cache) = self.code_cache() else {
            return;
        };
        let mut entry = Vec::new();
        for (key, code) in &functions.used.lock().code {
            entry.extend_from_slice(key);
            entry.extend_from_slice(&code.len().to_le_bytes());
            entry.extend_from_slice(code);
        }
        _ = cache.store(&self.entry_name, Effort::Quick, &entry);
    }

    fn code_cache(&self) -> Option<CodeCache> {
        let engine = engine::for_compiling(Effort::Quick, None).ok()?;
        CodeCache::open(self.cache_dir.as_ref(), &engine).ok()
    }
}

/// Takes the first function off an entry.
fn pop_function<'a>(entry: &mut &'a [u8]) -> Option<(Key, &'a [u8])> {
    let (key, rest) = entry.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (code, rest) = rest.split_at_checked(usize::from_le_bytes(*length))?;
    *entry = rest;
    Some((*key, code))
}

/// The functions during one compilation.
#[derive(Debug)]
pub(super) struct Functions {
    earlier: HashMap<Key, &'static [u8]>,
    /// Only these are stored again, so functions that the module no longer has are forgotten.
    used: Mutex<Used>,
}

#[derive(Debug, Default)]
struct Used {
    code: HashMap<Key, Cow<'static, [u8]>>,
    bytes: usize,
}

impl Functions {
    /// False if the function does not fit.
    fn keep(&self, key: &[u8], code: Cow<'static, [u8]>) -> bool {
        let Ok(key) = Key::try_from(key) else {
            return false;
        };
        let mut used = self.used.lock();
        if used.bytes + code.len() > MAX_BYTES {
            return false;
        }
        used.bytes += code.len();
        used.code.insert(key, code);
        true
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
    fn the_cache_holds_what_the_last_compilation_under_its_name_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = FunctionCache::new(folder.path(), "a.wasm");
        let other = FunctionCache::new(folder.path(), "b.wasm");
        let found = |functions: &Functions, key: u8| functions.get(&[key; 32]).map(Cow::into_owned);

        let first = cache.load();
        assert!(first.insert(&[1; 32], vec![1, 1]));
        assert!(first.insert(&[2; 32], vec![2]));
        cache.store(&first);
        let second = cache.load();
        assert_eq!(found(&second, 1), Some(vec![1, 1]));
        assert!(second.insert(&[3; 32], vec![3]));
        assert!(!second.insert(&[4; 32], vec![0; MAX_BYTES]));
        cache.store(&second);

        assert_eq!(
            [1, 2, 3, 4].map(|key| found(&cache.load(), key)),
            [Some(vec![1, 1]), None, Some(vec![3]), None]
        );
        assert_eq!(found(&other.load(), 1), None);
    }
}
