//! The body that was last applied to an object, as far as the object and its field set still show it.

use serde_json::{Map, Value, json};

use crate::managers::{INCIDENTAL, digest};

/// `fields` is a manager's `fieldsV1`. If another writer has taken or changed one of them, no body has this digest.
pub(crate) fn digest_of_owned(object: &Value, fields: &Value) -> u64 {
    digest_of_body(&owned(object, fields))
}

pub(crate) fn digest_of_body(body: &Value) -> u64 {
    // A field set never lists what identifies the object.
    let mut body = body.as_object().cloned().unwrap_or_default();
    body.retain(|field, _| !["apiVersion", "kind"].contains(&field.as_str()));
    let mut metadata = body
        .remove("metadata")
        .and_then(|it| it.as_object().cloned())
        .unwrap_or_default();
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !INCIDENTAL.contains(&key.as_str()));
    }
    metadata.retain(|field, value| {
        !["name", "namespace"].contains(&field.as_str()) && *value != json!({})
    });
    digest((metadata, body))
}

/// A member without members is owned whole. The others are `f:NAME`, `k:KEYS`, `v:VALUE`, and `.` for the holder itself.
pub(crate) fn owned(value: &Value, fields: &Value) -> Value {
    let Some(members) = fields.as_object().filter(|members| !members.is_empty()) else {
        return value.clone();
    };
    match value {
        Value::Object(all) => {
            let field = |(name, value): (&String, _)| {
                Some((
                    name.clone(),
                    owned(value, members.get(&format!("f:{name}"))?),
                ))
            };
            all.iter().filter_map(field).collect()
        }
        Value::Array(all) => all
            .iter()
            .filter_map(|item| Some(owned(item, member_for(item, members)?)))
            .collect(),
        scalar => scalar.clone(),
    }
}

fn member_for<'a>(item: &Value, members: &'a Map<String, Value>) -> Option<&'a Value> {
    let is_meant = |member: &str| match member
        .split_once(':')
        .map(|(sort, rest)| (sort, rest.parse::<Value>()))
    {
        Some(("k", Ok(Value::Object(keys)))) => keys.iter().all(|(key, value)| item[key] == *value),
        Some(("v", Ok(value))) => value == *item,
        _ => false,
    };
    members
        .iter()
        .find_map(|(member, fields)| is_meant(member).then_some(fields))
}
