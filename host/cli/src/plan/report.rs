//! A fleet's plan in words, for the formats to lay out.

use std::collections::HashMap;

use capi_topology::{Change, Controller, Diagnostics, Group, Key, ObjectChange, Release, Rollout, Severity};
use serde::Serialize;

use super::Outcome;
use crate::print::{count, diff, name};

pub(crate) struct Report {
    pub(crate) controller: Controller,
    pub(crate) release: Release,
    pub(crate) clusters: Vec<(Key, Result<Outcome, Diagnostics>)>,
    /// Why the plan is not the whole truth, if it is not.
    pub(crate) omissions: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    clusters: usize,
    clusters_affected: usize,
    clusters_failed: usize,
    machines: u64,
    machines_replaced: u64,
    machines_possibly_replaced: u64,
    machines_removed: u64,
    complete: bool,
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
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = (&Key, &Outcome)> {
        self.clusters.iter().filter_map(|(key, outcome)| Some((key, outcome.as_ref().ok()?)))
    }

    /// Each Cluster that could not be planned, with why.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        self.clusters.iter().filter_map(|(key, outcome)| {
            let errors = outcome.as_ref().err()?.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
            Some((name(key), errors.map(|error| error.message.clone()).collect()))
        })
    }

    pub(super) fn summary(&self) -> Summary {
        let clusters_failed = self.failures().count();
        let complete = clusters_failed == 0 && self.omissions.is_empty();
        let mut summary = Summary { clusters: self.clusters.len(), clusters_failed, complete, ..Summary::default() };
        for (_, outcome) in self.outcomes() {
            summary.clusters_affected += usize::from(outcome.changes());
            summary.machines += outcome.forecast.machines;
            summary.machines_removed += outcome.forecast.machines_removed;
            for rollout in &outcome.forecast.rollouts {
                *if rollout.is_certain {
                    &mut summary.machines_replaced
                } else {
                    &mut summary.machines_possibly_replaced
                } += rollout.machines;
            }
        }
        summary
    }

    pub(super) fn headline(&self) -> String {
        let summary = self.summary();
        let (clusters, machines) = (count(summary.clusters, "Cluster"), count(summary.machines, "machine"));
        let mut headline = match (summary.clusters_affected, summary.clusters_failed) {
            (0, 0) => format!("No changes to {clusters} with {machines}"),
            (affected, _) => {
                format!("{affected} of {clusters} affected; {} of {machines} replaced", summary.machines_replaced)
            }
        };
        let extras = [
            (summary.machines_possibly_replaced, "more if the provider decides so"),
            (summary.machines_removed, "removed"),
        ];
        headline
            .extend(extras.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}")));
        if summary.clusters_failed > 0 {
            headline += &format!("; {} could not be planned", count(summary.clusters_failed, "Cluster"));
        }
        headline + if summary.complete { "." } else { ". This plan is incomplete." }
    }

    pub(super) fn premise(&self) -> String {
        match self.controller {
            Controller::Stock => format!("As stock Cluster API {} would do it.", self.release),
            Controller::Host => format!("As host controller would do it, with --cluster-api {}.", self.release),
        }
    }

    /// The Clusters with something to tell, grouped by their change.
    pub(super) fn groups(&self) -> Vec<Vec<(&Key, &Outcome)>> {
        let (mut groups, mut index): (Vec<Vec<_>>, HashMap<&str, usize>) = Default::default();
        for (key, outcome) in
            self.outcomes().filter(|(_, outcome)| outcome.changes() || !outcome.forecast.blocked.is_empty())
        {
            let position = *index.entry(&outcome.signature).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push((key, outcome));
        }
        groups
    }

    pub(super) fn sections(&self) -> impl Iterator<Item = Section> {
        self.groups().into_iter().map(|group| {
            let outcome = group[0].1;
            let diff = |change: &ObjectChange| match change.change {
                Change::Delete => Vec::new(),
                _ => diff::lines(&change.difference.before, &change.difference.after),
            };
            Section {
                clusters: group.iter().map(|(key, _)| name(key)).collect(),
                notes: notes(outcome),
                objects: outcome.forecast.changes.iter().map(|change| (heading(change), diff(change))).collect(),
            }
        })
    }
}

pub(super) fn may_be_immutable(change: &ObjectChange) -> bool {
    change.slot.group == Group::Infrastructure && change.change == Change::Update && change.difference.changes_spec()
}

fn notes(outcome: &Outcome) -> Vec<(String, bool)> {
    let forecast = &outcome.forecast;
    let mut notes = Vec::new();
    notes.extend(outcome.is_paused.then(|| ("paused: nothing happens until it is unpaused".to_owned(), true)));
    notes.extend(outcome.upgrade.iter().map(|(from, to)| (format!("upgrade from {from} to {to}"), false)));
    let is_staged = forecast.rollouts.iter().any(|rollout| rollout.wave > 1);
    notes.extend(forecast.rollouts.iter().map(|rollout| (rollout_note(rollout, is_staged), true)));
    if forecast.rollouts.is_empty() && forecast.blocked.is_empty() {
        notes.push(("no rollout".to_owned(), false));
    }
    notes.extend(
        forecast
            .blocked
            .iter()
            .map(|(group, wait)| (format!("{group} waits, and so do its other changes: {wait}"), true)),
    );
    if forecast.changes.iter().any(may_be_immutable) {
        notes.push((
            "the infrastructure cluster changes; providers often make its fields immutable, and may refuse".to_owned(),
            true,
        ));
    }
    notes.push((format!("endpoint: {}", crate::print::endpoint(forecast.endpoint.as_ref())), false));
    notes
}

fn rollout_note(rollout: &Rollout, is_staged: bool) -> String {
    let step = if is_staged { format!("step {}: ", rollout.wave) } else { String::new() };
    let verdict = if rollout.is_certain { "rolls" } else { "may roll, as its provider decides" };
    let times = if rollout.times > 1 { format!(", started {} times", rollout.times) } else { String::new() };
    format!(
        "{step}{} {verdict}: {} ({}){times}",
        rollout.group,
        count(rollout.machines, "machine"),
        rollout.reasons.join(", ")
    )
}

fn heading(change: &ObjectChange) -> String {
    let what = match change.change {
        Change::Create => "created",
        Change::Update => "updated in place",
        Change::Rotate => "rotated to a new name",
        Change::Delete => "deleted",
    };
    let patches =
        if change.patches.is_empty() { String::new() } else { format!(", by patch {}", change.patches.join(", ")) };
    format!("{}: {}/{} {what}{patches}", change.slot, change.key.kind, change.key.name)
}
