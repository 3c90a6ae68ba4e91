//! Edits that Cluster API accepts in silence but that are seldom what their author meant.

use std::collections::HashSet;

use capi_budget::{Budget, Exceeded};
use serde_json::Value;

use super::{
    Author, Origin,
    item::Item,
    operation::{Edit, Effect},
};
use crate::{
    Code, Diagnostic,
    diagnostic::some_of,
    json::{self, excerpt, field_path, is_hollow, text},
    keys,
    view::Object,
};

/// The memory that we charge for the description of one dropped list entry.
const DESCRIPTION_BYTES: usize = 256;

/// A map key or list entry that an edit dropped.
struct Dropped {
    pointer: String,
    /// Such as "the key x".
    description: String,
}

/// An inline `replace` needs something to replace, so under `is_inline_replace` the template's own value is taken to
/// be a sample that is meant to go.
pub(super) fn about_last_edit(
    item: &Item<'_>,
    author: &Author,
    is_inline_replace: bool,
) -> Option<Diagnostic> {
    let edit = &item.trace.edits.last()?.edit;
    match edit.effect {
        Effect::Insert => list_inside_list(&item.template, &edit.pointer),
        Effect::Set => dropped_values(item, edit, author, is_inline_replace),
        Effect::RemoveField | Effect::RemoveEntry => None,
    }
}

/// Warns if the item's last edit overwrote a map or list with one that lacks some of its content.
fn dropped_values(
    item: &Item<'_>,
    edit: &Edit,
    author: &Author,
    is_inline_replace: bool,
) -> Option<Diagnostic> {
    let previous = edit.previous.as_ref()?;
    if !previous.is_array() && !previous.is_object() {
        return None;
    }
    let value = item.template.pointer(&edit.pointer)?;
    // Replacing a list entry by one with the same path or name is a deliberate update of it.
    let is_update =
        is_list_entry(&item.template, &edit.pointer) && identity(previous) == identity(value);
    let mut dropped = Vec::new();
    if !is_update {
        find_dropped(previous, value, &edit.pointer, &item.budget, &mut dropped).ok()?;
    }
    item.pay_to_trace(dropped.len()).ok()?;

    let mut losses = Vec::new();
    for Dropped {
        pointer,
        description,
    } in dropped
    {
        if let Some(origin) = describe_origin(item, &pointer, author, is_inline_replace) {
            losses.push(format!("{description} from {origin}"));
        }
    }
    if losses.is_empty() {
        return None;
    }
    let place = if edit.pointer.is_empty() {
        "the whole template"
    } else {
        &edit.pointer
    };
    let message = format!("setting {place} drops {}", some_of(&losses));
    let help = "to keep them, add each entry or key by a path of its own";
    let warning = Code::DroppedValues.warning(message).help(help.to_owned());
    Some(warning.with_subject(place))
}

/// Who had set the value that the item's last edit dropped at `pointer`. `None` if dropping it does no harm.
fn describe_origin(
    item: &Item<'_>,
    pointer: &str,
    author: &Author,
    is_inline_replace: bool,
) -> Option<String> {
    if !pointer.starts_with("/spec/") && !pointer.starts_with("/metadata/") {
        return None;
    }
    let earlier_edits = item.trace.edits.len() - 1;
    let description = match item.trace.origin_before(earlier_edits, pointer.to_owned()) {
        Origin::Template(_) if is_inline_replace => return None,
        Origin::Template(_) => "the template".to_owned(),
        Origin::Patch(earlier, _) if earlier.patch == author.patch => {
            "an earlier operation".to_owned()
        }
        Origin::Patch(earlier, _) => earlier.to_string(),
        Origin::Default if item.gets_default_at(pointer) => return None,
        Origin::Default => "the provider's defaults".to_owned(),
        Origin::Topology => "the Cluster or its class".to_owned(),
    };
    Some(description)
}

fn is_list_entry(template: &Value, pointer: &str) -> bool {
    match pointer.rsplit_once('/') {
        Some((parent, _)) => template.pointer(parent).is_some_and(Value::is_array),
        None => false,
    }
}

