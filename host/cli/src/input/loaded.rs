//! Everything that was read from one set of files.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use capi_fleet::Shadowed;
use capi_topology::{Key, ObjectSet};
use serde_json::Value;

use super::Sources;

/// The unknown fields that `--validate warn` takes out of one object, by their pointers.
pub(crate) type DroppedFields = BTreeMap<String, Value>;

#[derive(Default)]
pub(crate) struct Input {
    /// Cluster API's own kinds are v1beta2 here.
    pub(crate) objects: ObjectSet,
    pub(crate) sources: Sources,
    /// The documents that do not count, because a later and different one has the same name.
    pub(crate) shadowed: Shadowed,
    /// The dropped fields of each object that has any.
    pub(crate) dropped_fields: BTreeMap<Key, DroppedFields>,
    /// The documents in folders that are not Kubernetes objects, each with its file.
    pub(crate) other_yaml: Vec<(PathBuf, Value)>,
    /// Whether some documents could not be read. They have been reported, and only an old side may be partial.
    pub(crate) is_partial: bool,
}

impl Input {
    pub(crate) fn classes(&self) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects
            .iter()
            .filter(|(key, _)| key.is("ClusterClass"))
    }

    pub(crate) fn config_maps(&self) -> Vec<Value> {
        let mut config_maps = Vec::new();
        for (key, object) in self.objects.iter() {
            if key.group.is_empty() && key.kind == "ConfigMap" {
                config_maps.push(Value::clone(object));
            }
        }
        config_maps
    }
}
