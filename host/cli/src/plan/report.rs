//! A fleet's plan in words, for the formats to lay out.

use std::collections::BTreeMap;

use capi_fleet::{Ledger, Outcome, Outcomes, Repair, TrialCoverage};
use capi_topology::{
    Change, Controller, Diagnostics, Group, ObjectChange, Outdated, Release, Resize, Rollout,
    Severity, some_of,
};

use super::{details::Details, diffs::Differ};
use crate::print::{Reporter, count, name};

pub(crate) struct Report {
    pub(crate) controller: Controller,
    pub(crate) release: Release,
    pub(crate) outcomes: Outcomes,
    /// For each of the outcomes, what only JSON tells. Empty for the other formats.
    pub(crate) details: Vec<Details>,
    pub(crate) ledger: Ledger,
    pub(crate) trials: Vec<TrialCoverage>,
    pub(crate) gates: Vec<TrippedGate>,
    /// Why the plan is not the whole truth, if it is not.
    pub(crate) omissions: Vec<String>,
    /// How many the old side has too.
    pub(crate) old_warnings: usize,
    /// Sentences about the change as a whole.
    pub(crate) notes: Vec<String>,
    pub(crate) stages: Vec<capi_rollout::Outlook>,
}

/// A flag that makes the plan exit with 3.
pub(crate) struct TrippedGate {
    pub(crate) flag: &'static str,
    /// It names the flag, and what met it.
    pub(crate) sentence: String,
}

/// Clusters that undergo the same change, told for the first of them.
pub(super) struct Section {
    pub(super) clusters: Vec<String>,
    /// Each with whether it is a cause for care.
    pub(super) notes: Vec<(String, bool)>,
    /// Each object's heading and diff.
    pub(super) objects: Vec<(String, Vec<String>)>,
}

impl Report {
    /// The Clusters that could not be planned, grouped by why.
    pub(super) fn failures(&self, reporter: &Reporter) -> BTreeMap<Vec<String>, Vec<String>> {
        let mut failures = BTreeMap::<_, Vec<_>>::new();
        for (key, diagnostics) in self.outcomes.failed() {
            failures
                .entry(
                    errors(diagnostics)
                        .map(|error| reporter.masked(error))
                        .collect(),
                )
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
            let mut objects: Vec<_> = changes.iter().map(heading).zip(diffs).collect();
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

pub(super) fn may_be_immutable(change: &ObjectChange) -> bool {
    change.slot.group == Group::Infrastructure
        && change.change == Change::Update
        && change.difference.changes_spec()
}

fn notes(outcome: &Outcome) -> Vec<(String, bool)> {
    let forecast = &outcome.forecast;
    if outcome.is_deleted {
        return vec![(
            format!(
                "THE CLUSTER IS DELETED, and {} with it",
                count(forecast.machines.total, "machine")
            ),
            true,
        )];
    }
    let mut notes = Vec::new();
    notes.extend(outcome.is_paused.then(|| {
        (
            "paused: nothing happens until it is unpaused".to_owned(),
            true,
        )
    }));
    notes.extend(
        outcome
            .upgrade
            .iter()
            .map(|(from, to)| (format!("upgrade from {from} to {to}"), false)),
    );
    let machines = &forecast.machines;
    notes.extend(
        machines
            .removals
            .iter()
            .map(|removal| (removal_note(removal), true)),
    );
    let is_staged = machines.rollouts.iter().any(|rollout| rollout.wave > 1);
    notes.extend(
        machines
            .rollouts
            .iter()
            .map(|rollout| (rollout_note(rollout, is_staged), true)),
    );
    notes.extend(machines.outdated.iter().map(
        |Outdated {
             group,
             machines,
             reasons,
             until,
         }| {
            (
                format!(
                    "{group} keeps {machines} outdated ({}) until {until}",
                    reasons.join(", ")
                ),
                true,
            )
        },
    ));
    notes.extend(
        machines
            .additions
            .iter()
            .map(|added| (format!("{} gains {}", added.group, added.machines), false)),
    );
    if outcome.repair == Some(Repair::StrayVariables) {
        let note = "the old side does not render; edits that were merged with its mistake take effect too, and are not shown";
        notes.push((note.to_owned(), true));
    } else if !outcome.rolls() && forecast.blocked.is_empty() {
        notes.push(("no rollout".to_owned(), false));
    }
    notes.extend(forecast.blocked.iter().map(|(group, wait)| {
        (
            format!("{group} waits, and so do its other changes: {wait}"),
            true,
        )
    }));
    if forecast.changes.iter().any(may_be_immutable) {
        notes.push((
            "the infrastructure cluster changes; providers often make its fields immutable, and may refuse".to_owned(),
            true,
        ));
    }
    notes.push((
        format!(
            "endpoint: {}",
            crate::print::endpoint(forecast.endpoint.as_ref())
        ),
        false,
    ));
    notes
}

fn removal_note(
    Resize {
        group,
        machines,
        is_whole,
    }: &Resize,
) -> String {
    match (group, is_whole) {
        (Group::ControlPlane, _) => {
            format!(
                "CONTROL PLANE SHRINKS: the control plane loses {machines}, and their etcd members"
            )
        }
        (_, true) => format!("{group} is deleted, and {machines} with it, all at once"),
        (_, false) => format!("{group} loses {machines}"),
    }
}

fn rollout_note(rollout: &Rollout, is_staged: bool) -> String {
    let Rollout {
        group,
        machines,
        doubt,
        reasons,
        times,
        spare,
        wave,
        not_before,
        ..
    } = rollout;
    let mut note = if is_staged && not_before.is_none() {
        format!("step {wave}: {group}")
    } else {
        group.to_string()
    };
    note += &match doubt.filter(|_| !rollout.is_certain()) {
        Some(doubt) => format!(" may roll, {doubt}"),
        None => " rolls".to_owned(),
    };
    note.extend(not_before.map(|time| format!(" at {time}")));
    note += &format!(": {machines} ({})", reasons.join(", "));
    note.extend((*times > 1).then(|| format!(", started {times} times")));
    note.extend((*spare > 0).then(|| format!(", with up to {}", count(spare, "spare machine"))));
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
