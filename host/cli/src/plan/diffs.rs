//! Diffs that can be posted: whatever they show of a document has been through a mask.

use capi_fleet::{Mask, TextKind};
use capi_topology::{Change, Difference, Group, ObjectChange, json};
use serde_json::Value;

use crate::print::{Reporter, diff};

/// A shorter value would be found in some secret by chance.
const SHORTEST_TRACED: usize = 4;

/// Numbers the secrets of one section of a plan.
pub(super) struct Differ<'a> {
    /// `None` under `--show-sensitive`.
    mask: Option<Mask<'a>>,
}

impl<'a> Differ<'a> {
    pub(super) fn new(reporter: &'a Reporter) -> Self {
        Self {
            mask: reporter.mask(),
        }
    }

    pub(super) fn text(&mut self, text: &str) -> String {
        match &mut self.mask {
            Some(mask) => mask.text(text, TextKind::Message),
            None => text.to_owned(),
        }
    }

    pub(super) fn lines(&mut self, difference: &Difference) -> Vec<String> {
        let [before, after] = self.masked(difference);
        diff::lines(&before, &after)
    }

    /// A diff for each of one Cluster's changes, of which that of its own fields is the last.
    pub(super) fn of_changes(&mut self, changes: &[ObjectChange]) -> Vec<Vec<String>> {
        let mut diffs = Vec::new();
        let mut hidden = HiddenTexts::default();
        for change in changes {
            if change.change == Change::Delete {
                diffs.push(Vec::new());
                continue;
            }
            let [mut before, mut after] = self.masked(&change.difference);
            if change.slot.group == Group::Cluster {
                hidden.hide_in_variables(&mut before, "(sensitive, old)");
                hidden.hide_in_variables(&mut after, "(sensitive, new)");
            } else {
                hidden.learn(&change.difference.before, &before);
                hidden.learn(&change.difference.after, &after);
            }
            diffs.push(diff::lines(&before, &after));
        }
        diffs
    }

    fn masked(&mut self, difference: &Difference) -> [Value; 2] {
        let sides = [&difference.before, &difference.after];
        match &mut self.mask {
            Some(mask) => sides.map(|side| mask.value(side)),
            None => sides.map(Value::clone),
        }
    }
}

/// The texts of a Cluster's objects that a mask has changed, each before and after.
///
/// A variable with a harmless name is a secret all the same if a patch writes it where a mask finds one.
#[derive(Default)]
struct HiddenTexts(Vec<(String, String)>);

impl HiddenTexts {
    fn learn(&mut self, original: &Value, masked: &Value) {
        if original == masked {
            return;
        }
        for (pointer, leaf) in json::leaves(original, "") {
            let shown = masked.pointer(&pointer).unwrap_or_default();
            if let Some(text) = leaf.as_str()
                && shown != leaf
            {
                self.0.push((text.to_owned(), json::text(shown).to_owned()));
            }
        }
    }

    fn hide_in_variables(&self, cluster: &mut Value, stand_in: &str) {
        let mut pointers = Vec::new();
        for (pointer, leaf) in json::leaves(cluster, "") {
            if pointer.contains("/variables/") && self.hides(json::text(leaf)) {
                pointers.push(pointer);
            }
        }
        for pointer in pointers {
            if let Some(leaf) = cluster.pointer_mut(&pointer) {
                *leaf = stand_in.into();
            }
        }
    }

    fn hides(&self, value: &str) -> bool {
        let is_long = value.len() >= SHORTEST_TRACED;
        self.0.iter().any(|(original, shown)| {
            let is_there = original == value || is_long && original.contains(value);
            is_there && !shown.contains(value)
        })
    }
}
