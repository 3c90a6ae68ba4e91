//! What became of each document that differs. A plan is all clear only if this is empty.
//!
//! Every [`Edit`] gets an entry. It is [`Fate::NotPlanned`] unless there is evidence of another fate, so a kind that
//! nobody thought of is reported, and never lost.

mod unplanned;
mod usage;

use std::collections::BTreeMap;

use capi_topology::{Code, Diagnostic, Key, ObjectSet, class_of, some_of};
use serde::Serialize;

use self::{unplanned::Risk, usage::Usage};
use crate::{Action, Comparison, Edit, Outcomes, Subject, TrialCoverage};

/// In the order in which a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// It differs, and the plan cannot tell what follows from that.
    NotPlanned,
    /// It is not known whether it differs.
    NotCompared,
    /// Only Clusters that were left out on purpose are or use it.
    NotSelected,
    /// It is a class, a part of one or a CRD, and no Cluster uses it.
    Unused,
    /// The Clusters that are or use it were planned, and none of their objects changes.
    NoEffect,
    /// A Cluster that is or uses it changes, or could not be planned.
    Planned,
}

pub struct Entry {
    pub key: Key,
    pub edit: Edit,
    pub fate: Fate,
    risk: Risk,
}

#[derive(Default)]
pub struct Ledger {
    /// In the order of their keys.
    pub entries: Vec<Entry>,
    /// About what was not compared.
    pub warnings: Vec<Diagnostic>,
    is_old_side_partial: bool,
}

impl Ledger {
    /// `outcomes` has one for each of `subjects`. `files` are those of the old and of the new side.
    pub fn close(
        comparison: &Comparison<'_>,
        files: [&ObjectSet; 2],
        subjects: &[Subject],
        outcomes: &Outcomes,
        trials: &[TrialCoverage],
    ) -> Self {
        let mut edits = comparison.edits.by_key.clone();
        note_stored_defaults(&mut edits, subjects, outcomes);
        let usage = Usage::of(comparison, files, subjects, outcomes);

        let differs = |key: &Key| {
            let edit = comparison.edits.by_key.get(key);
            edit.is_some_and(Edit::has_readable_difference)
        };

        let mut ledger = Self {
            is_old_side_partial: comparison.edits.is_old_side_partial,
            ..Self::default()
        };
        for (key, edit) in edits {
            let [old, new] = files.map(|side| side.find(&key).map(|object| &**object));
            let fate = usage.fate_of(&key, &edit, new.or(old));
            let risk = match fate {
                Fate::NotPlanned | Fate::NotCompared => Risk::of(&key, &edit, [old, new], differs),
                _ => Risk::default(),
            };
            ledger.entries.push(Entry {
                key,
                edit,
                fate,
                risk,
            });
        }
        ledger.warn_of_risks();
        ledger.warn_of_unused_classes(comparison, &usage, trials);
        if outcomes.0.is_empty() && comparison.dry_run.is_some() {
            let message = "no Cluster was compared, as none is in these files or uses them";
            ledger.warnings.push(Code::NotCompared.warning(message));
        }
        ledger
    }

    pub fn count(&self, fate: Fate) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.fate == fate)
            .count()
    }

    pub fn staging_changes(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.edit.staging.is_some())
            .count()
    }

    /// How many documents that were not planned may replace machines.
    pub fn may_roll(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.risk.may_roll)
            .count()
    }

    /// How many documents that were not planned may remove machines.
    pub fn may_remove(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.risk.may_remove)
            .count()
    }

    /// Some documents of the old side could not be read, so it is not known what the change deletes.
    pub fn is_old_side_partial(&self) -> bool {
        self.is_old_side_partial
    }

    /// The one test for "No changes": some Cluster was compared, none is affected, and no document differs.
    pub fn is_all_clear(&self, outcomes: &Outcomes) -> bool {
        let summary = outcomes.summary();
        summary.clusters > 0
            && summary.clusters_affected == 0
            && summary.clusters_failed == 0
            && self.entries.is_empty()
            && !self.is_old_side_partial
    }

    fn warn_of_risks(&mut self) {
        let risky = self
            .entries
            .iter()
            .filter(|entry| entry.risk.bears_on_clusters);
        let names: Vec<String> = risky.map(|entry| entry.key.to_string()).collect();
        if names.is_empty() {
            return;
        }
        let message = format!(
            "the change can affect Clusters in ways that the plan does not follow, through {}",
            some_of(&names)
        );
        let help = "only Clusters with spec.topology, their classes, templates and modules are planned; review the rest yourself";
        self.warnings
            .push(Code::NotPlanned.warning(message).help(help.to_owned()));
    }

    /// A class that changes without a Cluster to show it would otherwise pass every gate.
    fn warn_of_unused_classes(
        &mut self,
        comparison: &Comparison<'_>,
        usage: &Usage,
        trials: &[TrialCoverage],
    ) {
        let entries: BTreeMap<&Key, &Entry> = self
            .entries
            .iter()
            .map(|entry| (&entry.key, entry))
            .collect();
        for (class, inputs) in usage.unused_classes() {
            let action = entries.get(class).map(|entry| entry.edit.action);
            let is_edited = inputs.iter().any(|input| entries.contains_key(input));
            let warning = match action {
                Some(Action::Added) => {
                    // The flag is in the message, as a pull request's comment shows no help.
                    let message = format!(
                        "{class} is new, and was compared with nothing; if Clusters will move to it, plan that with --rebase OLD={}",
                        class.name
                    );
                    Code::NotCompared.warning(message)
                }
                Some(Action::Deleted) => continue,
                // Its trials have said why none was compared.
                _ if trials.iter().any(|coverage| coverage.class == *class) => continue,
                // A management cluster has all Clusters that there are.
                _ if !is_edited || comparison.dry_run.is_some() => continue,
                _ => {
                    let message = format!("{class} changes, and no Cluster of it was compared");
                    let help = "give its Clusters too, or have some made up with --trial-clusters";
                    Code::NotCompared.warning(message).help(help.to_owned())
                }
            };
            let is_allowed = comparison
                .new
                .class(class)
                .is_some_and(|class| class.allows(&warning));
            if !is_allowed {
                self.warnings.push(warning.at(class, ""));
            }
        }
    }
}

/// Whoever compares stored Clusters with their manifests will see these as drift.
fn note_stored_defaults(
    edits: &mut BTreeMap<Key, Edit>,
    subjects: &[Subject],
    outcomes: &Outcomes,
) {
    let mut counts: BTreeMap<(Key, &str), usize> = BTreeMap::new();
    for (subject, (_, outcome)) in subjects.iter().zip(&outcomes.0) {
        let Ok(outcome) = outcome else {
            continue;
        };
        for variable in &outcome.stored_defaults {
            *counts
                .entry((class_of(&subject.new), variable))
                .or_default() += 1;
        }
    }
    for ((class, variable), count) in counts {
        let noun = if count == 1 { "Cluster" } else { "Clusters" };
        let note =
            format!("the default of the variable {variable} is written into {count} stored {noun}");
        edits.entry(class).or_default().notes.push(note);
    }
}