/// Cluster API reads a patched template as an object, and takes nothing from it but its spec and metadata.
pub(super) fn about_root(before: &Value, after: &Value) -> Option<Diagnostic> {
    if Object(after).api_version().is_empty() || Object(after).kind().is_empty() {
        let found = excerpt(after);
        let message = format!("it leaves no object with an apiVersion and a kind, but {found}");
        return Some(Code::PatchFailed.error(message));
    }
    let ignored = if after["kind"] != before["kind"] {
        format!("the kind {}", after["kind"])
    } else if after.get("spec").is_none() && before.get("spec").is_some() {
        "no spec".to_owned()
    } else {
        return None;
    };
    Some(Code::IgnoredEdit.warning(format!(
        "it leaves a template with {ignored}, which Cluster API passes over"
    )))
}

fn list_inside_list(template: &Value, pointer: &str) -> Option<Diagnostic> {
    let (list, _) = pointer.rsplit_once('/')?;
    let entries = template.pointer(list)?.as_array()?;
    if !template.pointer(pointer)?.is_array() || entries.len() == 1 {
        return None;
    }
    let lists = entries.iter().filter(|entry| entry.is_array()).count();
    if lists > 1 {
        return None;
    }
    let message =
        format!("a whole list becomes one entry of {list}, whose other entries are not lists");
    let help = "an inline patch appends one entry for each operation";
    Some(Code::ListInList.warning(message).help(help.to_owned()))
}

/// Collects each list entry and map key that `old`, the value at `pointer`, has and `new` lacks.
fn find_dropped(
    old: &Value,
    new: &Value,
    pointer: &str,
    budget: &Budget,
    dropped: &mut Vec<Dropped>,
) -> Result<(), Exceeded> {
    if let Value::Array(old) = old {
        return find_dropped_entries(old, json::items(new), pointer, budget, dropped);
    }
    for (key, field) in json::fields(old) {
        if !has_content(field) || is_placeholder(key) || is_restored_by_topology(key) {
            continue;
        }
        budget.keep(pointer.len() + key.len())?;
        let pointer = json::child(pointer, key);
        if let Some(kept) = new.get(key) {
            find_dropped(field, kept, &pointer, budget, dropped)?;
        } else if ["metadata", "labels", "annotations"].contains(&key.as_str()) {
            // These maps are only containers, so it is more useful to name what was in them.
            find_dropped(field, &Value::Null, &pointer, budget, dropped)?;
        } else {
            let description = format!("the key {}", field_path(&json::child("", key)));
            dropped.push(Dropped {
                pointer,
                description,
            });
        }
    }
    Ok(())
}

fn find_dropped_entries(
    old: &[Value],
    new: &[Value],
    pointer: &str,
    budget: &Budget,
    dropped: &mut Vec<Dropped>,
) -> Result<(), Exceeded> {
    let kept: HashSet<&Value> = new.iter().map(identity).collect();
    for (index, entry) in old.iter().enumerate() {
        if !has_content(entry) || entry == "" || kept.contains(identity(entry)) {
            continue;
        }
        budget.keep(pointer.len() + DESCRIPTION_BYTES)?;
        dropped.push(Dropped {
            pointer: format!("{pointer}/{index}"),
            description: format!("the entry {}", excerpt(identity(entry))),
        });
    }
    Ok(())
}

fn has_content(value: &Value) -> bool {
    !is_hollow(value) && !is_placeholder(text(identity(value)))
}

/// The topology writes these labels and annotations again after the patches.
fn is_restored_by_topology(key: &str) -> bool {
    keys::OWNERSHIP_LABELS.contains(&key) || keys::CLONED_FROM_ANNOTATIONS.contains(&key)
}

/// Templates hold such words, as in `REPLACE_ME`, where a schema demands something until a patch has run.
fn is_placeholder(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
    letters.starts_with("replaceme") || letters.starts_with("placeholder")
}

/// What tells a list entry from the others: a file's path, a name, or else its whole value.
fn identity(entry: &Value) -> &Value {
    entry.get("path").or(entry.get("name")).unwrap_or(entry)
}
