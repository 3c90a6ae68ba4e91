//! A fleet's plan in words, for the formats to lay out.

use std::collections::BTreeMap;

use capi_fleet::{Ledger, Outcome, Outcomes, Repair, TrialCoverage};
use capi_topology::{
    Change, Controller, Diagnostics, Group, ObjectChange, Release, Resize, Rollout, Severity,
    some_of,
};

use super::{
    details::{Details, may_be_immutable},
    diffs::Differ,
};
use crate::print::{Reporter, count, endpoint, name};

pub(crate) struct Report {
    pub(crate) controller: Controller,
    pub(crate) release: Release,
    pub(crate) outcomes: Outcomes,
    /// For each outcome, the details that only JSON prints. This is empty for the other formats.
    pub(crate) details: Vec<Details>,
    pub(crate) ledger: Ledger,
    pub(crate) trials: Vec<TrialCoverage>,
    pub(crate) gates: Vec<TrippedGate>,
    /// The reasons why the plan is incomplete, if it is.
    pub(crate) omissions: Vec<String>,
    /// How many warnings are not shown, because the old side has them too.
    pub(crate) old_warnings: usize,
    /// Sentences about the change as a whole.
    pub(crate) notes: Vec<String>,
    /// How many documents the new side lacks, and leaves as they are because it does not prune.
    pub(crate) only_on_old_side: usize,
    pub(crate) stages: Vec<capi_rollout::Outlook>,
}

/// A flag that makes the plan exit with 3.
pub(crate) struct TrippedGate {
    pub(crate) flag: &'static str,
    /// A sentence that names the flag and what met it.
    pub(crate) sentence: String,
}

/// Clusters that undergo the same change. The notes and diffs are those of the first.
pub(super) struct Section {
    pub(super) clusters: Vec<String>,
    pub(super) notes: Vec<Note>,
    pub(super) objects: Vec<ObjectDiff>,
}

/// One line about what happens to a Cluster.
pub(super) struct Note {
    pub(super) text: String,
    /// Whether the line is highlighted, because a reviewer must not miss it.
    pub(super) needs_care: bool,
}

pub(super) struct ObjectDiff {
    pub(super) heading: String,
    pub(super) lines: Vec<String>,
}

impl Note {
    fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            needs_care: false,
        }
    }

    fn highlighted(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            needs_care: true,
        }
    }
}

impl Report {
    /// The Clusters that could not be planned, grouped by why.
    pub(super) fn failures(&self, reporter: &Reporter) -> BTreeMap<Vec<String>, Vec<String>> {
        let mut failures = BTreeMap::<_, Vec<_>>::new();
        for (key, diagnostics) in self.outcomes.failed() {
            let messages = errors(diagnostics).map(|error| reporter.masked(error));
            failures
                .entry(messages.collect())
                .or_default()
                .push(name(key));
        }
        failures
    }

    /// What follows the headline, its premise and the gates.
    pub(super) fn remarks(&self, reporter: &Reporter) -> Vec<String> {
        let mut remarks = self.notes.clone();
        for coverage in &self.trials {
            remarks.push(reporter.masked(&trial_sentence(coverage)));
        }
        remarks.extend(self.stages.iter().flat_map(super::stages::sentences));
        if self.old_warnings > 0 {
            remarks.push(format!(
                "Not shown: {} that the old side has too; `host check` lists all.",
                count(self.old_warnings, "warning")
            ));
        }
        remarks
    }

    pub(super) fn is_complete(&self) -> bool {
        self.outcomes.failed().next().is_none()
            && self.omissions.is_empty()
            && self.outcomes.count(|outcome| outcome.repair.is_some()) == 0
            && self
                .trials
                .iter()
                .all(|coverage| coverage.left_out.is_empty())
    }

    pub(super) fn premise(&self) -> String {
        match self.controller {
            Controller::Stock => format!("As stock Cluster API {} would do it.", self.release),
            Controller::Host => format!(
                "As host controller would do it, with --cluster-api {}.",
                self.release
            ),
        }
    }

    pub(super) fn sections(&self, reporter: &Reporter) -> impl Iterator<Item = Section> {
        self.outcomes.groups().into_iter().map(|group| {
            let outcome = group[0].1;
            let changes = &outcome.forecast.changes;
            let diffs = Differ::new(reporter).of_changes(changes);
            let mut objects = Vec::new();
            for (change, lines) in changes.iter().zip(diffs) {
                objects.push(ObjectDiff {
                    heading: heading(change),
                    lines,
                });
            }
            // The Cluster's own fields come last in a forecast, but explain the rest.
            if changes
                .last()
                .is_some_and(|change| change.slot.group == Group::Cluster)
            {
                objects.rotate_right(1);
            }
            Section {
                clusters: group.iter().map(|(key, _)| name(key)).collect(),
                notes: notes(outcome),
                objects,
            }
        })
    }
}

