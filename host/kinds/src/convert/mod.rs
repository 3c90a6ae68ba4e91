//! What Cluster API's conversion webhook does to a v1beta1 object, and the way back for a JSON pointer.

mod empty;
pub(crate) mod moves;

use capi_go::duration;
use serde_json::{Map, Value, json};

use self::moves::{Change, Move};
use crate::{V1BETA1, V1BETA2};

/// Holds the v1beta2 object that the API server made a v1beta1 object from.
const CONVERSION_DATA: &str = "cluster.x-k8s.io/conversion-data";

/// Converts a v1beta1 Cluster, ClusterClass, MachineDeployment, MachinePool or MachineHealthCheck. Any other object
/// is returned as it is, and so is any field of the wrong type.
pub fn to_v1beta2(mut object: Value) -> Value {
    if object["apiVersion"] != V1BETA1 {
        return object;
    }
    let Some(scopes) = object["kind"].as_str().and_then(moves::scopes) else {
        return object;
    };
    object["apiVersion"] = V1BETA2.into();
    let stored = take_conversion_data(&mut object);
    for (path, moves) in scopes {
        let path: Vec<&str> = path.split('/').collect();
        apply(&mut object, stored.as_ref(), &path, moves);
    }
    for pointer in ["/spec", "/status/variables"] {
        if let Some(value) = object.pointer_mut(pointer) {
            empty::drop_empty(value);
        }
    }
    object
}

/// Where the field at `v1beta2_pointer` of a converted object stood in the v1beta1 original.
pub fn v1beta1_pointer(kind: &str, v1beta2_pointer: &str) -> String {
    let mut pointer: Vec<&str> = v1beta2_pointer.split('/').skip(1).collect();
    let scopes = moves::scopes(kind).unwrap_or_default();
    // An object that only v1beta2 has, such as `classRef`, is reported as the first field that moved into it.
    let mut stand_in = None;
    // The moves are undone in the reverse of the order in which they apply.
    for (path, moves) in scopes.iter().rev() {
        if !is_inside_scope(&pointer, path) {
            continue;
        }
        let depth = path.split('/').count();
        for field_move in moves.iter().rev() {
            let from: Vec<&str> = field_move.from.split('/').collect();
            let to: Vec<&str> = field_move.to.split('/').collect();
            let (scope, rest) = pointer.split_at(depth);
            if let Some(mut inside) = rest.strip_prefix(to.as_slice()) {
                if field_move.change == Change::GroupRef && inside == ["apiGroup"] {
                    inside = &["apiVersion"];
                }
                pointer = [scope, &from, inside].concat();
                stand_in = None;
            } else if to.starts_with(rest) {
                if matches!(rest, ["classRef" | "deletion" | "rollout"]) {
                    stand_in = Some([scope, &from[..1]].concat());
                } else if from[1..].starts_with(rest) {
                    stand_in = Some([scope, &from[..=rest.len()]].concat());
                }
            }
        }
    }
    let tokens = stand_in.unwrap_or(pointer);
    tokens.iter().flat_map(|token| ["/", token]).collect()
}

/// Whether `pointer` leads to something below the scope at `path`.
fn is_inside_scope(pointer: &[&str], path: &str) -> bool {
    if pointer.len() <= path.split('/').count() {
        return false;
    }
    let mut pairs = path.split('/').zip(pointer);
    pairs.all(|(expected, token)| expected == "*" || expected == *token)
}

pub(crate) fn take_conversion_data(object: &mut Value) -> Option<Value> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let data = annotations.remove(CONVERSION_DATA);
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    serde_json::from_str(data?.as_str()?).ok()
}

/// Applies `moves` to each object at `path`.
///
/// `stored` is the same place in the conversion data, which tells an explicit zero from an unset field.
pub(crate) fn apply(value: &mut Value, stored: Option<&Value>, path: &[&str], moves: &[Move]) {
    match (path, value) {
        ([], Value::Object(fields)) => {
            for field_move in moves {
                apply_move(fields, stored, field_move);
            }
        }
        (["*", rest @ ..], Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let stored = stored.and_then(|stored| stored.get(index));
                apply(item, stored, rest, moves);
            }
        }
        ([name, rest @ ..], Value::Object(fields)) => {
            if let Some(field) = fields.get_mut(*name) {
                let stored = stored.and_then(|stored| stored.get(name));
                apply(field, stored, rest, moves);
            }
        }
        _ => {}
    }
}

