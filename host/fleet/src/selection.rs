//! Which Clusters a change can affect.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_topology::{
    Key, Objects, Overlay, class_of, is_deleting,
    json::{items, text},
};
use serde_json::Value;

use crate::{
    Rebases, rebase,
    references::{has_topology, used_by},
};

/// One Cluster, before and after.
pub struct Subject {
    pub key: Key,
    /// `None` for a new Cluster.
    pub old: Option<Arc<Value>>,
    pub new: Arc<Value>,
    /// Whether the change has a manifest for this Cluster. If not, `new` is the same as `old`, except for a rebase.
    pub is_in_change: bool,
    pub is_deleted: bool,
    /// `new` as it is written, if the plan only supposes that it moves to another class.
    pub before_rebase: Option<Arc<Value>>,
}

impl Subject {
    /// The Cluster on each side that has it.
    pub fn sides(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.old.iter().chain([&self.new])
    }

    pub(crate) fn rebase(&mut self, rebases: &Rebases) {
        if self.is_deleted {
            return;
        }
        if let Some(target) = rebases.target_of(&class_of(&self.new)) {
            let moved = Arc::new(rebase::moved_to(&self.new, &target));
            self.before_rebase = Some(std::mem::replace(&mut self.new, moved));
        }
    }
}

pub struct Selection<'a> {
    pub namespace: Option<&'a str>,
    /// Whether the user selected a Cluster. It is enough if this holds on one side.
    pub is_wanted: &'a dyn Fn(&Value) -> bool,
    /// Leaves out the Clusters that the change cannot reach.
    pub only_affected: bool,
    /// What the change deletes.
    pub deleted: &'a BTreeSet<Key>,
    pub rebases: &'a Rebases,
    /// The patches whose module the change replaces.
    pub swapped_patches: Vec<&'a str>,
    /// Whether the sides have different module folders, so that any module in a file may have changed.
    pub has_other_module_files: bool,
}

impl Selection<'_> {
    /// The Clusters to plan, in the order of their keys.
    pub fn subjects(&self, stored_clusters: &[Arc<Value>], change: &Overlay<'_>) -> Vec<Subject> {
        let mut sides = BTreeMap::new();
        for old in stored_clusters {
            sides.insert(Key::of(old), (Some(old), old));
        }
        for (key, new) in change.over.iter().filter(|(key, _)| key.is("Cluster")) {
            let old = sides.get(key).and_then(|(old, _)| *old);
            sides.insert(key.clone(), (old, new));
        }

        let mut touched_classes = BTreeMap::new();
        let mut subjects = Vec::new();
        for (key, (old, new)) in sides {
            let mut subject = Subject {
                is_in_change: change.over.find(&key).is_some(),
                is_deleted: self.deleted.contains(&key),
                key,
                old: old.cloned(),
                new: new.clone(),
                before_rebase: None,
            };
            if !self.selects(&subject) {
                continue;
            }
            subject.rebase(self.rebases);
            let is_reached = !self.only_affected
                || subject.is_in_change
                || subject.is_deleted
                || subject.before_rebase.is_some()
                || *touched_classes
                    .entry(class_of(&subject.new))
                    .or_insert_with_key(|class| self.touches_class(class, change));
            if is_reached {
                subjects.push(subject);
            }
        }
        subjects
    }

    fn selects(&self, subject: &Subject) -> bool {
        // A topology on the old side alone is planned too, so that its removal is refused.
        let is_managed = subject
            .sides()
            .any(|cluster| has_topology(&subject.key, cluster));
        let is_already_going = subject.old.as_deref().is_some_and(is_deleting);
        let is_in_namespace = self
            .namespace
            .is_none_or(|namespace| namespace == subject.key.namespace);
        (is_managed || subject.is_deleted)
            && !is_already_going
            && is_in_namespace
            && subject.sides().any(|cluster| (self.is_wanted)(cluster))
    }

    /// Whether the change is to a class, one of its templates or one of its modules. A class that cannot be read counts
    /// as touched, so that planning its Clusters reports the error.
    fn touches_class(&self, key: &Key, change: &Overlay<'_>) -> bool {
        let is_changed = |key: &Key| change.over.find(key).is_some();
        let class = match change.get(key, Some("v1beta2")) {
            Ok(Some(class)) => class,
            Ok(None) => return false,
            Err(_) => return true,
        };
        let runs_other_code = |patch: &Value| {
            self.swapped_patches.contains(&text(&patch["name"]))
                || self.has_other_module_files && patch.get("external").is_some()
        };
        is_changed(key)
            || used_by(key, &class).iter().any(is_changed)
            || items(&class["spec"]["patches"]).iter().any(runs_other_code)
    }
}
