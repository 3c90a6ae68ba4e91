//! From an edited object to a JSON patch (RFC 6902).

use json_patch::{
    AddOperation, PatchOperation, RemoveOperation, ReplaceOperation, jsonptr::PointerBuf,
};
use serde_json::Value;

use crate::pointer::keys;

/// The operations that turn `before` into `after`, which differ only at the pointer `touched`, below it, or in parents
/// that were made for it.
pub(crate) fn diff(mut before: &Value, mut after: &Value, touched: &str) -> Vec<PatchOperation> {
    let (mut path, mut operations) = (PointerBuf::new(), Vec::new());
    for key in keys(touched) {
        match (before.get(&*key), after.get(&*key)) {
            (Some(old), Some(new)) => (before, after) = (old, new),
            (None, Some(new)) if before.is_object() => return vec![add(&path, &key, new)],
            _ => break,
        }
        path.push_back(&*key);
    }
    diff_at(&mut path, before, after, &mut operations);
    operations
}

/// Comparing is much cheaper than diffing, which spells out every path, so maps are compared field by field until
/// something other than a map differs.
fn diff_at(
    path: &mut PointerBuf,
    before: &Value,
    after: &Value,
    operations: &mut Vec<PatchOperation>,
) {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        let inner = json_patch::diff(before, after).0.into_iter();
        return operations.extend(inner.map(|mut operation| {
            if let PatchOperation::Add(AddOperation { path: inner, .. })
            | PatchOperation::Remove(RemoveOperation { path: inner })
            | PatchOperation::Replace(ReplaceOperation { path: inner, .. }) = &mut operation
            {
                *inner = path.concat(inner);
            }
            operation
        }));
    };
    for (key, value) in new {
        match old.get(key) {
            Some(previous) if previous == value => {}
            Some(previous) => {
                path.push_back(key);
                diff_at(path, previous, value, operations);
                path.pop_back();
            }
            None => operations.push(add(path, key, value)),
        }
    }
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    operations.extend(removed.map(|key| {
        PatchOperation::Remove(RemoveOperation {
            path: path.with_trailing_token(key),
        })
    }));
}

fn add(parent: &PointerBuf, key: &str, value: &Value) -> PatchOperation {
    PatchOperation::Add(AddOperation {
        path: parent.with_trailing_token(key),
        value: value.clone(),
    })
}
