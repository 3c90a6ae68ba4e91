//! Fields of v1beta1 that are written under the apiVersion of v1beta2.

use std::collections::BTreeSet;

use capi_schema::{Violation, ViolationKind, push_key};
use serde_json::Value;

use crate::{V1BETA1, V1BETA2, to_v1beta2, v1beta1_pointer};

/// Replaces the violations that follow from such fields by one that says what each became.
pub(crate) fn explain(mut written: Value, violations: &mut Vec<Violation>) {
    let has_unknown_fields = violations.iter().any(is_unknown_field);
    if written["apiVersion"] != V1BETA2 || !has_unknown_fields {
        return;
    }
    // Converting the object as if it were v1beta1 shows which of its fields would move.
    written["apiVersion"] = V1BETA1.into();
    let converted = to_v1beta2(written);
    let old_fields = OldFields::find(&converted, violations);
    let Some(pointer) = old_fields.common_parent() else {
        return;
    };

    let other_violations = violations.len() - old_fields.pointers.len();
    let parents: BTreeSet<&str> = old_fields.pointers.iter().map(|it| parent(it)).collect();
    violations.retain(|violation| {
        if old_fields.pointers.contains(&violation.pointer) {
            return false;
        }
        if violation.kind != ViolationKind::Required {
            return true;
        }
        // A required field may be missing only because it was written under its old name.
        let is_explained = converted.pointer(&violation.pointer).is_some()
            || parents.contains(parent(&violation.pointer));
        !is_explained
    });
    // If a missing field was among those replaced, the new violation must be as serious as that one was.
    let kind = if violations.len() == other_violations {
        ViolationKind::UnknownField
    } else {
        ViolationKind::Required
    };
    let renames = Vec::from_iter(old_fields.renames).join(", ");
    let message =
        format!("has fields of v1beta1, but the apiVersion is v1beta2, in which {renames}");
    violations.push(Violation {
        pointer,
        kind,
        message,
    });
}

#[derive(Default)]
struct OldFields {
    /// The unknown fields that v1beta1 has.
    pointers: BTreeSet<String>,
    /// Phrases such as "class became classRef.name".
    renames: BTreeSet<String>,
}

impl OldFields {
    fn find(converted: &Value, violations: &[Violation]) -> Self {
        let kind = converted["kind"].as_str().unwrap_or_default();
        let unknown_fields: Vec<&String> = violations
            .iter()
            .filter(|it| is_unknown_field(it))
            .map(|it| &it.pointer)
            .collect();
        let mut leaves = Vec::new();
        collect_leaves(&converted["spec"], "/spec".to_owned(), &mut leaves);

        let mut found = Self::default();
        for new in leaves {
            let old = v1beta1_pointer(kind, &new);
            if old == new {
                continue;
            }
            let holder = unknown_fields
                .iter()
                .find(|field| old == ***field || is_below(&old, field));
            if let Some(&field) = holder {
                found.pointers.insert(field.clone());
                found.renames.insert(describe_rename(&old, &new));
            }
        }
        // In a manifest that is half converted, an old name can also stand where v1beta1 did not have it.
        for field in unknown_fields {
            let name = field.rsplit('/').next().unwrap_or_default();
            let first_word = format!("{name} ");
            if found.renames.iter().any(|it| it.starts_with(&first_word)) {
                found.pointers.insert(field.clone());
            }
        }
        found
    }

    /// The deepest object that holds all of the fields, or `None` if there are no fields.
    fn common_parent(&self) -> Option<String> {
        let mut common = parent(self.pointers.first()?);
        while !self.pointers.iter().all(|field| is_below(field, common)) {
            common = parent(common);
        }
        Some(common.to_owned())
    }
}

fn is_unknown_field(violation: &Violation) -> bool {
    violation.kind == ViolationKind::UnknownField
}

fn parent(pointer: &str) -> &str {
    pointer.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_below(pointer: &str, ancestor: &str) -> bool {
    pointer
        .strip_prefix(ancestor)
        .is_some_and(|rest| rest.starts_with('/'))
}

/// Says "OLD became NEW", without the keys that both pointers start or end with.
fn describe_rename(old: &str, new: &str) -> String {
    let mut old: Vec<&str> = old.split('/').collect();
    let mut new: Vec<&str> = new.split('/').collect();
    while old.len() > 1 && new.len() > 1 && old[0] == new[0] {
        old.remove(0);
        new.remove(0);
    }
    while old.len() > 1 && new.len() > 1 && old.last() == new.last() {
        old.pop();
        new.pop();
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
        Value::Object(fields) => {
            for (key, field) in fields {
                descend(key, field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                descend(&index.to_string(), item);
            }
        }
        _ => into.push(pointer),
    }
}
