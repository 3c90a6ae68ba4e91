//! Asks the API server what an apply would do.

use std::collections::HashSet;

use capi_topology::{Comparer, Difference, ReadError};
use serde_json::{Value, json};

use crate::{
    Api, ApiError,
    field_set::{DRY_RUN, IGNORED_ANNOTATIONS},
    managers::Managers,
    view::metadata,
};

/// Compares by server-side dry runs, which write nothing.
pub struct DryRun(pub Api);

impl DryRun {
    /// The difference in content, and whether the owners, or the set of fields that the topology owns, would change.
    pub fn preview(
        &self,
        current: &Value,
        desired: &Value,
    ) -> Result<(Option<Difference>, bool), ApiError> {
        let after = self.apply(update_of(current, desired))?;
        let mut difference =
            Difference::between(&without_ignored_annotations(current.clone()), &after);
        if difference.is_some() {
            // Webhooks default an object only when it is written, so a stored one may lack what any write would add.
            difference = Difference::between(&self.apply(restated(current))?, &after);
        }
        Ok((difference, ownership_differs(current, &after)))
    }

    fn apply(&self, mut body: Value) -> Result<Value, ApiError> {
        body["metadata"]["annotations"][DRY_RUN] = "".into();
        self.0.apply(&body, true).map(without_ignored_annotations)
    }
}

impl Comparer for DryRun {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let (difference, _) = self.preview(current, desired)?;
        if !Managers::show_other_version(current) {
            return Ok(difference);
        }
        // No dry run can show the second apply, which restores the order of lists.
        let (before, mut after) = match difference {
            Some(Difference { before, after }) => (before, after),
            None => {
                let unchanged = without_ignored_annotations(current.clone());
                (unchanged.clone(), unchanged)
            }
        };
        take_order_of_lists(&mut after["spec"], &desired["spec"]);
        Ok(Difference::between(&before, &after))
    }

    fn check_create(&self, desired: &Value) -> Result<(), ReadError> {
        self.apply(desired.clone())?;
        Ok(())
    }

    fn asks_webhooks(&self) -> bool {
        true
    }
}

/// Puts each list that has the same entries as in `desired` into the order that they have there.
fn take_order_of_lists(stored: &mut Value, desired: &Value) {
    match (stored, desired) {
        (Value::Object(fields), _) => {
            for (name, field) in fields {
                take_order_of_lists(field, &desired[name]);
            }
        }
        (Value::Array(stored), Value::Array(desired)) => {
            let stored_entries: HashSet<&Value> = stored.iter().collect();
            if stored.len() == desired.len() && stored_entries == desired.iter().collect() {
                stored.clone_from(desired);
            }
        }
        _ => {}
    }
}

/// Adds the uid of `current` to `desired`, so that applying it can only update that object and never create one.
pub fn update_of(current: &Value, desired: &Value) -> Value {
    let mut body = desired.clone();
    if let Some(uid) = metadata(current).uid() {
        body["metadata"]["uid"] = uid.into();
    }
    body
}

fn ownership_differs(before: &Value, after: &Value) -> bool {
    let managers_before = Managers::of(before).map(Managers::without_body);
    let managers_after = Managers::of(after).map(Managers::without_body);
    managers_before == Some(Managers::Lost)
        || managers_before != managers_after
        || metadata(before).owner_references() != metadata(after).owner_references()
}

/// A body that asks for the object as it is, other owners' fields included, so that applying it removes nothing.
fn restated(current: &Value) -> Value {
    let mut body = json!({"apiVersion": current["apiVersion"], "kind": current["kind"]});
    for field in [
        "name",
        "namespace",
        "uid",
        "labels",
        "annotations",
        "ownerReferences",
    ] {
        if let Some(value) = current["metadata"].get(field) {
            body["metadata"][field] = value.clone();
        }
    }
    if let Some(spec) = current.get("spec") {
        body["spec"] = spec.clone();
    }
    body
}

fn without_ignored_annotations(mut object: Value) -> Value {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !IGNORED_ANNOTATIONS.contains(&key.as_str()));
    }
    object
}
