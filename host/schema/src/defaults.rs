//! Fills in defaults, drops nulls, and gives numbers the form that Go gives them.

use capi_budget::{Budget, Exceeded, entry_weight};
use serde_json::Value;

use crate::node::{Dialect, Node, as_integer, whole_float};

/// What becomes of a null field that is not nullable and has no default.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nulls {
    Dropped,
    Kept,
}

pub(crate) fn apply(
    root: &Node,
    value: &mut Value,
    dialect: Dialect,
    nulls: Nulls,
    budget: &Budget,
) {
    if fill(root, value, nulls, budget).is_ok() {
        settle_numbers(value, dialect);
    }
}

fn fill(node: &Node, value: &mut Value, nulls: Nulls, budget: &Budget) -> Result<(), Exceeded> {
    if value.is_null()
        && !node.nullable
        && let Some(default) = &node.default
    {
        *value = budget.copy(default)?;
    }
    match (value, &node.items) {
        (Value::Object(fields), _) => {
            budget.work(node.properties.len())?;
            for (name, property) in &node.properties {
                if let Some(default) = &property.default
                    && !fields.contains_key(name)
                {
                    budget.keep(entry_weight(fields.len(), name))?;
                    fields.insert(name.clone(), budget.copy(default)?);
                }
            }
            fields.retain(|name, field| {
                let Some(schema) = node.field(name) else {
                    return true;
                };
                // `retain` cannot return the error, so the check below reports it.
                if fill(schema, field, nulls, budget).is_err() {
                    return true;
                }
                !field.is_null() || schema.nullable || nulls == Nulls::Kept
            });
            budget.check()
        }
        (Value::Array(items), Some(schema)) => {
            for item in items {
                fill(schema, item, nulls, budget)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Gives numbers the form that they have after Go decodes and encodes them. Cluster API decodes
/// a variable's numbers as floats, which rounds integers beyond 2^53.
pub(crate) fn settle_numbers(value: &mut Value, dialect: Dialect) {
    const EXACT_IN_A_FLOAT: u64 = 1 << 53;
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields.values_mut()),
            Value::Array(items) => pending.extend(items),
            Value::Number(number) => match (as_integer(number), number.as_f64()) {
                (Some(integer), Some(float))
                    if dialect == Dialect::Variable
                        && integer.unsigned_abs() > EXACT_IN_A_FLOAT =>
                {
                    *value = whole_float(float).map_or(float.into(), Value::from);
                }
                (Some(integer), _) => *value = integer.into(),
                (None, float) => *value = float.into(),
            },
            _ => {}
        }
    }
}

/// How many values `value` holds once it is defaulted.
pub(crate) fn size(node: Option<&Node>, value: &Value) -> usize {
    let mut total: usize = 1;
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let schema = node.and_then(|node| node.field(name));
                total = total.saturating_add(size(schema, field));
            }
            if let Some(node) = node {
                for (name, property) in &node.properties {
                    if !fields.contains_key(name) {
                        total = total.saturating_add(property.default_size);
                    }
                }
            }
        }
        Value::Array(items) => {
            let schema = node.and_then(|node| node.items.as_deref());
            for item in items {
                total = total.saturating_add(size(schema, item));
            }
        }
        Value::Null => total = total.saturating_add(node.map_or(0, |node| node.default_size)),
        _ => {}
    }
    total
}
