//! Edits that Cluster API accepts in silence but that are seldom what their author meant.

use serde_json::Value;

use super::{Author, Origin, Trace, operation::Effect};
use crate::{
    Code, Diagnostic,
    diagnostic::some_of,
    json::{self, excerpt, field_path, is_hollow, text},
};

pub(super) fn about_last_edit(template: &Value, trace: &Trace, author: &Author) -> Option<Diagnostic> {
    let ((_, edit), earlier) = trace.edits.split_last()?;
    match (edit.effect, &edit.previous) {
        (Effect::Insert, _) => list_inside_list(template, &edit.pointer),
        (Effect::Set, Some(previous @ (Value::Array(_) | Value::Object(_)))) => {
            let mut dropped = Vec::new();
            let is_entry = template.pointer(edit.pointer.rsplit_once('/')?.0)?.is_array();
            let value = template.pointer(&edit.pointer)?;
            if !(is_entry && is_same_entry(previous, value)) {
                find_dropped(previous, value, &edit.pointer, &mut dropped);
            }
            let lost =
                dropped.into_iter().filter_map(|(pointer, what)| match trace.origin_before(earlier.len(), pointer) {
                    Origin::Template(_) => Some(format!("{what} from the template")),
                    Origin::Patch(earlier, _) if earlier.patch != author.patch => {
                        Some(format!("{what} from {earlier}"))
                    }
                    _ => None,
                });
            let lost: Vec<String> = lost.collect();
            let warning = Code::DroppedValues.warning(format!("setting {} drops {}", edit.pointer, some_of(&lost)));
            (!lost.is_empty())
                .then(|| warning.help("to keep them, add each entry or key by a path of its own".to_owned()))
        }
        _ => None,
    }
}

fn list_inside_list(template: &Value, pointer: &str) -> Option<Diagnostic> {
    let (list, _) = pointer.rsplit_once('/')?;
    let entries = template.pointer(list)?.as_array()?;
    let is_odd_one_out = template.pointer(pointer)?.is_array()
        && entries.len() > 1
        && entries.iter().filter(|entry| entry.is_array()).count() == 1;
    let warning = Code::ListInList
        .warning(format!("a whole list becomes one entry of {list}, whose other entries are not lists"));
    is_odd_one_out.then(|| warning.help("an inline patch appends one entry for each operation".to_owned()))
}

/// Collects the pointer and a description of each list entry and map key that `new` lacks.
fn find_dropped(old: &Value, new: &Value, pointer: &str, dropped: &mut Vec<(String, String)>) {
    let has_content = |value: &Value| !is_hollow(value) && value != "" && !is_placeholder(text(identity(value)));
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, field) in old.iter().filter(|(key, field)| has_content(field) && !is_placeholder(key)) {
                let pointer = json::child(pointer, key);
                match new.get(key) {
                    Some(kept) => find_dropped(field, kept, &pointer, dropped),
                    None => dropped.push((pointer, format!("the key {}", field_path(&json::child("", key))))),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for (index, entry) in old.iter().enumerate() {
                if has_content(entry) && !new.iter().any(|kept| is_same_entry(entry, kept)) {
                    dropped.push((format!("{pointer}/{index}"), format!("the entry {}", excerpt(identity(entry)))));
                }
            }
        }
        _ => {}
    }
}

/// Templates hold such words, as in `REPLACE_ME`, where a schema demands something until a patch has run.
fn is_placeholder(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
    letters.starts_with("replaceme") || letters.starts_with("placeholder")
}

fn identity(entry: &Value) -> &Value {
    entry.get("path").or(entry.get("name")).unwrap_or(entry)
}

fn is_same_entry(a: &Value, b: &Value) -> bool {
    identity(a) == identity(b)
}
