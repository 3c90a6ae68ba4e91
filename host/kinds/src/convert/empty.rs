//! Go leaves empty fields out when it writes v1beta2, and v1beta2's schema refuses most of them.

use serde_json::Value;

/// Drops what is empty from a spec, leaving users' own values alone.
pub(super) fn drop_empty(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| keep_field(name, field)),
        Value::Array(items) => {
            for item in items {
                drop_empty(item);
            }
        }
        _ => {}
    }
}

/// Drops what is empty inside a field, and returns whether the field itself stays.
fn keep_field(name: &str, field: &mut Value) -> bool {
    match name {
        "value" | "dataSecretName" => return !field.is_null(),
        "labels" | "annotations" | "matchLabels" | "settings" => {}
        "openAPIV3Schema" => {
            drop_empty_keywords(field);
            return !field.is_null();
        }
        // These have a meaning even when they are empty.
        "external" | "valueFrom" | "machineDeploymentClass" | "machinePoolClass" => {
            drop_empty(field);
            return !field.is_null();
        }
        _ => drop_empty(field),
    }
    !is_empty(field)
}

fn drop_empty_keywords(schema: &mut Value) {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|name, value| keep_keyword(name, value));
    }
}

/// Like [`keep_field`], for a keyword of a variable's schema. There Go leaves out `false` too.
fn keep_keyword(name: &str, value: &mut Value) -> bool {
    match name {
        "default" | "example" => return !value.is_null(),
        "items" | "additionalProperties" | "not" => {
            drop_empty_keywords(value);
            return !value.is_null();
        }
        "properties" => {
            if let Some(properties) = value.as_object_mut() {
                for schema in properties.values_mut() {
                    drop_empty_keywords(schema);
                }
            }
        }
        "allOf" | "anyOf" | "oneOf" => {
            if let Some(schemas) = value.as_array_mut() {
                for schema in schemas {
                    drop_empty_keywords(schema);
                }
            }
        }
        "enum" => {}
        _ => drop_empty(value),
    }
    !is_empty(value) && *value != false
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
