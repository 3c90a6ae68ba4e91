//! The plan's one question: would this desired object change that current one?

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{
    Desired, Key, ReadError,
    json::{self, is_hollow, items, text, without_hollow_fields},
    machines::kubeadm,
};

const METADATA_FIELDS: [&str; 2] = ["labels", "annotations"];

pub trait Comparer {
    /// Both have the same kind and name. `None` if applying `desired` would change nothing.
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError>;

    /// Lets an API server object to something new. Only a forecast asks.
    fn check_create(&self, _desired: &Value) -> Result<(), ReadError> {
        Ok(())
    }
}

/// An object before and after an apply, cut down to `spec` and the metadata that the topology sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub before: Value,
    pub after: Value,
}

impl Difference {
    /// Compares labels, annotations and spec as they are.
    pub fn between(before: &Value, after: &Value) -> Option<Self> {
        let same = |a: &Value, b: &Value| a == b || is_hollow(a) && is_hollow(b);
        let is_same = same(&before["spec"], &after["spec"])
            && METADATA_FIELDS
                .iter()
                .all(|field| same(&before["metadata"][field], &after["metadata"][field]));
        (!is_same).then(|| Self {
            before: content(before),
            after: content(after),
        })
    }

    pub fn changes_spec(&self) -> bool {
        self.before["spec"] != self.after["spec"]
    }
}

/// Labels, annotations and spec.
pub(super) fn content(object: &Value) -> Value {
    let mut content = json!({});
    for field in METADATA_FIELDS
        .into_iter()
        .filter(|field| !is_hollow(&object["metadata"][field]))
    {
        content["metadata"][field] = object["metadata"][field].clone();
    }
    content["spec"] = object.get("spec").cloned().unwrap_or_else(|| json!({}));
    content
}

/// Compares without an API server. Fields that only the current object has are taken to be defaults or another
/// owner's, unless the topology is known to have applied them.
#[derive(Default)]
pub struct FieldComparer<'a> {
    applied: BTreeMap<Key, &'a Value>,
}

impl<'a> FieldComparer<'a> {
    /// `applied` is what the topology wanted before the change.
    pub fn new(applied: &'a Desired) -> Self {
        Self {
            applied: applied
                .objects
                .values()
                .map(|object| (Key::of(object), &**object))
                .collect(),
        }
    }
}

impl Comparer for FieldComparer<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let applied = self.applied.get(&Key::of(current)).copied();
        // Fields cannot be compared across API versions, so a dump at another one gives way to what was applied.
        let current = applied
            .filter(|applied| applied["apiVersion"] != current["apiVersion"])
            .unwrap_or(current);
        let Some(Difference { before, mut after }) = Difference::between(current, desired) else {
            return Ok(None);
        };
        if !applied.is_some_and(|applied| std::ptr::eq(applied, current)) {
            after = merge(&before, &applied.map(content).unwrap_or_default(), &after);
        }
        if is_same_template(text(&desired["kind"]), &before, &after) {
            after["spec"] = before["spec"].clone();
        }
        Ok(Difference::between(&before, &after))
    }
}

/// Whether two templates have the same spec. The kubeadm providers' webhooks do not mind defaults that are written out.
pub fn is_same_template(kind: &str, a: &Value, b: &Value) -> bool {
    let path: &[&str] = match kind {
        "KubeadmConfigTemplate" => &["template", "spec"],
        "KubeadmControlPlaneTemplate" => &["template", "spec", "kubeadmConfigSpec"],
        _ => return a["spec"] == b["spec"],
    };
    let [mut a, mut b] = [a, b].map(|template| template["spec"].clone());
    let [config_a, config_b] =
        [&mut a, &mut b].map(|spec| json::remove(spec, path).unwrap_or_default());
    without_hollow_fields(a) == without_hollow_fields(b)
        && kubeadm::is_same_in_template(&config_a, &config_b)
}

/// What `current` becomes when its owner, who last applied `applied`, applies `desired`.
pub(super) fn merge(current: &Value, applied: &Value, desired: &Value) -> Value {
    match (current, desired) {
        (Value::Object(current), Value::Object(desired)) => {
            let mut merged = Map::new();
            for (key, value) in current
                .iter()
                .filter(|(key, _)| !desired.contains_key(*key))
            {
                let left = match applied.get(key) {
                    None => Some(value.clone()),
                    Some(applied) if value.is_object() => {
                        Some(merge(value, applied, &json!({}))).filter(|left| !is_hollow(left))
                    }
                    Some(_) => None,
                };
                merged.extend(left.map(|left| (key.clone(), left)));
            }
            for (key, value) in desired {
                match current.get(key) {
                    // The API server drops nulls, and a webhook may have dropped an empty value before.
                    None if value.is_null()
                        || is_hollow(value) && applied.get(key) == Some(value) => {}
                    field => drop(merged.insert(
                        key.clone(),
                        merge(field.unwrap_or_default(), &applied[key], value),
                    )),
                }
            }
            merged.into()
        }
        (Value::Array(stored), Value::Array(wanted)) => {
            let stored_form = |entry: &Value| stored.iter().find(|stored| covers(stored, entry));
            if applied == desired && wanted.iter().all(|entry| stored_form(entry).is_some()) {
                return current.clone();
            }
            let is_unchanged = |entry: &&Value| applied.is_null() || items(applied).contains(entry);
            wanted
                .iter()
                .map(|entry| {
                    Some(entry)
                        .filter(is_unchanged)
                        .and_then(stored_form)
                        .unwrap_or(entry)
                        .clone()
                })
                .collect()
        }
        _ => desired.clone(),
    }
}

/// Whether `stored` is `wanted` with, at most, defaults added.
fn covers(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, field)| covers(&stored[key], field)),
        (Value::Array(stored), Value::Array(wanted)) => {
            stored.len() == wanted.len() && stored.iter().zip(wanted).all(|(s, w)| covers(s, w))
        }
        _ => stored == wanted || stored.is_null() && is_hollow(wanted),
    }
}
