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
    owners::{Custody, Owners},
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
    /// What only the old side has, and stays all the same. Each has a reason that can follow "kept, as".
    pub kept: BTreeMap<Key, String>,
    /// The objects that another of Flux's Kustomizations applies now, and that the old one may delete first.
    pub handovers: BTreeMap<Key, String>,
    /// One for each use of something deleted by something that stays.
    pub errors: Vec<Diagnostic>,
}

impl Pruning {
    /// `owners` are those of the old and of the new side.
    pub fn of(old: &ObjectSet, new: &ObjectSet, owners: [&Owners; 2], rebases: &Rebases) -> Self {
        let custody = Custody {
            old,
            new,
            owners: owners[0],
        };
        let mut pruning = Self::default();
        let mut staying = new.clone();
        for key in only_on_old_side(old, new) {
            match (custody.why_kept(&key), old.find(&key)) {
                (Some(reason), Some(object)) => {
                    staying.insert(object.clone());
                    pruning.kept.insert(key, reason);
                }
                _ => {
                    pruning.deleted.insert(key);
                }
            }
        }
        pruning.delete_contents(old, &staying);
        pruning.kept.retain(|key, _| !pruning.deleted.contains(key));
        pruning.refuse_uses(&staying, rebases);
        pruning.find_handovers(&custody, owners[1]);
        pruning
    }

    /// Kustomizations reconcile in no order, so the old one can prune an object before the new one has taken it over.
    fn find_handovers(&mut self, custody: &Custody<'_>, new_owners: &Owners) {
        for (key, old_owner) in custody.owners {
            let matters = key.group.ends_with(keys::GROUP) || is_namespace(key);
            let Some(new_owner) = new_owners.get(key).filter(|_| matters) else {
                continue;
            };
            let from = name_of_owner(old_owner.as_ref(), custody.owners);
            let to = name_of_owner(new_owner.as_ref(), new_owners);
            if from != to && custody.why_kept(key).is_none() {
                let note = format!(
                    "it moves from {from} to {to}, and Flux may delete it in between; turn pruning off for it in an earlier change"
                );
                self.handovers.insert(key.clone(), note);
            }
        }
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

/// The Kustomization that applies itself is the same one, whether or not the manifests have it.
fn name_of_owner(owner: Option<&Key>, owners: &Owners) -> String {
    match owner {
        Some(owner) if owners.get(owner).and_then(Option::as_ref) != Some(owner) => {
            owner.to_string()
        }
        _ => "the Kustomization that Flux starts from".to_owned(),
    }
}
