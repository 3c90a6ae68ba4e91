//! Fields of v1beta1 that are written under the apiVersion of v1beta2.

use std::collections::BTreeSet;

use capi_schema::{Violation, ViolationKind, push_key};
use serde_json::Value;

use crate::{V1BETA1, V1BETA2, to_v1beta2, v1beta1_pointer};

/// Replaces the violations that follow from such fields by one that says what each became.
pub(crate) fn explain(mut written: Value, violations: &mut Vec<Violation>) {
    if written["apiVersion"] != V1BETA2
        || violations
            .iter()
            .all(|it| it.kind != ViolationKind::UnknownField)
    {
        return;
    }
    written["apiVersion"] = V1BETA1.into();
    let (converted, mut leaves) = (to_v1beta2(written), Vec::new());
    collect_leaves(&converted["spec"], "/spec".to_owned(), &mut leaves);

    let (mut renames, mut old_fields) = (BTreeSet::new(), BTreeSet::new());
    for new in leaves {
        let old = v1beta1_pointer(converted["kind"].as_str().unwrap_or_default(), &new);
        let holds_it = |it: &&Violation| {
            it.kind == ViolationKind::UnknownField
                && (old.clone() + "/").starts_with(&(it.pointer.clone() + "/"))
        };
        if let Some(unknown) = violations.iter().find(holds_it).filter(|_| old != new) {
            old_fields.insert(unknown.pointer.clone());
            renames.insert(rename(&old, &new));
        }
    }
    let parent = |pointer: &str| {
        pointer
            .rsplit_once('/')
            .map_or("", |(parent, _)| parent)
            .to_owned()
    };
    let Some(mut pointer) = old_fields.first().map(|first| parent(first)) else {
        return;
    };
    // In a manifest that is half converted, the same field can stand where v1beta1 had none.
    let is_renamed = |it: &&Violation| {
        let name = it.pointer.rsplit('/').next().unwrap_or_default();
        it.kind == ViolationKind::UnknownField
            && renames
                .iter()
                .any(|rename| rename.starts_with(&format!("{name} ")))
    };
    old_fields.extend(
        violations
            .iter()
            .filter(is_renamed)
            .map(|it| it.pointer.clone())
            .collect::<Vec<_>>(),
    );
    while old_fields
        .iter()
        .any(|field| !field.starts_with(&format!("{pointer}/")))
    {
        pointer = parent(&pointer);
    }

    let (count, parents) = (
        violations.len() - old_fields.len(),
        BTreeSet::from_iter(old_fields.iter().map(|it| parent(it))),
    );
    let is_replaced = |it: &Violation| {
        converted.pointer(&it.pointer).is_some() || parents.contains(&parent(&it.pointer))
    };
    violations.retain(|it| {
        !(old_fields.contains(&it.pointer) || it.kind == ViolationKind::Required && is_replaced(it))
    });
    let kind = if violations.len() == count {
        ViolationKind::UnknownField
    } else {
        ViolationKind::Required
    };
    let renames = Vec::from_iter(renames).join(", ");
    let message =
        format!("has fields of v1beta1, but the apiVersion is v1beta2, in which {renames}");
    violations.push(Violation {
        pointer,
        kind,
        message,
    });
}

/// Without the keys that both start or end with.
fn rename(old: &str, new: &str) -> String {
    let [mut old, mut new] = [old, new].map(|pointer| pointer.split('/').collect::<Vec<_>>());
    while old.len() > 1 && new.len() > 1 && old[0] == new[0] {
        (old, new) = (old[1..].to_vec(), new[1..].to_vec());
    }
    while old.len() > 1 && new.len() > 1 && old.last() == new.last() {
        old.pop().and(new.pop());
    }
    format!("{} became {}", old.join("."), new.join("."))
}

fn collect_leaves(value: &Value, pointer: String, into: &mut Vec<String>) {
    let mut descend = |key: &str, child| {
        let mut pointer = pointer.clone();
        push_key(&mut pointer, key);
        collect_leaves(child, pointer, into);
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| descend(key, field)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| descend(&index.to_string(), item)),
        _ => into.push(pointer),
    }
}
