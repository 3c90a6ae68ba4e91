//! What a plan says about the objects that only the old side has, and that stay.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Key, some_of};

use crate::plan::Report;

/// For a plan that does not prune.
pub(super) fn note_unpruned(left: &BTreeSet<Key>, report: &mut Report) {
    if left.is_empty() {
        return;
    }
    let names: Vec<String> = left.iter().map(Key::to_string).collect();
    report.only_on_old_side += names.len();
    report.notes.push(format!(
        "Only on the old side, and left as it is: {}. --prune deletes such objects.",
        some_of(&names)
    ));
}

/// For the objects that pruning spares, each with the reason.
pub(super) fn note_kept(kept: &BTreeMap<Key, String>, report: &mut Report) {
    let mut by_reason = BTreeMap::<&str, Vec<String>>::new();
    for (key, reason) in kept {
        by_reason.entry(reason).or_default().push(key.to_string());
    }
    report.only_on_old_side += kept.len();
    for (reason, names) in by_reason {
        let note = format!(
            "Only on the old side, and kept, as {reason}: {}.",
            some_of(&names)
        );
        report.notes.push(note);
    }
}
