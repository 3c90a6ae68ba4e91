//! Keys that one map has twice. Kubernetes keeps the last, and says nothing of the other.

use serde_json::Value;

/// Each repeated key takes memory for its pointer, and nobody would read a longer list of them.
const MAX_KEPT: usize = 1000;

/// A key whose earlier value was dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct RepeatedKey {
    pub key: String,
    /// The RFC 6901 pointer to the entry that won.
    pub pointer: String,
    pub dropped: Value,
}

/// The repeated keys of one document. Their pointers grow at the front as the reader leaves each map and list.
#[derive(Default)]
pub(crate) struct RepeatedKeys {
    pub(crate) keys: Vec<RepeatedKey>,
}

impl RepeatedKeys {
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Keys of the top-level map are always kept, since they may show that two documents have run together.
    pub(crate) fn add(&mut self, key: &str, dropped: Value, is_at_top: bool) {
        if is_at_top || self.len() < MAX_KEPT {
            self.keys.push(RepeatedKey {
                key: key.to_owned(),
                pointer: token(key),
                dropped,
            });
        }
    }

    /// Puts `parent`, a key or an index, in front of the pointers from position `first` on. Returns the bytes added.
    pub(crate) fn place_below(&mut self, first: usize, parent: impl ToString) -> usize {
        if first == self.len() {
            return 0;
        }
        let parent = token(&parent.to_string());
        for repeated in &mut self.keys[first..] {
            repeated.pointer.insert_str(0, &parent);
        }
        parent.len() * (self.len() - first)
    }
}

fn token(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}