fn apply_move(fields: &mut Map<String, Value>, stored: Option<&Value>, field_move: &Move) {
    let old_value = take(fields, field_move.from);
    let value = match (field_move.change, old_value) {
        (Change::UnsetIsZero, None | Some(Value::Null)) => 0.into(),
        (Change::ZeroIsUnset, value) if value.as_ref().is_none_or(is_zero) => {
            let stored = stored.and_then(|stored| stored.pointer(&format!("/{}", field_move.to)));
            match stored {
                Some(zero) if is_zero(zero) => zero.clone(),
                _ => return,
            }
        }
        (Change::Removed, _) | (_, None | Some(Value::Null)) => return,
        (Change::Seconds, Some(value)) => {
            value.as_str().and_then(seconds).map_or(value, Value::from)
        }
        (Change::TemplateRef | Change::GroupRef, Some(Value::Object(reference))) => {
            convert_reference(reference, field_move.change)
        }
        (Change::FailureDomains, Some(Value::Object(entries))) => {
            entries.into_iter().map(failure_domain).collect()
        }
        (Change::Arguments, Some(Value::Object(arguments))) => arguments
            .into_iter()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect(),
        (_, Some(value)) => value,
    };
    put(fields, field_move.to, value);
}

/// Takes each object at `path` back to v1beta1. The maps that only v1beta2 has are left behind, and a reference keeps
/// its `apiGroup`.
pub(crate) fn undo(value: &mut Value, path: &[&str], moves: &[Move]) {
    for_each_at(value, path, &mut |fields| {
        for field_move in moves.iter().rev() {
            undo_move(fields, field_move);
        }
    });
}

fn undo_move(fields: &mut Map<String, Value>, field_move: &Move) {
    let Some(value) = take(fields, field_move.to) else {
        return;
    };
    let value = match (field_move.change, value) {
        (Change::ZeroIsUnset, value) if is_zero(&value) => return,
        (Change::Seconds, value) => value.as_i64().map_or(value, duration_of),
        (Change::Arguments, Value::Array(arguments)) => arguments.iter().map(map_entry).collect(),
        (_, value) => value,
    };
    put(fields, field_move.from, value);
}

fn map_entry(argument: &Value) -> (&str, Value) {
    let name = argument["name"].as_str().unwrap_or_default();
    let value = argument.get("value").cloned().unwrap_or("".into());
    (name, value)
}

/// Visits each object at `path`, in which `*` is every item of a list.
pub(crate) fn for_each_at(
    value: &mut Value,
    path: &[&str],
    visit: &mut dyn FnMut(&mut Map<String, Value>),
) {
    match (path, value) {
        ([], Value::Object(fields)) => visit(fields),
        (["*", rest @ ..], Value::Array(items)) => {
            for item in items {
                for_each_at(item, rest, visit);
            }
        }
        ([name, rest @ ..], Value::Object(fields)) => {
            if let Some(field) = fields.get_mut(*name) {
                for_each_at(field, rest, visit);
            }
        }
        _ => {}
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0
}

fn convert_reference(mut reference: Map<String, Value>, change: Change) -> Value {
    reference.retain(|name, _| matches!(name.as_str(), "apiVersion" | "kind" | "name"));
    if change == Change::GroupRef
        && let Some(Value::String(api_version)) = reference.remove("apiVersion")
        && let Some((group, _)) = api_version.split_once('/')
    {
        reference.insert("apiGroup".into(), group.into());
    }
    reference.into()
}

fn failure_domain((name, mut entry): (String, Value)) -> Value {
    if let Some(fields) = entry.as_object_mut() {
        fields.insert("name".into(), name.into());
        fields.entry("controlPlane").or_insert(false.into());
    }
    entry
}

pub(crate) fn take(fields: &mut Map<String, Value>, path: &str) -> Option<Value> {
    match path.split_once('/') {
        Some((name, rest)) => take(fields.get_mut(name)?.as_object_mut()?, rest),
        None => fields.remove(path),
    }
}

pub(crate) fn put(fields: &mut Map<String, Value>, path: &str, value: Value) {
    let Some((name, rest)) = path.split_once('/') else {
        fields.insert(path.into(), value);
        return;
    };
    if let Value::Object(inner) = fields.entry(name).or_insert_with(|| Map::new().into()) {
        put(inner, rest, value);
    }
}

/// The whole seconds in a duration, capped to 32 bits as Cluster API caps them.
fn seconds(text: &str) -> Option<i64> {
    let nanoseconds = duration::parse(text)?;
    let seconds = nanoseconds / duration::SECOND as i64;
    Some(seconds.clamp(i32::MIN.into(), i32::MAX.into()))
}

fn duration_of(seconds: i64) -> Value {
    let nanoseconds = seconds.saturating_mul(duration::SECOND as i64);
    duration::format(nanoseconds).into()
}
