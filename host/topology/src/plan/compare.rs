//! The one question that a plan asks about an object: would applying the desired body change it?

use std::collections::BTreeMap;

use capi_kinds::kubeadm::keep_timeouts;
use serde_json::{Map, Value, json};

use super::{conversion::converted_like, same_spec::is_same_spec};
use crate::{
    Desired, Key, ReadError,
    json::{is_hollow, items},
    view::Object,
};

const METADATA_FIELDS: [&str; 2] = ["labels", "annotations"];

pub trait Comparer {
    /// Both objects have the same kind and name. Returns `None` if applying `desired` would change nothing.
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError>;

    /// Lets an API server refuse a new object in a dry run. Only a forecast calls this.
    fn check_create(&self, _desired: &Value) -> Result<(), ReadError> {
        Ok(())
    }

    /// Whether [`Self::compare`] lets the providers' own webhooks refuse an update.
    fn asks_webhooks(&self) -> bool {
        false
    }
}

/// An object before and after an apply, cut down to `spec` and the metadata that the topology sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub before: Value,
    pub after: Value,
}

impl Difference {
    /// Compares labels, annotations and spec as they are. Returns `None` if they are the same.
    pub fn between(before: &Value, after: &Value) -> Option<Self> {
        let is_same = is_same_or_hollow(&before["spec"], &after["spec"])
            && METADATA_FIELDS.iter().all(|field| {
                is_same_or_hollow(&before["metadata"][field], &after["metadata"][field])
            });
        if is_same {
            return None;
        }
        Some(Self::of_contents(before, after))
    }

    /// Pairs two objects without comparing them.
    pub(crate) fn of_contents(before: &Value, after: &Value) -> Self {
        Self {
            before: content(before),
            after: content(after),
        }
    }

    pub fn changes_spec(&self) -> bool {
        self.before["spec"] != self.after["spec"]
    }
}

fn is_same_or_hollow(a: &Value, b: &Value) -> bool {
    a == b || (is_hollow(a) && is_hollow(b))
}

/// A copy of an object with only its labels, annotations and spec.
pub(super) fn content(object: &Value) -> Value {
    let mut content = json!({});
    for field in METADATA_FIELDS {
        let entries = &object["metadata"][field];
        if !is_hollow(entries) {
            content["metadata"][field] = entries.clone();
        }
    }
    content["spec"] = match object.get("spec") {
        Some(spec) => spec.clone(),
        None => json!({}),
    };
    content
}

/// Compares without an API server. Fields that only the current object has are taken to be defaults or another
/// field manager's, unless the topology is known to have applied them.
#[derive(Default)]
pub struct FieldComparer<'a> {
    applied: BTreeMap<Key, &'a Value>,
}

impl<'a> FieldComparer<'a> {
    /// `applied` is what the topology wanted before the change.
    pub fn new(applied: &'a Desired) -> Self {
        let mut by_key = BTreeMap::new();
        for object in applied.objects.values() {
            by_key.insert(Key::of(object), object.as_ref());
        }
        Self { applied: by_key }
    }
}

