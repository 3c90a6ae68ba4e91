//! Reads that are made once, however many threads ask.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, OnceLock},
};

use crate::sync::lock;

pub(crate) struct Once<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Once<K, V> {
    pub(crate) fn get(&self, key: K, read: impl FnOnce() -> V) -> V {
        let answer = lock(&self.0).entry(key).or_default().clone();
        answer.get_or_init(read).clone()
    }

    /// A read that is under way is forgotten too, since it may have seen the old state.
    pub(crate) fn forget(&self, is_outdated: impl Fn(&K) -> bool) {
        lock(&self.0).retain(|key, _| !is_outdated(key));
    }
}
