//! Which Clusters a change can affect.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_topology::{
    Key, Objects, Overlay, class_of, is_deleting,
    json::{items, text},
    module_config_maps, templates_of,
};
use serde_json::Value;

/// One Cluster, before and after.
pub struct Subject {
    pub key: Key,
    /// `None` for a new Cluster.
    pub old: Option<Arc<Value>>,
    pub new: Arc<Value>,
    /// Otherwise `new` is `old`.
    pub is_in_change: bool,
    pub is_deleted: bool,
}

pub struct Selection<'a> {
    pub namespace: Option<&'a str>,
    /// Asked of the Cluster on either side.
    pub is_wanted: &'a dyn Fn(&Value) -> bool,
    /// Leaves out the Clusters that the change cannot reach.
    pub only_affected: bool,
    /// What the change deletes.
    pub deleted: &'a BTreeSet<Key>,
    /// The patches whose module the change replaces.
    pub swapped_patches: Vec<&'a str>,
    /// Any module that is a file may have changed.
    pub has_other_module_files: bool,
}

impl Selection<'_> {
    /// In the order of their keys.
    pub fn subjects(&self, stored_clusters: &[Arc<Value>], change: &Overlay<'_>) -> Vec<Subject> {
        let mut sides: BTreeMap<_, _> = stored_clusters
            .iter()
            .map(|old| (Key::of(old), (Some(old), old)))
            .collect();
        for (key, new) in change.over.clusters() {
            sides.entry(key.clone()).or_insert((None, new)).1 = new;
        }
        let mut touched = BTreeMap::new();
        let is_wanted = |subject: &Subject| {
            (subject.new["spec"]["topology"].is_object() || subject.is_deleted)
                && subject.old.iter().all(|old| !is_deleting(old))
                && self
                    .namespace
                    .is_none_or(|namespace| namespace == subject.key.namespace)
                && subject
                    .old
                    .iter()
                    .chain([&subject.new])
                    .any(|cluster| (self.is_wanted)(cluster))
                && (!self.only_affected
                    || subject.is_in_change
                    || *touched
                        .entry(class_of(&subject.new))
                        .or_insert_with_key(|key| self.touches_class(key, change)))
        };
        let subjects = sides.into_iter().map(|(key, (old, new))| Subject {
            is_in_change: change.over.find(&key).is_some(),
            is_deleted: self.deleted.contains(&key),
            key,
            old: old.cloned(),
            new: new.clone(),
        });
        subjects.filter(is_wanted).collect()
    }

    /// Whether the change is to a class, one of its templates or one of its modules. A failed read counts, to be told.
    fn touches_class(&self, key: &Key, change: &Overlay<'_>) -> bool {
        let is_changed = |key: &Key| change.over.find(key).is_some();
        let class = match change.get(key, Some("v1beta2")) {
            Ok(Some(class)) if !is_changed(key) => class,
            read => return !matches!(read, Ok(None)),
        };
        let runs_other_code = |patch: &Value| {
            self.swapped_patches.contains(&text(&patch["name"]))
                || self.has_other_module_files && patch.get("external").is_some()
        };
        templates_of(&class)
            .into_iter()
            .chain(module_config_maps(&class))
            .any(|key| is_changed(&key))
            || items(&class["spec"]["patches"]).iter().any(runs_other_code)
    }
}
