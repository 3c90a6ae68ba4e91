//! The values in a text whose names, or whose siblings, say that they are secret.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    TextKind,
    entries::{Entry, entries},
    names,
    values::Text,
};

/// `lines` is `written` with each `\n` escape turned into a line break.
pub(super) fn find(written: &str, lines: &str, kind: TextKind) -> Vec<Range<usize>> {
    let text = Text {
        written,
        lines,
        kind,
    };
    let entries = entries(lines);
    let labels = Labels::of(&entries, &text);

    let mut found = Vec::new();
    let mut read_up_to = 0;
    for entry in &entries {
        if entry.separator < read_up_to {
            continue;
        }
        let label = labels.name_for(entry);
        let is_secret_anyway = labels.is_secret_by_place(entry, &entries)
            || kind == TextKind::BrokenManifest && entry.name == "value";
        if !is_secret_anyway && !names::may_hold_secret(label) {
            continue;
        }
        let Some(value) = text.value_of(entry) else {
            continue;
        };
        if is_secret_anyway || names::holds_secret(label, &lines[value.clone()]) {
            read_up_to = value.end;
            found.push(value);
        } else if entry.column.is_none() {
            // Only a value that takes its whole line may have further entries inside it.
            read_up_to = value.end;
        }
    }
    found
}

/// What the entries `name`, `key`, `path` and `kind` say of their maps.
#[derive(Default)]
struct Labels<'a> {
    names: HashMap<usize, &'a str>,
    secret_files: HashSet<usize>,
    secret_objects: HashSet<usize>,
}

impl<'a> Labels<'a> {
    fn of(entries: &[Entry<'_>], text: &Text<'a>) -> Self {
        let mut labels = Self::default();
        for entry in entries {
            let label = || text.label_of(entry);
            match entry.name {
                "name" | "key" | "Name" | "Key" if names::may_hold_secret(label()) => {
                    labels.names.insert(entry.map, label());
                }
                "path" if names::is_secret_file(label()) => {
                    labels.secret_files.insert(entry.map);
                }
                "kind" if label() == "Secret" => {
                    labels.secret_objects.insert(entry.map);
                }
                _ => {}
            }
        }
        labels
    }

    /// In a pair of name and value, the name is in the other entry.
    fn name_for(&self, entry: &Entry<'a>) -> &'a str {
        match self.names.get(&entry.map) {
            Some(name) if entry.name.eq_ignore_ascii_case("value") => name,
            _ => entry.name,
        }
    }

    fn is_secret_by_place(&self, entry: &Entry<'_>, entries: &[Entry<'_>]) -> bool {
        if entry.name == "content" && self.secret_files.contains(&entry.map) {
            return true;
        }
        let Some(parent) = entry.parent.map(|position| &entries[position]) else {
            return false;
        };
        // A map from users to their passwords.
        if parent.name.eq_ignore_ascii_case("passwords") {
            return true;
        }
        names::is_data_of_secret(parent.name) && self.secret_objects.contains(&parent.map)
    }
}
