//! Values in a template that stand where Cluster API needs a map or a string. It fails on them and replaces none.

use serde_json::Value;

use super::owned_fields;
use crate::{Release, json};

const ENDPOINT_HOST: &[&str] = &["spec", "controlPlaneEndpoint", "host"];
const ENDPOINT_PORT: &[&str] = &["spec", "controlPlaneEndpoint", "port"];

/// A field of an object, and the type that it should have had.
pub(crate) struct Obstacle {
    pub(crate) pointer: String,
    pub(crate) message: String,
}

impl Obstacle {
    fn new(path: &[&str], found: &Value, wanted: &str) -> Self {
        let pointer = json::pointer(path);
        let message = format!(
            "{} must be {wanted}, not {}",
            json::field_path(&pointer),
            json::type_name(found)
        );
        Self { pointer, message }
    }

    /// What keeps `path` from being written: a parent that exists and is not a map.
    pub(crate) fn to_writing(object: &Value, path: &[&str]) -> Option<Self> {
        (1..path.len())
            .map(|depth| &path[..depth])
            .find_map(|parent| {
                json::get(object, parent)
                    .filter(|value| !value.is_object())
                    .map(|value| Self::new(parent, value, "a map"))
            })
    }

    /// What keeps `path` from being read. A null parent only makes it absent.
    fn to_reading(
        object: &Value,
        path: &[&str],
        wanted: &str,
        fits: fn(&Value) -> bool,
    ) -> Option<Self> {
        match json::get(object, path) {
            Some(value) => (!fits(value)).then(|| Self::new(path, value, wanted)),
            None => Self::to_writing(object, path)
                .filter(|parent| object.pointer(&parent.pointer) != Some(&Value::Null)),
        }
    }

    pub(super) fn to_reading_strings(object: &Value, path: &[&str]) -> Option<Self> {
        let entries = json::get(object, path)
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let mut others = entries.filter(|(_, value)| !value.is_string());
        let entry = others
            .next()
            .map(|(key, value)| Self::new(&[path, &[key]].concat(), value, "a string"));
        entry.or_else(|| Self::to_reading(object, path, "a map", Value::is_object))
    }

    pub(crate) fn to_reading_endpoint(object: &Value) -> Option<Self> {
        Self::to_reading(object, ENDPOINT_HOST, "a string", Value::is_string)
            .or_else(|| Self::to_reading(object, ENDPOINT_PORT, "an integer", Value::is_i64))
    }

    /// Only an object's `spec` as a whole; what is in it is the provider's business.
    pub(crate) fn in_spec(object: &Value) -> Option<Self> {
        Self::to_reading(object, &["spec"], "a map", |spec| {
            spec.is_object() || spec.is_null()
        })
    }
}

/// Drops the nulls that would be obstacles from a template's `spec.template`. For when there is no CRD to ask: an
/// API server drops them by every typed schema.
pub(crate) fn drop_obstructing_nulls(object: &mut Value, release: Release) {
    let mut paths = owned_fields(release);
    paths.extend([ENDPOINT_HOST, ENDPOINT_PORT, &["metadata"]].map(<[_]>::to_vec));
    paths.extend(
        ["labels", "annotations"].map(|field| vec!["spec", "machineTemplate", "metadata", field]),
    );
    for path in &paths {
        if let Some(depth) =
            (1..=path.len()).find(|&depth| json::get(object, &path[..depth]) == Some(&Value::Null))
        {
            json::remove(object, &path[..depth]);
        }
    }
}
