//! Values that callers share by name, such as a tenant's semaphore.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

/// An entry lasts as long as someone uses it.
pub struct InUse<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T> Default for InUse<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> InUse<T> {
    pub fn entry(&self, name: &str, new: impl FnOnce() -> T) -> Arc<T> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries
            .get(name)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                entries.retain(|_, entry| entry.strong_count() > 0);
                let entry = Arc::new(new());
                entries.insert(name.to_owned(), Arc::downgrade(&entry));
                entry
            })
    }
}
