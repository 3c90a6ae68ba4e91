//! A fleet's plan in words, for the formats to lay out.

use std::collections::BTreeMap;

use capi_fleet::{Ledger, Outcome, Outcomes, Subject, TrialCoverage};
use capi_topology::{Controller, Diagnostics, Key, Release, Severity, some_of};

use super::{details::Details, modules::ModuleChange};
use crate::print::{Reporter, count, name};

pub(crate) struct Report {
    pub(crate) controller: Controller,
    pub(crate) release: Release,
    /// One for each outcome.
    pub(crate) subjects: Vec<Subject>,
    pub(crate) outcomes: Outcomes,
    /// For each outcome, the details that only JSON prints. This is empty for the other formats.
    pub(crate) details: Vec<Details>,
    pub(crate) ledger: Ledger,
    pub(crate) modules: Vec<ModuleChange>,
    pub(crate) trials: Vec<TrialCoverage>,
    pub(crate) gates: Vec<TrippedGate>,
    /// Why the gates that tripped do not fail the plan, if they do not.
    pub(crate) acceptance: Option<String>,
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

/// Clusters that undergo the same change. Only the first still has the changes to its objects.
pub(super) type SameChange<'a> = Vec<(&'a Key, &'a Outcome)>;

/// A flag that makes the plan exit with 3.
pub(crate) struct TrippedGate {
    pub(crate) flag: &'static str,
    pub(crate) selector: Option<String>,
    /// A sentence that names the flag and what met it.
    pub(crate) sentence: String,
}

impl Report {
    pub(crate) fn clusters(
        &self,
    ) -> impl Iterator<Item = (&Subject, &Result<Outcome, Diagnostics>)> {
        let outcomes = self.outcomes.0.iter().map(|(_, outcome)| outcome);
        self.subjects.iter().zip(outcomes)
    }

    /// One for each gate that tripped, and one more if they are accepted.
    pub(crate) fn gate_sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for gate in &self.gates {
            sentences.push(gate.sentence.clone());
        }
        if let Some(reason) = &self.acceptance {
            let reason = reason.trim_end_matches('.');
            sentences.push(format!("The gates are accepted: {reason}."));
        }
        sentences
    }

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
