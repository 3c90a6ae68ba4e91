//! The defaults of variables, which Cluster API writes into the Clusters that it stores.

use capi_topology::{
    Class, Cluster,
    json::{self, text},
};
use serde_json::{Map, Value, json};

use crate::{
    apply,
    cautions::{self, VARIABLES},
};

/// The new Cluster with the defaults that the class has changed, if nothing tells whether an apply would keep them.
pub(super) fn keeping_old(
    [old_class, new_class]: [&Class; 2],
    old: &Value,
    new: &Value,
) -> Option<Value> {
    let mut kept = Vec::new();
    for (name, default) in old_class.variables().defaults() {
        let is_still_default = new_class
            .variables()
            .defaults()
            .any(|same| same == (name, default));
        if is_still_default || new_class.variables().lacks(name) || cautions::sets(new, name) {
            continue;
        }
        let stored = cautions::variables(old)
            .iter()
            .find(|entry| entry["name"] == name);
        if stored.is_none_or(|stored| stored["value"] == *default) {
            kept.push(json!({"name": name, "value": default}));
        }
    }
    if kept.is_empty() || apply::applied_before(old).is_some() {
        return None;
    }
    let variables = [cautions::variables(new), &kept].concat();
    let mut with_old_defaults = new.clone();
    json::set(&mut with_old_defaults, VARIABLES, variables);
    Some(with_old_defaults)
}

/// The variables, and fields of them, that `new` has only by a default and that `old` did not have at all.
pub(super) fn newly_stored(old: &Cluster, new: &Cluster, manifest: &Value) -> Vec<String> {
    let old = cautions::variables(old.object());
    let new = cautions::variables(new.object());
    if old == new {
        return Vec::new();
    }
    let old = values_by_name(old);
    let new = values_by_name(new);
    let written = values_by_name(cautions::variables(manifest));

    let mut paths = Vec::new();
    for pointer in json::differences(&old, &new, "") {
        if old.pointer(&pointer).is_none() && written.pointer(&pointer).is_none() {
            paths.push(json::field_path(&pointer));
        }
    }
    paths
}

/// A list of variables as a map.
pub(super) fn values_by_name(variables: &[Value]) -> Value {
    let mut values = Map::new();
    for variable in variables {
        values.insert(
            text(&variable["name"]).to_owned(),
            variable["value"].clone(),
        );
    }
    values.into()
}
