//! Each different diff of a plan once, with all the objects that have it.

use std::collections::{BTreeSet, HashMap};

use capi_fleet::ChangeHash;
use capi_topology::{Change, Group, Key, ObjectChange};

use super::{diffs::Differ, report::SameChange};
use crate::print::Reporter;

pub(super) struct DistinctDiff<'a> {
    /// The change that `lines` show.
    pub(super) example: &'a ObjectChange,
    /// They are masked. A deletion has none.
    pub(super) lines: Vec<String>,
    pub(super) objects: usize,
    pub(super) groups: BTreeSet<&'a Group>,
    pub(super) clusters: BTreeSet<&'a Key>,
    patches: Vec<&'a str>,
}

/// A Cluster's own fields come first, as they explain the rest. Then come the templates, and then the objects that
/// refer to them.
pub(super) fn diffs<'a>(all: &[SameChange<'a>], reporter: &Reporter) -> Vec<DistinctDiff<'a>> {
    let mut diffs: Vec<DistinctDiff<'a>> = Vec::new();
    let mut by_hash = HashMap::<ChangeHash, usize>::new();
    // Changes that differ only in what a mask hides have different hashes, and read the same.
    let mut by_text = HashMap::new();
    for clusters in all {
        let (_, first) = clusters[0];
        let changes = &first.forecast.changes;
        let hashes = first.change_hashes();
        let all_lines = Differ::new(reporter).of_changes(changes);
        for ((change, hash), lines) in changes.iter().zip(hashes).zip(all_lines) {
            let position = *by_hash.entry(*hash).or_insert_with(|| {
                let text = (&change.key.kind, verb(change.change), lines.join("\n"));
                *by_text.entry(text).or_insert(diffs.len())
            });
            if position == diffs.len() {
                diffs.push(DistinctDiff::new(change, lines));
            }
            diffs[position].add(change, clusters);
        }
    }
    diffs.sort_by_key(|diff| {
        let example = diff.example;
        let is_own = example.slot.group == Group::Cluster;
        (!is_own, example.change != Change::Rotate)
    });
    diffs
}

impl<'a> DistinctDiff<'a> {
    fn new(example: &'a ObjectChange, lines: Vec<String>) -> Self {
        Self {
            example,
            lines,
            objects: 0,
            groups: BTreeSet::new(),
            clusters: BTreeSet::new(),
            patches: Vec::new(),
        }
    }

    fn add(&mut self, change: &'a ObjectChange, clusters: &SameChange<'a>) {
        self.objects += clusters.len();
        self.groups.insert(&change.slot.group);
        self.clusters.extend(clusters.iter().map(|(key, _)| *key));
        for patch in &change.patches {
            if !self.patches.contains(&patch.as_str()) {
                self.patches.push(patch);
            }
        }
    }

    /// Such as `, by patch proxy`, or nothing.
    pub(super) fn by_patches(&self) -> String {
        if self.patches.is_empty() {
            return String::new();
        }
        format!(", by patch {}", self.patches.join(", "))
    }
}

pub(super) fn verb(change: Change) -> &'static str {
    match change {
        Change::Create => "created",
        Change::Update => "updated in place",
        Change::Rotate => "rotated to a new name",
        Change::Delete => "deleted",
    }
}