impl Comparer for FieldComparer<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let applied = self.applied.get(&Key::of(current)).copied();
        // An object that is exactly what was applied has no defaults and no fields of other managers to keep.
        let mut is_as_applied = applied.is_some_and(|applied| std::ptr::eq(applied, current));
        let was_applied_as_v1beta1 = applied.is_some_and(|it| Object(it).version() == "v1beta1");

        // Fields cannot be compared across API versions, so kubeadm's kinds are converted.
        let converted_current = converted_like(current, desired);
        let converted_applied = applied.and_then(|applied| converted_like(applied, desired));
        let mut current = converted_current.as_ref().unwrap_or(current);
        let applied = converted_applied.as_ref().or(applied);
        // If any other object was exported at another version, then what was applied stands in for it.
        if let Some(applied) = applied
            && applied["apiVersion"] != current["apiVersion"]
        {
            current = applied;
            is_as_applied = true;
        }

        let Some(Difference { before, mut after }) = Difference::between(current, desired) else {
            return Ok(None);
        };
        if !is_as_applied {
            let applied = applied.map(content).unwrap_or_default();
            after = merge(&before, &applied, &after);
        }
        after["apiVersion"] = desired["apiVersion"].clone();
        after["kind"] = desired["kind"].clone();
        let mut in_place = after.clone();
        if was_applied_as_v1beta1 {
            keep_timeouts(current, &mut in_place);
        }
        if is_same_spec(current, &in_place) {
            after["spec"] = before["spec"].clone();
        } else if !Object(desired).kind().ends_with("Template") {
            // A template that changes is made anew, and keeps nothing.
            after = in_place;
        }
        Ok(Difference::between(&before, &after))
    }
}

/// What `current` becomes when a field manager that last applied `applied` now applies `desired`. This approximates
/// server-side apply without a schema.
pub(super) fn merge(current: &Value, applied: &Value, desired: &Value) -> Value {
    match (current, desired) {
        (Value::Object(current), Value::Object(desired)) => merge_maps(current, applied, desired),
        (Value::Array(_), Value::Array(_)) => merge_lists(current, applied, desired),
        _ => desired.clone(),
    }
}

fn merge_maps(
    current: &Map<String, Value>,
    applied: &Value,
    desired: &Map<String, Value>,
) -> Value {
    let mut merged = Map::new();
    for (key, value) in current {
        if !desired.contains_key(key)
            && let Some(remainder) = without_applied(value, applied.get(key))
        {
            merged.insert(key.clone(), remainder);
        }
    }
    for (key, wanted) in desired {
        if let Some(stored) = current.get(key) {
            merged.insert(key.clone(), merge(stored, &applied[key], wanted));
            continue;
        }
        // The API server drops nulls. An empty value that was applied before and is not there was dropped by a webhook.
        let is_dropped =
            wanted.is_null() || (is_hollow(wanted) && applied.get(key) == Some(wanted));
        if !is_dropped {
            merged.insert(key.clone(), wanted.clone());
        }
    }
    Value::Object(merged)
}

/// What remains of a field that is no longer desired: the part of it that we did not apply.
fn without_applied(stored: &Value, applied: Option<&Value>) -> Option<Value> {
    let Some(applied) = applied else {
        return Some(stored.clone());
    };
    if !stored.is_object() {
        return None;
    }
    let remainder = merge(stored, applied, &json!({}));
    if is_hollow(&remainder) {
        return None;
    }
    Some(remainder)
}

fn merge_lists(current: &Value, applied: &Value, desired: &Value) -> Value {
    let stored_form = |wanted: &Value| {
        items(current)
            .iter()
            .find(|stored| is_stored_form_of(stored, wanted))
    };
    // A list that we do not change keeps the entries that others have added.
    if applied == desired && items(desired).iter().all(|it| stored_form(it).is_some()) {
        return current.clone();
    }
    let mut merged = Vec::new();
    for wanted in items(desired) {
        // An entry that we do not change keeps its defaults.
        let is_unchanged = applied.is_null() || items(applied).contains(wanted);
        if is_unchanged && let Some(stored) = stored_form(wanted) {
            merged.push(stored.clone());
        } else {
            merged.push(wanted.clone());
        }
    }
    Value::Array(merged)
}

/// Whether `stored` is `wanted` with, at most, defaults added.
fn is_stored_form_of(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, field)| is_stored_form_of(&stored[key], field)),
        (Value::Array(stored), Value::Array(wanted)) => {
            let mut pairs = stored.iter().zip(wanted);
            stored.len() == wanted.len()
                && pairs.all(|(stored, wanted)| is_stored_form_of(stored, wanted))
        }
        _ => stored == wanted || (stored.is_null() && is_hollow(wanted)),
    }
}
