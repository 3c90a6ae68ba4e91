//! What only the old side of a change has, which a GitOps tool deletes.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{
    Code, Diagnostic, Key, ObjectSet,
    json::{items, text},
    keys, some_of,
};
use serde_json::Value;

use crate::{
    Rebases,
    references::{is_crd, is_module, is_namespace, used_by},
};

/// The objects that people write, among those that `old` has and `new` lacks. What a controller made is not one.
pub fn only_on_old_side(old: &ObjectSet, new: &ObjectSet) -> BTreeSet<Key> {
    // A class becomes the owner of its templates, which people write all the same.
    let mut used = BTreeSet::new();
    for (key, object) in old.iter() {
        used.extend(used_by(key, object));
    }

    let mut gone = BTreeSet::new();
    for (key, object) in old.iter() {
        let is_written = key.is("Cluster")
            || key.is("ClusterClass")
            || used.contains(key)
            || is_module(object)
            || !is_made_by_controller(object);
        if is_written && new.find(key).is_none() {
            gone.insert(key.clone());
        }
    }
    gone
}

fn is_made_by_controller(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata["labels"].get(keys::OWNED).is_some() || !items(&metadata["ownerReferences"]).is_empty()
}

/// What pruning deletes, and why it must not.
#[derive(Default)]
pub struct Pruning {
    pub deleted: BTreeSet<Key>,
    /// One for each use of something deleted by something that the new side still has.
    pub errors: Vec<Diagnostic>,
}

impl Pruning {
    pub fn of(old: &ObjectSet, new: &ObjectSet, rebases: &Rebases) -> Self {
        let mut pruning = Self {
            deleted: only_on_old_side(old, new),
            errors: Vec::new(),
        };
        pruning.delete_contents(old, new);
        pruning.refuse_uses(new, rebases);
        pruning
    }

    /// Kubernetes deletes all that is in a Namespace with it, and all objects of a kind with its CRD.
    fn delete_contents(&mut self, old: &ObjectSet, new: &ObjectSet) {
        let mut namespaces = BTreeMap::new();
        let mut crds = BTreeMap::new();
        for (key, object) in old.iter().filter(|(key, _)| self.deleted.contains(key)) {
            if is_namespace(key) {
                namespaces.insert(key.name.as_str(), key);
            } else if is_crd(key) {
                let group = text(&object["spec"]["group"]);
                let kind = text(&object["spec"]["names"]["kind"]);
                crds.insert((group, kind), key);
            }
        }

        let mut contents: BTreeMap<&Key, Vec<&Key>> = BTreeMap::new();
        for (key, _) in new.iter() {
            let namespace = namespaces.get(key.namespace.as_str());
            let crd = crds.get(&(key.group.as_str(), key.kind.as_str()));
            if let Some(holder) = namespace.or(crd) {
                contents.entry(holder).or_default().push(key);
            }
        }

        for (holder, mut held) in contents {
            held.sort_by_key(|key| !key.is("Cluster"));
            let names: Vec<String> = held.iter().map(ToString::to_string).collect();
            let message = format!(
                "{holder} is deleted, and with it what the new side still has: {}",
                some_of(&names)
            );
            let help = format!("keep the {}, or remove these too", holder.kind);
            self.errors
                .push(Code::StillUsed.error(message).help(help).at(held[0], ""));
            for key in held {
                if old.find(key).is_some() {
                    self.deleted.insert(key.clone());
                }
            }
        }
    }

    fn refuse_uses(&mut self, new: &ObjectSet, rebases: &Rebases) {
        for (user, object) in new.iter() {
            if self.deleted.contains(user) {
                continue;
            }
            for used in used_by(user, object) {
                let used = rebases.target_of(&used).unwrap_or(used);
                if !self.deleted.contains(&used) {
                    continue;
                }
                let message = format!("{used} is deleted, but a {} still uses it", user.kind);
                let mut error = Code::StillUsed.error(message).at(user, "");
                if user.is("Cluster") {
                    error.cluster = Some(user.clone());
                }
                self.errors.push(error);
            }
        }
    }
}
