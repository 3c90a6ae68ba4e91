//! Values in a template that stand where Cluster API needs a map or a string. It fails on such a value, and
//! does not replace it.

use serde_json::Value;

use super::owned_fields;
use crate::{Release, json};

const ENDPOINT_HOST: &[&str] = &["spec", "controlPlaneEndpoint", "host"];
const ENDPOINT_PORT: &[&str] = &["spec", "controlPlaneEndpoint", "port"];

/// A field of the wrong type. The message says which type it should have.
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
        for depth in 1..path.len() {
            let parent_path = &path[..depth];
            let parent = json::get(object, parent_path)?;
            if !parent.is_object() {
                return Some(Self::new(parent_path, parent, "a map"));
            }
        }
        None
    }

    /// What keeps `path` from being read as the `wanted` type, which `fits` tests for.
    fn to_reading(
        object: &Value,
        path: &[&str],
        wanted: &str,
        fits: fn(&Value) -> bool,
    ) -> Option<Self> {
        if let Some(value) = json::get(object, path) {
            if fits(value) {
                return None;
            }
            return Some(Self::new(path, value, wanted));
        }
        let parent = Self::to_writing(object, path)?;
        // A null parent only makes the field absent.
        if object.pointer(&parent.pointer) == Some(&Value::Null) {
            return None;
        }
        Some(parent)
    }

    /// What keeps `path` from being read as a map of strings.
    pub(super) fn to_reading_strings(object: &Value, path: &[&str]) -> Option<Self> {
        let map = json::get(object, path).unwrap_or_default();
        for (key, value) in json::fields(map) {
            if !value.is_string() {
                return Some(Self::new(&[path, &[key]].concat(), value, "a string"));
            }
        }
        Self::to_reading(object, path, "a map", Value::is_object)
    }

    pub(crate) fn to_reading_endpoint(object: &Value) -> Option<Self> {
        Self::to_reading(object, ENDPOINT_HOST, "a string", Value::is_string)
            .or_else(|| Self::to_reading(object, ENDPOINT_PORT, "an integer", Value::is_i64))
    }

    /// Checks only that `spec` is a map. What is in it is for the provider's schema to check.
    pub(crate) fn in_spec(object: &Value) -> Option<Self> {
        Self::to_reading(object, &["spec"], "a map", |spec| {
            spec.is_object() || spec.is_null()
        })
    }
}

/// Drops the nulls that would be obstacles from a template's `spec.template`. This is for a template without a CRD,
/// because an API server would have dropped them whatever the provider's schema says.
pub(crate) fn drop_obstructing_nulls(object: &mut Value, release: Release) {
    let mut paths = owned_fields(release);
    paths.push(ENDPOINT_HOST.to_vec());
    paths.push(ENDPOINT_PORT.to_vec());
    paths.push(vec!["metadata"]);
    paths.push(vec!["spec", "machineTemplate", "metadata", "labels"]);
    paths.push(vec!["spec", "machineTemplate", "metadata", "annotations"]);
    for path in &paths {
        for depth in 1..=path.len() {
            let start = &path[..depth];
            if json::get(object, start) == Some(&Value::Null) {
                json::remove(object, start);
                break;
            }
        }
    }
}
