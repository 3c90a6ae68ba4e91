//! The objects that Flux looks up in the cluster: ConfigMaps and Secrets with values, and GitRepositories.

use std::{collections::BTreeMap, sync::Arc};

use capi_topology::Key;
use parking_lot::Mutex;
use serde_json::Value;

/// What was asked for, and what was found.
type Answer = (Key, Option<Arc<Value>>);

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Arc<Value>>,
    /// Each answer that was given.
    answers: Mutex<Vec<Answer>>,
}

impl Store {
    /// Objects of other kinds are not kept.
    pub(super) fn insert(&mut self, object: &Value) {
        let key = Key::of(object);
        if holds_values(&key) || key.kind == "GitRepository" {
            self.objects.insert(key, Arc::new(object.clone()));
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<Value>> {
        let object = self.objects.get(key).cloned();
        self.answers.lock().push((key.clone(), object.clone()));
        object
    }

    /// The same objects, with no answer given yet.
    pub(super) fn copy(&self) -> Self {
        Self {
            objects: self.objects.clone(),
            answers: Mutex::default(),
        }
    }

    /// Whether the other store would have given each answer that this one gave.
    pub(super) fn answered_as(&self, other: &Self) -> bool {
        let answers = self.answers.lock();
        answers
            .iter()
            .all(|(key, answer)| other.objects.get(key) == answer.as_ref())
    }
}

pub(super) fn holds_values(key: &Key) -> bool {
    key.group.is_empty() && (key.kind == "ConfigMap" || key.kind == "Secret")
}
