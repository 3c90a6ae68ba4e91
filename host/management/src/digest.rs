//! A cheap way to notice that something has changed, without keeping a copy of it.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Another build may hash differently, so a digest must never be stored or sent.
pub fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
