//! Asks the API server what an apply would do.

use capi_topology::{Comparer, Difference, ReadError};
use serde_json::{Value, json};

use crate::{
    Api, ApiError,
    managers::{DRY_RUN, INCIDENTAL, Managers},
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
        let moves_ownership = Managers::of(current) == Some(Managers::Lost)
            || Managers::of(current).map(Managers::without_body)
                != Managers::of(&after).map(Managers::without_body)
            || current["metadata"]["ownerReferences"] != after["metadata"]["ownerReferences"];
        let mut difference = Difference::between(&without_incidentals(current.clone()), &after);
        if difference.is_some() {
            // Webhooks default an object only when it is written, so a stored one may lack what any write would add.
            difference = Difference::between(&self.apply(restated(current))?, &after);
        }
        Ok((difference, moves_ownership))
    }

    fn apply(&self, mut body: Value) -> Result<Value, ApiError> {
        body["metadata"]["annotations"][DRY_RUN] = "".into();
        self.0.apply(&body, true).map(without_incidentals)
    }
}

impl Comparer for DryRun {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        Ok(self.preview(current, desired)?.0)
    }

    fn check_create(&self, desired: &Value) -> Result<(), ReadError> {
        Ok(self.apply(desired.clone()).map(drop)?)
    }
}

/// `desired`, as a body that can only update `current`.
pub fn update_of(current: &Value, desired: &Value) -> Value {
    let mut body = desired.clone();
    if let Some(uid) = current["metadata"].get("uid") {
        body["metadata"]["uid"] = uid.clone();
    }
    body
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

fn without_incidentals(mut object: Value) -> Value {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !INCIDENTAL.contains(&key.as_str()));
    }
    object
}
