//! The verdicts here are those of Cluster API's webhooks and of the API server.

mod cel;
mod definitions;
mod limits;
mod properties;
mod resources;
mod strings;
mod variables;

use capi_schema::{Schema, Violation, ViolationKind};
use serde_json::{Value, json};

fn variable(schema: Value) -> Schema {
    Schema::for_variable(&schema, &Default::default())
        .unwrap_or_else(|violations| panic!("{schema} is refused: {violations:?}"))
}

/// A resource with this schema for its `spec`.
fn resource(spec: Value) -> Schema {
    Schema::for_resource(&json!({"type": "object", "properties": {"spec": spec}})).unwrap()
}

fn defaulted(schema: &Schema, mut value: Value) -> Value {
    schema.apply_defaults(&mut value);
    value
}

fn problems(schema: &Schema, value: Value) -> Vec<String> {
    schema
        .validate(&value, None)
        .iter()
        .map(Violation::to_string)
        .collect()
}

fn places(violations: &[Violation]) -> Vec<(&str, ViolationKind)> {
    violations
        .iter()
        .map(|violation| (violation.pointer.as_str(), violation.kind))
        .collect()
}

fn with_rule(mut schema: Value, rule: &str) -> Value {
    schema["x-kubernetes-validations"] = json!([{"rule": rule}]);
    schema
}
