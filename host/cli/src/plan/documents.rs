//! The documents that differ, in words. Fields are named and their values are not shown, as any may be a secret.

use std::collections::BTreeMap;

use capi_fleet::{Action, Entry, Fate};

use super::{Report, diffs::Differ};
use crate::print::Reporter;

/// Of one document. JSON has them all.
const FIELDS_SHOWN: usize = 12;

/// The documents that have one fate.
pub(super) struct DocumentList {
    pub(super) title: &'static str,
    pub(super) documents: Vec<Document>,
}

pub(super) struct Document {
    pub(super) line: String,
    pub(super) notes: Vec<String>,
    /// That of a class's staging annotations.
    pub(super) diff: Vec<String>,
}

impl Report {
    /// What the plan knows least about comes first.
    pub(super) fn document_lists(&self, reporter: &Reporter) -> Vec<DocumentList> {
        let mut differ = Differ::new(reporter);
        let mut by_fate: BTreeMap<Fate, Vec<Document>> = BTreeMap::new();
        for entry in &self.ledger.entries {
            let has_own_section = entry.key.is("Cluster") && entry.fate == Fate::Planned;
            if has_own_section {
                continue;
            }
            let staging = entry.edit.staging.as_ref();
            let document = Document {
                line: line(entry, &mut differ),
                notes: entry.edit.notes.clone(),
                diff: staging
                    .map(|staging| differ.lines(staging))
                    .unwrap_or_default(),
            };
            by_fate.entry(entry.fate).or_default().push(document);
        }

        let mut lists = Vec::new();
        for (fate, documents) in by_fate {
            let title = title(fate);
            lists.push(DocumentList { title, documents });
        }
        lists
    }
}

fn title(fate: Fate) -> &'static str {
    match fate {
        Fate::NotPlanned => "Changed and not planned",
        Fate::NotCompared => "Not compared",
        Fate::NotSelected => "Changed, for Clusters that are not selected or are being deleted",
        Fate::Unused => "Changed, and used by no Cluster here",
        Fate::NoEffect => "Changed, without altering any Cluster's objects",
        Fate::Planned => "Changed, and planned above",
    }
}

fn line(entry: &Entry, differ: &mut Differ<'_>) -> String {
    let key = &entry.key;
    let fields = &entry.edit.fields;
    if matches!(entry.edit.action, Action::Added | Action::Deleted) {
        return format!("{key} {}", entry.edit.action);
    }
    if fields.is_empty() {
        return key.to_string();
    }
    // A path holds the keys of maps, which can be any text.
    let shown: Vec<String> = fields
        .iter()
        .take(FIELDS_SHOWN)
        .map(|field| differ.text(field))
        .collect();
    let mut line = format!("{key} edited: {}", shown.join(", "));
    if fields.len() > FIELDS_SHOWN {
        line += &format!(" and {} more", fields.len() - FIELDS_SHOWN);
    }
    line
}
