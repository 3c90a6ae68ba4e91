//! Mistakes in the labels, annotations and settings under `capi-wasm/`. Kubernetes takes any key, so nothing else notices.

use capi_hooks::{MODULE_LABEL, TOKEN_SETTING, VARIABLES_SETTING};
use serde_json::Value;

use crate::{
    Code, Diagnostic, Key, allowance,
    json::{self, items},
    keys, some_of,
    view::Object,
};

const PREFIX: &str = "capi-wasm/";

/// Where a key has its effect.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Place {
    #[strum(to_string = "an annotation of a ClusterClass")]
    ClassAnnotation,
    #[strum(to_string = "an annotation of a Cluster")]
    ClusterAnnotation,
    #[strum(to_string = "a label of a Cluster")]
    ClusterLabel,
    #[strum(to_string = "a label of a ConfigMap")]
    ConfigMapLabel,
    #[strum(to_string = "a setting of an external patch")]
    PatchSetting,
    #[strum(to_string = "a setting of an ExtensionConfig")]
    ExtensionSetting,
    #[strum(to_string = "an annotation or label of a variable")]
    VariableMetadata,
    /// In a Cluster or class, where none of our keys has an effect.
    Nowhere,
    /// On an object of another kind, to which tools such as kustomize copy a Cluster's keys.
    OtherObject,
}

/// Every key that we read or write. One that has an effect in two places is listed twice.
const KNOWN: &[(&str, Place)] = &[
    (allowance::ANNOTATION, Place::ClassAnnotation),
    (keys::MAX_ROLLING, Place::ClassAnnotation),
    (keys::MAX_ROLLING_DEPLOYMENTS, Place::ClassAnnotation),
    (keys::SOAK, Place::ClassAnnotation),
    (keys::STALL_AFTER, Place::ClassAnnotation),
    (keys::WINDOW, Place::ClassAnnotation),
    (keys::WINDOW, Place::ClusterAnnotation),
    (keys::FREEZE, Place::ClassAnnotation),
    (keys::FREEZE, Place::ClusterAnnotation),
    (keys::APPROVAL, Place::ClassAnnotation),
    (keys::APPROVAL, Place::ClusterAnnotation),
    (keys::APPROVED, Place::ClusterAnnotation),
    (keys::ROLL_NOW, Place::ClusterAnnotation),
    (keys::ALLOWED_STEP, Place::ClusterAnnotation),
    (keys::ROLLOUT, Place::ClusterAnnotation),
    (keys::ROLLOUT_CALL, Place::ClusterAnnotation),
    (keys::ROLLOUT_FAILURE, Place::ClusterAnnotation),
    (keys::ROLLOUT_WAKE, Place::ClusterAnnotation),
    (keys::WAVE, Place::ClusterLabel),
    (keys::SENSITIVE, Place::VariableMetadata),
    (MODULE_LABEL, Place::ConfigMapLabel),
    (VARIABLES_SETTING, Place::PatchSetting),
    (TOKEN_SETTING, Place::ExtensionSetting),
];

/// A warning for each key of ours that is misspelt, or is where it has no effect. Pointers are into `object` as it is.
pub fn misused_keys(object: &Value) -> Vec<Diagnostic> {
    let mut search = Search {
        object: Key::of(object),
        found: Vec::new(),
    };
    let metadata = &object["metadata"];
    let spec = &object["spec"];
    if search.object.is("Cluster") {
        search.metadata(
            metadata,
            "/metadata",
            Place::ClusterLabel,
            Place::ClusterAnnotation,
        );
        search.below(&spec["topology"], "/spec/topology", Place::Nowhere);
    } else if search.object.is("ClusterClass") {
        search.metadata(
            metadata,
            "/metadata",
            Place::Nowhere,
            Place::ClassAnnotation,
        );
        search.below(&spec["controlPlane"], "/spec/controlPlane", Place::Nowhere);
        search.below(&spec["workers"], "/spec/workers", Place::Nowhere);
        search.below(
            &spec["variables"],
            "/spec/variables",
            Place::VariableMetadata,
        );
        for (index, patch) in items(&spec["patches"]).iter().enumerate() {
            let pointer = format!("/spec/patches/{index}/external");
            search.map(
                &patch["external"],
                &pointer,
                "settings",
                Place::PatchSetting,
            );
        }
    } else {
        search.metadata(
            metadata,
            "/metadata",
            Place::OtherObject,
            Place::OtherObject,
        );
    }
    search.found
}

