//! What sort of document a key names, and which others a document refers to.

use capi_hooks::MODULE_LABEL;
use capi_topology::{Key, Objects, class_of, keys, module_config_maps, templates_of};
use serde_json::Value;

pub(crate) fn has_topology(key: &Key, object: &Value) -> bool {
    key.is("Cluster") && object["spec"]["topology"].is_object()
}

pub(crate) fn is_template(key: &Key) -> bool {
    key.group.ends_with(keys::GROUP) && key.kind.ends_with("Template")
}

pub(crate) fn is_module(object: &Value) -> bool {
    object["metadata"]["labels"].get(MODULE_LABEL).is_some()
}

pub(crate) fn is_namespace(key: &Key) -> bool {
    key.group.is_empty() && key.kind == "Namespace"
}

pub(crate) fn is_crd(key: &Key) -> bool {
    key.group == "apiextensions.k8s.io" && key.kind == "CustomResourceDefinition"
}

/// The class of a Cluster, or the templates and module ConfigMaps of a class.
pub(crate) fn used_by(key: &Key, object: &Value) -> Vec<Key> {
    if has_topology(key, object) {
        return vec![class_of(object)];
    }
    if !key.is("ClusterClass") {
        return Vec::new();
    }
    let mut used = templates_of(object);
    used.extend(module_config_maps(object));
    used
}

/// A class, and what it refers to on any of the sides. A class that cannot be read fails its Clusters elsewhere.
pub(crate) fn inputs_of_class(class: &Key, sides: [&dyn Objects; 2]) -> Vec<Key> {
    let mut inputs = vec![class.clone()];
    for side in sides {
        if let Ok(Some(object)) = side.get(class, Some("v1beta2")) {
            inputs.extend(used_by(class, &object));
        }
    }
    inputs.sort();
    inputs.dedup();
    inputs
}
