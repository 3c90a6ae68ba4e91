//! Values that callers share by name, such as a tenant's semaphore.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

/// A map whose entries last exactly as long as someone uses them.
///
/// A cache would not do: it could evict a semaphore that is in use, and the next caller would get fresh permits.
pub struct WeakMap<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T> Default for WeakMap<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> WeakMap<T> {
    pub fn get_or_insert_with(&self, name: &str, new: impl FnOnce() -> T) -> Arc<T> {
        let mut entries = self.0.lock();
        if let Some(value) = entries.get(name).and_then(Weak::upgrade) {
            return value;
        }
        // Tenants choose the names, so those that are no longer in use must not pile up.
        entries.retain(|_, entry| entry.strong_count() > 0);
        let value = Arc::new(new());
        entries.insert(name.to_owned(), Arc::downgrade(&value));
        value
    }
}
