//! The order of arguments, which v1beta2 keeps in lists and v1beta1 loses in maps.

use serde_json::Value;

use super::identify;
use crate::convert::take_conversion_data;

const ARGUMENT_FIELDS: [&str; 2] = ["extraArgs", "kubeletExtraArgs"];

/// Whether any apply of this object, which was read as v1beta1, would put its stored arguments in another order.
///
/// No dry run at v1beta1 shows that, yet a control plane replaces its machines for it.
pub fn is_sorted_by_any_apply(object: &Value) -> bool {
    if identify(object).is_none_or(|(_, version)| version != "v1beta1") {
        return false;
    }
    let stored = take_conversion_data(&mut object.clone()).unwrap_or_default();
    has_unsorted_arguments(&stored["spec"])
}

fn has_unsorted_arguments(value: &Value) -> bool {
    let Value::Object(fields) = value else {
        return false;
    };
    fields.iter().any(|(name, field)| match field {
        Value::Array(arguments) if ARGUMENT_FIELDS.contains(&name.as_str()) => {
            // A map cannot hold a name twice either.
            !arguments.is_sorted_by(|a, b| a["name"].as_str() < b["name"].as_str())
        }
        _ => has_unsorted_arguments(field),
    })
}