/// For a Cluster that is written in a file.
pub fn roll_now_in_file(cluster: &Value) -> Option<Diagnostic> {
    if !Object(cluster).has_annotation(keys::ROLL_NOW) {
        return None;
    }
    let key = Key::of(cluster);
    if !key.is("Cluster") {
        return None;
    }
    let message = format!(
        "{} is meant for one rollout, but Git would restore it for ever, and the Cluster would never wait its turn",
        keys::ROLL_NOW
    );
    let help = "remove it from the file, and set it with `kubectl annotate` when it is needed";
    let warning = Code::RollNowInFile
        .warning(message)
        .help(help.to_owned())
        .at(&key, json::child("/metadata/annotations", keys::ROLL_NOW));
    Some(Diagnostic {
        cluster: Some(key),
        ..warning
    })
}

struct Search {
    object: Key,
    found: Vec<Diagnostic>,
}

impl Search {
    /// Looks at the labels and annotations at any depth of `value`.
    fn below(&mut self, value: &Value, pointer: &str, place: Place) {
        match value {
            Value::Array(entries) => {
                for (index, entry) in entries.iter().enumerate() {
                    self.below(entry, &format!("{pointer}/{index}"), place);
                }
            }
            Value::Object(fields) => {
                self.metadata(value, pointer, place, place);
                for (key, field) in fields {
                    // A variable's values are its class's business.
                    let is_data = ["variables", "default", "example"].contains(&key.as_str());
                    if !is_data && (field.is_object() || field.is_array()) {
                        self.below(field, &json::child(pointer, key), place);
                    }
                }
            }
            _ => {}
        }
    }

    fn metadata(&mut self, metadata: &Value, pointer: &str, labels: Place, annotations: Place) {
        self.map(metadata, pointer, "labels", labels);
        self.map(metadata, pointer, "annotations", annotations);
    }

    fn map(&mut self, parent: &Value, pointer: &str, field: &str, place: Place) {
        let Some(map) = parent[field].as_object() else {
            return;
        };
        for key in map.keys() {
            if let Some(warning) = check_key(key, place) {
                let pointer = json::child(&json::child(pointer, field), key);
                self.found.push(warning.at(&self.object, pointer));
            }
        }
    }
}

fn check_key(key: &str, place: Place) -> Option<Diagnostic> {
    let (prefix, name) = key.split_once('/')?;
    // A key in another prefix may be anybody's, so it counts only if the rest of it is near one of ours too.
    let is_ours = key.starts_with(PREFIX);
    let is_near_ours =
        prefix.starts_with("capi-wasm.") || capi_schema::nearest(prefix, ["capi-wasm"]).is_some();
    if !is_ours && !is_near_ours {
        return None;
    }

    let mut homes = Vec::new();
    for (known, home) in KNOWN {
        if *known == key {
            homes.push(*home);
        }
    }
    if homes.contains(&place) {
        return None;
    }
    if !homes.is_empty() {
        if place == Place::OtherObject {
            return None;
        }
        let homes: Vec<String> = homes.iter().map(Place::to_string).collect();
        let warning = Code::UnknownKey
            .warning(format!("{key} has no effect here"))
            .help(format!("it must be {}", homes.join(" or ")));
        return Some(warning);
    }

    let help = match nearest_key(name) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None if is_ours => keys_for(place),
        None => return None,
    };
    let message = format!("{key} is no key of capi-wasm, and has no effect");
    Some(Code::UnknownKey.warning(message).help(help))
}

/// Only the names are compared, since the prefix that all share would make any two seem near.
fn nearest_key(name: &str) -> Option<String> {
    let names = || KNOWN.iter().map(|(key, _)| &key[PREFIX.len()..]);
    let overlaps = |known: &&str| known.starts_with(name) || name.starts_with(*known);
    let nearest = capi_schema::nearest(name, names()).or_else(|| names().find(overlaps))?;
    Some(format!("{PREFIX}{nearest}"))
}

fn keys_for(place: Place) -> String {
    let mut keys = Vec::new();
    for (key, home) in KNOWN {
        if *home == place {
            keys.push(*key);
        }
    }
    if keys.is_empty() {
        return format!("no key under {PREFIX} has an effect here");
    }
    format!("{place} can be {}", some_of(&keys))
}
