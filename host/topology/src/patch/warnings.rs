//! Edits that Cluster API accepts in silence but that are seldom what their author meant.

use std::collections::HashSet;

use capi_budget::{Budget, Exceeded};
use serde_json::Value;

use super::{Author, Origin, item::Item, operation::Effect};
use crate::{
    Code, Diagnostic,
    diagnostic::some_of,
    json::{self, excerpt, field_path, is_hollow, text},
    keys,
};

/// The topology writes these again after every patch.
const RESTORED: [&str; 6] = [
    keys::CLUSTER_NAME,
    keys::OWNED,
    keys::DEPLOYMENT_NAME,
    keys::POOL_NAME,
    keys::CLONED_FROM_NAME,
    keys::CLONED_FROM_GROUP_KIND,
];

const DESCRIPTION_BYTES: usize = 256;

/// With `replaces_sample`, the template's own value is there only to be replaced.
pub(super) fn about_last_edit(
    item: &Item<'_>,
    author: &Author,
    replaces_sample: bool,
) -> Option<Diagnostic> {
    let (template, ((_, edit), earlier)) = (&item.template, item.trace.edits.split_last()?);
    match (edit.effect, &edit.previous) {
        (Effect::Insert, _) => list_inside_list(template, &edit.pointer),
        (Effect::Set, Some(previous @ (Value::Array(_) | Value::Object(_)))) => {
            let mut dropped = Vec::new();
            let parent = edit
                .pointer
                .rsplit_once('/')
                .and_then(|(parent, _)| template.pointer(parent));
            let value = template.pointer(&edit.pointer)?;
            if !(parent.is_some_and(Value::is_array) && is_same_entry(previous, value)) {
                find_dropped(previous, value, &edit.pointer, &item.budget, &mut dropped).ok()?;
            }
            item.pay_to_trace(dropped.len()).ok()?;
            let describe = |(pointer, what): (String, String)| {
                let origin = match item.trace.origin_before(earlier.len(), pointer.clone()) {
                    _ if !pointer.starts_with("/spec/") && !pointer.starts_with("/metadata/") => {
                        return None;
                    }
                    Origin::Template(_) if replaces_sample => return None,
                    Origin::Template(_) => "the template".to_owned(),
                    Origin::Patch(earlier, _) if earlier.patch == author.patch => {
                        "an earlier operation".to_owned()
                    }
                    Origin::Patch(earlier, _) => earlier.to_string(),
                    Origin::Default if item.gets_default_at(&pointer) => return None,
                    Origin::Default => "the provider's defaults".to_owned(),
                    Origin::Topology => "the Cluster or its class".to_owned(),
                };
                Some(format!("{what} from {origin}"))
            };
            let lost: Vec<String> = dropped.into_iter().filter_map(describe).collect();
            let place = if edit.pointer.is_empty() {
                "the whole template"
            } else {
                &edit.pointer
            };
            let warning = Code::DroppedValues
                .warning(format!("setting {place} drops {}", some_of(&lost)))
                .on(place);
            (!lost.is_empty()).then(|| {
                warning.help("to keep them, add each entry or key by a path of its own".to_owned())
            })
        }
        _ => None,
    }
}

/// Cluster API reads a patched template as an object, and takes nothing from it but its spec and metadata.
pub(super) fn about_root(before: &Value, after: &Value) -> Option<Diagnostic> {
    if ["apiVersion", "kind"]
        .iter()
        .any(|field| text(&after[field]).is_empty())
    {
        return Some(Code::PatchFailed.error(format!(
            "it leaves no object with an apiVersion and a kind, but {}",
            excerpt(after)
        )));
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
    let is_odd_one_out = template.pointer(pointer)?.is_array()
        && entries.len() > 1
        && entries.iter().filter(|entry| entry.is_array()).count() == 1;
    let warning = Code::ListInList.warning(format!(
        "a whole list becomes one entry of {list}, whose other entries are not lists"
    ));
    is_odd_one_out
        .then(|| warning.help("an inline patch appends one entry for each operation".to_owned()))
}

/// Collects the pointer and a description of each list entry and map key that `new` lacks.
fn find_dropped(
    old: &Value,
    new: &Value,
    pointer: &str,
    budget: &Budget,
    dropped: &mut Vec<(String, String)>,
) -> Result<(), Exceeded> {
    let has_content = |value: &Value| !is_hollow(value) && !is_placeholder(text(identity(value)));
    match old {
        Value::Object(old) => {
            let counts = |key: &str| !is_placeholder(key) && !RESTORED.contains(&key);
            for (key, field) in old
                .iter()
                .filter(|(key, field)| has_content(field) && counts(key))
            {
                budget.keep(pointer.len() + key.len())?;
                let pointer = json::child(pointer, key);
                match new.get(key) {
                    Some(kept) => find_dropped(field, kept, &pointer, budget, dropped)?,
                    // Of a map that only holds others, it is those that are lost.
                    None if ["metadata", "labels", "annotations"].contains(&key.as_str()) => {
                        find_dropped(field, &Value::Null, &pointer, budget, dropped)?;
                    }
                    None => dropped.push((
                        pointer,
                        format!("the key {}", field_path(&json::child("", key))),
                    )),
                }
            }
        }
        Value::Array(old) => {
            let kept: HashSet<&Value> = json::items(new).iter().map(identity).collect();
            for (index, entry) in old
                .iter()
                .enumerate()
                .filter(|(_, entry)| has_content(entry) && *entry != "")
            {
                if !kept.contains(identity(entry)) {
                    budget.keep(pointer.len() + DESCRIPTION_BYTES)?;
                    dropped.push((
                        format!("{pointer}/{index}"),
                        format!("the entry {}", excerpt(identity(entry))),
                    ));
                }
            }
        }
        _ => {}
    }
    Ok(())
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