fn trial_sentence(coverage: &TrialCoverage) -> String {
    /// JSON has them all.
    const REASONS_SHOWN: usize = 3;
    let mut sentence = coverage.class.to_string();
    if let Some(target) = &coverage.rebased_to {
        sentence += &format!(", moved to {}", name(target));
    }
    let compared = count(coverage.compared, "trial Cluster");
    sentence += &format!(
        ": {compared} compared, {} left out.",
        coverage.total_left_out()
    );
    let reasons = coverage.reasons();
    for reason in reasons.iter().take(REASONS_SHOWN) {
        sentence += &format!(" {reason}.");
    }
    if reasons.len() > REASONS_SHOWN {
        sentence += &format!(
            " JSON has {} more.",
            count(reasons.len() - REASONS_SHOWN, "reason")
        );
    }
    if !coverage.unsampled.is_empty() {
        sentence += &format!(" None sets {}.", some_of(&coverage.unsampled));
    }
    sentence
}

pub(super) fn errors(diagnostics: &Diagnostics) -> impl Iterator<Item = &str> {
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .map(|error| error.message.as_str())
}

fn notes(outcome: &Outcome) -> Vec<Note> {
    let forecast = &outcome.forecast;
    if outcome.deletes_uncounted_machines() {
        let note = "THE CLUSTER IS DELETED, and all its machines with it";
        return vec![Note::highlighted(note.to_owned())];
    }
    if outcome.is_deleted {
        let machines = count(forecast.machines.total, "machine");
        return vec![Note::highlighted(format!(
            "THE CLUSTER IS DELETED, and {machines} with it"
        ))];
    }

    let mut notes = Vec::new();
    if outcome.is_paused {
        notes.push(Note::highlighted(
            "paused: nothing happens until it is unpaused",
        ));
    }
    if let Some((from, to)) = &outcome.upgrade {
        notes.push(Note::plain(format!("upgrade from {from} to {to}")));
    }
    notes.extend(machine_notes(outcome));
    if outcome.repair == Some(Repair::StrayVariables) {
        let note = "the old side does not render; edits that were merged with its mistake take effect too, and are not shown";
        notes.push(Note::highlighted(note));
    } else if !outcome.rolls() && forecast.blocked.is_empty() {
        notes.push(Note::plain("no rollout"));
    }
    for (group, wait) in &forecast.blocked {
        notes.push(Note::highlighted(format!(
            "{group} waits, and so do its other changes: {wait}"
        )));
    }
    if forecast.changes.iter().any(may_be_immutable) {
        let note = "the infrastructure cluster changes; providers often make its fields immutable, and may refuse";
        notes.push(Note::highlighted(note));
    }
    let endpoint = endpoint(forecast.endpoint.as_ref());
    notes.push(Note::plain(format!("endpoint: {endpoint}")));
    notes
}

fn machine_notes(outcome: &Outcome) -> Vec<Note> {
    let machines = &outcome.forecast.machines;
    let mut notes = Vec::new();
    for removal in &machines.removals {
        notes.push(Note::highlighted(removal_note(removal)));
    }
    let has_steps = machines.rollouts.iter().any(|rollout| rollout.wave > 1);
    for rollout in &machines.rollouts {
        notes.push(Note::highlighted(rollout_note(rollout, has_steps)));
    }
    for outdated in &machines.outdated {
        let reasons = outdated.reasons.join(", ");
        notes.push(Note::highlighted(format!(
            "{} keeps {} outdated ({reasons}) until {}",
            outdated.group, outdated.machines, outdated.until
        )));
    }
    for addition in &machines.additions {
        notes.push(Note::plain(format!(
            "{} gains {}",
            addition.group, addition.machines
        )));
    }
    notes
}

fn removal_note(removal: &Resize) -> String {
    let group = &removal.group;
    let machines = removal.machines;
    if *group == Group::ControlPlane {
        format!("CONTROL PLANE SHRINKS: the control plane loses {machines}, and their etcd members")
    } else if removal.is_whole {
        format!("{group} is deleted, and {machines} with it, all at once")
    } else {
        format!("{group} loses {machines}")
    }
}

fn rollout_note(rollout: &Rollout, has_steps: bool) -> String {
    let mut note = String::new();
    if has_steps && rollout.not_before.is_none() {
        note += &format!("step {}: ", rollout.wave);
    }
    note += &rollout.group.to_string();
    match rollout.doubt {
        Some(doubt) if !rollout.is_certain() => note += &format!(" may roll, {doubt}"),
        _ => note += " rolls",
    }
    if let Some(time) = rollout.not_before {
        note += &format!(" at {time}");
    }
    note += &format!(": {} ({})", rollout.machines, rollout.reasons.join(", "));
    if rollout.times > 1 {
        note += &format!(", started {} times", rollout.times);
    }
    if rollout.spare > 0 {
        note += &format!(", with up to {}", count(rollout.spare, "spare machine"));
    }
    note
}

fn heading(change: &ObjectChange) -> String {
    if change.slot.group == Group::Cluster {
        return "the Cluster's own fields".to_owned();
    }
    let what = match change.change {
        Change::Create => "created",
        Change::Update => "updated in place",
        Change::Rotate => "rotated to a new name",
        Change::Delete => "deleted",
    };
    let patches = if change.patches.is_empty() {
        String::new()
    } else {
        format!(", by patch {}", change.patches.join(", "))
    };
    format!(
        "{}: {}/{} {what}{patches}",
        change.slot, change.key.kind, change.key.name
    )
}
