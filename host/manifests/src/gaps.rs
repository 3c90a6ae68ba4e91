//! The values of an object that cannot be read: those that SOPS has encrypted, and variables whose value is unknown.

use std::collections::BTreeSet;

use capi_topology::{
    Key,
    json::{self, text},
};
use serde_json::Value;

use crate::substitution::names_in;

const CIPHERTEXT_START: &str = "ENC[AES256_GCM,";
/// It stands for any encrypted text, so that new ciphertext alters no object.
const PLACEHOLDER: &str = "(encrypted)";

/// A Cluster cannot be planned without the fields below these, apart from its variables.
const ESSENTIAL_FIELDS: [&str; 5] = [
    "/metadata/name",
    "/metadata/namespace",
    "/spec/clusterNetwork",
    "/spec/controlPlaneEndpoint/port",
    "/spec/topology",
];

pub(crate) fn is_encrypted(object: &Value) -> bool {
    !object["sops"]["mac"].is_null()
}

/// Whether even the document's kind is encrypted.
pub(crate) fn is_sealed(document: &Value) -> bool {
    is_encrypted(document) && has_ciphertext(text(&document["kind"]))
}

pub(crate) fn has_ciphertext(text: &str) -> bool {
    text.contains(CIPHERTEXT_START)
}

/// Takes out what SOPS added, and puts a placeholder of the right type in the place of each encrypted value. Returns
/// the pointers to those.
pub(crate) fn blank_ciphertext(object: &mut Value) -> Vec<String> {
    json::remove(object, &["sops"]);
    let pointers = pointers_to(object, has_ciphertext);
    for pointer in &pointers {
        if let Some(value) = object.pointer_mut(pointer) {
            *value = match text(value).rsplit_once(",type:") {
                Some((_, "int]" | "float]")) => 1.into(),
                Some((_, "bool]")) => false.into(),
                _ => PLACEHOLDER.into(),
            };
        }
    }
    pointers
}

/// The pointers to the values in which one of these variables is left.
pub(crate) fn open_variables(object: &Value, names: &BTreeSet<String>) -> Vec<String> {
    if names.is_empty() {
        return Vec::new();
    }
    pointers_to(object, |text| {
        names_in(text).iter().any(|it| names.contains(*it))
    })
}

fn pointers_to(object: &Value, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut pointers = Vec::new();
    for (pointer, leaf) in json::leaves(object, "") {
        if is_wanted(text(leaf)) {
            pointers.push(pointer);
        }
    }
    pointers
}

/// Whether an object is of no use with an unknown variable at this pointer.
pub(crate) fn is_essential(key: &Key, pointer: &str) -> bool {
    let is_below = |field: &&str| json::below(pointer, field).is_some();
    key.is("Cluster") && ESSENTIAL_FIELDS.iter().any(is_below) && !pointer.contains("/variables/")
}

/// Which of the variables are left at these pointers.
pub(crate) fn names_at(
    object: &Value,
    pointers: &[String],
    names: &BTreeSet<String>,
) -> Vec<String> {
    let mut found = Vec::new();
    for value in pointers
        .iter()
        .filter_map(|pointer| object.pointer(pointer))
    {
        let open = names_in(text(value))
            .into_iter()
            .filter(|it| names.contains(*it));
        found.extend(open.map(str::to_owned));
    }
    found
}
