//! What Cluster API's conversion webhook does to a v1beta1 object, and the way back for a JSON pointer.

mod empty;
mod moves;

use capi_go::duration;
use serde_json::{Map, Value};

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
        object
            .pointer_mut(pointer)
            .into_iter()
            .for_each(empty::drop_empty);
    }
    object
}

/// Where the field at `v1beta2_pointer` of a converted object stood in the v1beta1 original.
pub fn v1beta1_pointer(kind: &str, v1beta2_pointer: &str) -> String {
    let mut pointer: Vec<&str> = v1beta2_pointer.split('/').skip(1).collect();
    let scopes = moves::scopes(kind).unwrap_or_default();
    // A container that only v1beta2 has, such as `classRef`, stands for the first field that moved into it.
    let mut container = None;
    for (path, moves) in scopes.iter().rev() {
        let depth = path.split('/').count();
        if pointer.len() <= depth
            || !path
                .split('/')
                .zip(&pointer)
                .all(|(step, token)| step == "*" || step == *token)
        {
            continue;
        }
        for step in moves.iter().rev() {
            let (from, to): (Vec<_>, Vec<_>) =
                (step.from.split('/').collect(), step.to.split('/').collect());
            let (scope, rest) = pointer.split_at(depth);
            if let Some(inside) = rest.strip_prefix(to.as_slice()) {
                let renamed = step.change == Change::GroupRef && inside == ["apiGroup"];
                pointer = [scope, &from, if renamed { &["apiVersion"] } else { inside }].concat();
                container = None;
            } else if to.starts_with(rest) && matches!(rest, ["classRef" | "deletion" | "rollout"])
            {
                container = Some([scope, &from[..1]].concat());
            } else if to.starts_with(rest) && from[1..].starts_with(rest) {
                container = Some([scope, &from[..=rest.len()]].concat());
            }
        }
    }
    container
        .unwrap_or(pointer)
        .iter()
        .flat_map(|token| ["/", token])
        .collect()
}

fn take_conversion_data(object: &mut Value) -> Option<Value> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let data = annotations.remove(CONVERSION_DATA);
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    serde_json::from_str(data?.as_str()?).ok()
}

/// `stored` is the same place in the conversion data, which tells an explicit zero from an unset field.
fn apply(value: &mut Value, stored: Option<&Value>, path: &[&str], moves: &[Move]) {
    match (path, value) {
        ([], Value::Object(fields)) => moves
            .iter()
            .for_each(|step| apply_move(fields, stored, step)),
        (["*", rest @ ..], Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                apply(
                    item,
                    stored.and_then(|stored| stored.get(index)),
                    rest,
                    moves,
                );
            }
        }
        ([name, rest @ ..], Value::Object(fields)) => {
            let stored = stored.and_then(|stored| stored.get(name));
            fields
                .get_mut(*name)
                .into_iter()
                .for_each(|field| apply(field, stored, rest, moves));
        }
        _ => {}
    }
}

fn apply_move(fields: &mut Map<String, Value>, stored: Option<&Value>, step: &Move) {
    let value = match (step.change, take(fields, step.from)) {
        (Change::UnsetIsZero, None | Some(Value::Null)) => 0.into(),
        (Change::ZeroIsUnset, value) if value.as_ref().is_none_or(is_zero) => {
            let stored = stored.and_then(|stored| stored.pointer(&format!("/{}", step.to)));
            let Some(zero) = stored.filter(|stored| is_zero(stored)) else {
                return;
            };
            zero.clone()
        }
        (Change::Removed, _) | (_, None | Some(Value::Null)) => return,
        (Change::Seconds, Some(value)) => {
            value.as_str().and_then(seconds).map_or(value, Value::from)
        }
        (Change::TemplateRef | Change::GroupRef, Some(Value::Object(reference))) => {
            narrowed(reference, step.change)
        }
        (Change::FailureDomains, Some(Value::Object(entries))) => {
            entries.into_iter().map(failure_domain).collect()
        }
        (_, Some(value)) => value,
    };
    put(fields, step.to, value);
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0
}

fn narrowed(mut reference: Map<String, Value>, change: Change) -> Value {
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

fn take(fields: &mut Map<String, Value>, path: &str) -> Option<Value> {
    match path.split_once('/') {
        Some((name, rest)) => take(fields.get_mut(name)?.as_object_mut()?, rest),
        None => fields.remove(path),
    }
}

fn put(fields: &mut Map<String, Value>, path: &str, value: Value) {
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
    Some((duration::parse(text)? / duration::SECOND as i64).clamp(i32::MIN.into(), i32::MAX.into()))
}
