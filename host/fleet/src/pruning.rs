//! What only the old side of a change has, which a GitOps tool deletes.

use std::collections::BTreeSet;

use capi_hooks::MODULE_LABEL;
use capi_topology::{Code, Diagnostic, Key, ObjectSet, class_of, module_config_maps, templates_of};
use serde_json::Value;

/// The objects that people write, among those that `old` has and `new` lacks. What a controller made is not one.
pub fn only_on_old_side(old: &ObjectSet, new: &ObjectSet) -> BTreeSet<Key> {
    let used: BTreeSet<Key> = old
        .iter()
        .flat_map(|(key, object)| uses(key, object))
        .collect();
    let is_written = |key: &Key, object: &Value| {
        key.is("Cluster")
            || key.is("ClusterClass")
            || used.contains(key)
            || object["metadata"]["labels"].get(MODULE_LABEL).is_some()
    };
    old.iter()
        .filter(|(key, object)| new.find(key).is_none() && is_written(key, object))
        .map(|(key, _)| key.clone())
        .collect()
}

/// An error for each use of something deleted by something that stays.
pub fn still_used<'a>(
    deleted: &'a BTreeSet<Key>,
    new: &'a ObjectSet,
) -> impl Iterator<Item = Diagnostic> {
    new.iter().flat_map(move |(user, object)| {
        uses(user, object)
            .into_iter()
            .filter(|key| deleted.contains(key))
            .map(|key| {
                let error = Code::StillUsed.error(format!(
                    "{key} is deleted, but a {} still uses it",
                    user.kind
                ));
                Diagnostic {
                    cluster: user.is("Cluster").then(|| user.clone()),
                    ..error.at(user, "")
                }
            })
    })
}

fn uses(key: &Key, object: &Value) -> Vec<Key> {
    match key {
        _ if key.is("Cluster") && object["spec"]["topology"].is_object() => vec![class_of(object)],
        _ if key.is("ClusterClass") => templates_of(object)
            .into_iter()
            .chain(module_config_maps(object))
            .collect(),
        _ => Vec::new(),
    }
}
