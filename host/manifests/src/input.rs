//! Everything that was read from one side.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    path::PathBuf,
    sync::Arc,
};

use capi_fleet::{Owners, Secrets, Shadowed, Unread};
use capi_topology::{Key, ObjectSet, class_of};
use serde_json::Value;

use crate::sources::Sources;

/// The unknown fields that `--validate warn` takes out of one object, by their pointers.
pub(crate) type DroppedFields = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Input {
    /// Cluster API's own kinds are v1beta2 here.
    pub objects: ObjectSet,
    pub sources: Sources,
    /// The documents that do not count, because a later and different one has the same name.
    pub shadowed: Shadowed,
    /// The dropped fields of each object that has any.
    pub dropped_fields: BTreeMap<Key, DroppedFields>,
    /// Whether some documents could not be read. They have been reported, and only an old side may be partial.
    pub is_partial: bool,
    /// What is there, but could not be read or followed.
    pub unread: Unread,
    /// Which of Flux's Kustomizations applies each object.
    pub owners: Owners,
    /// The Kustomizations that were followed, and the ConfigMaps and Secrets that only give them values.
    pub followed: BTreeSet<Key>,
    /// The folder from which the paths of those Kustomizations start.
    pub flux_root: Option<PathBuf>,
    /// Whether a value that the user gave for a variable went into some file.
    pub uses_variables: bool,
    /// For each object that has any, the pointers to the values for which it holds placeholders.
    pub(crate) gaps: BTreeMap<Key, Vec<String>>,
    /// The documents in folders that are not Kubernetes objects, each with its file.
    pub(crate) other_yaml: Vec<(PathBuf, Value)>,
    /// The folders of the Helm charts that were passed over.
    pub(crate) charts: Vec<PathBuf>,
    /// The names and values of the variables that the user gave.
    pub(crate) given_values: Vec<(String, String)>,
    /// The values from Secrets that went into other objects.
    pub(crate) secret_values: BTreeSet<String>,
}

impl Input {
    pub fn classes(&self) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects
            .iter()
            .filter(|(key, _)| key.is("ClusterClass"))
    }

    pub fn config_maps(&self) -> Vec<Value> {
        let mut config_maps = Vec::new();
        for (key, object) in self.objects.iter() {
            if key.group.is_empty() && key.kind == "ConfigMap" {
                config_maps.push(Value::clone(object));
            }
        }
        config_maps
    }

    /// The objects, together with those that are withheld from planning.
    pub fn all_objects(&self) -> ObjectSet {
        let mut all = self.objects.clone();
        for (_, object) in self.unread.withheld.iter() {
            all.insert(object.clone());
        }
        all
    }

    /// The secrets that were substituted into the objects, where nothing else marks them as secret.
    pub fn substituted_secrets(&self) -> Secrets {
        Secrets::of_substitutions(&self.given_values, &self.secret_values)
    }

    /// Fills the gaps of each object from its stored version, which has the real values.
    pub fn fill_gaps(&mut self, stored: impl Fn(&Key, &Value) -> Option<Arc<Value>>) {
        for (key, pointers) in &self.gaps {
            for set in [&mut self.objects, &mut self.unread.withheld] {
                let Some(object) = set.find(key) else {
                    continue;
                };
                let Some(stored) = stored(key, object) else {
                    continue;
                };
                let mut object = Value::clone(object);
                for pointer in pointers {
                    if let Some(value) = stored.pointer(pointer)
                        && let Some(gap) = object.pointer_mut(pointer)
                    {
                        gap.clone_from(value);
                    }
                }
                set.insert(Arc::new(object));
            }
        }
    }

    /// Withholds on each side what the other withholds, or it would seem to be added or deleted.
    pub fn withhold_alike(old: &mut Self, new: &mut Self) {
        old.withhold_as(new);
        new.withhold_as(old);
        // A class that the new side has just withheld may have taken further Clusters with it.
        old.withhold_as(new);
    }

    fn withhold_as(&mut self, other: &Self) {
        let mut reasons = other.unread.reasons.clone();
        reasons.retain(|key, _| other.unread.withheld.find(key).is_some());
        self.withhold(reasons);
        self.withhold_clusters_without_class();
    }

    pub(crate) fn withhold_clusters_without_class(&mut self) {
        let mut reasons = BTreeMap::new();
        for (key, cluster) in self.objects.clusters() {
            if self.unread.withheld.find(&class_of(cluster)).is_some() {
                reasons.insert(key.clone(), "its class cannot be read".to_owned());
            }
        }
        self.withhold(reasons);
    }

    fn withhold(&mut self, mut reasons: BTreeMap<Key, String>) {
        if reasons.is_empty() {
            return;
        }
        for (key, object) in mem::take(&mut self.objects).iter() {
            match reasons.remove(key) {
                Some(reason) => {
                    self.unread.withheld.insert(object.clone());
                    self.unread.reasons.insert(key.clone(), reason);
                }
                None => self.objects.insert(object.clone()),
            }
        }
    }
}
