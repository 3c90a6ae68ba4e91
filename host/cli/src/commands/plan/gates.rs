//! The conditions under which a plan exits with 3.

use capi_fleet::{Fate, MachineLimit, Outcome};
use capi_topology::Severity;

use crate::{
    plan::{Report, TrippedGate},
    print::{Reporter, count},
};

#[derive(clap::Args)]
pub(super) struct GateFlags {
    /// Exit with 3 if the plan finds that this will or may happen (repeatable)
    #[arg(long, value_enum, value_name = "CONDITION", value_delimiter = ',')]
    fail_on: Vec<Condition>,
    /// The machine limit: exit with 3 if more machines than this will or may be replaced or removed
    #[arg(long, value_name = "N|P%")]
    max_machines: Option<MachineLimit>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Condition {
    /// The change alters a Cluster, one of its objects, its rollout settings, or a document that is not planned
    Change,
    /// Machines are replaced, or are deleted with their deployment, pool or Cluster
    Rollout,
    /// Machines or Clusters are removed, which includes scaling down
    Delete,
    /// The change causes a new warning
    Warning,
}

impl GateFlags {
    pub(super) fn tripped(&self, report: &Report, reporter: &Reporter) -> Vec<TrippedGate> {
        let mut tripped = Vec::new();
        let summary = report.outcomes.summary();
        if self
            .max_machines
            .is_some_and(|limit| summary.exceeds(limit))
        {
            let lost = count(summary.machines_lost(), "machine");
            tripped.push(TrippedGate {
                flag: "--max-machines",
                sentence: format!("Replacing or removing {lost} is above --max-machines."),
            });
        } else if self.max_machines.is_some() && has_uncounted_machines(report) {
            tripped.push(TrippedGate {
                flag: "--max-machines",
                sentence: "The change may replace or remove machines that the plan cannot count for --max-machines.".to_owned(),
            });
        }

        let mut conditions = self.fail_on.clone();
        conditions.sort();
        conditions.dedup();
        for condition in conditions {
            let causes = condition.causes(report, reporter);
            if !causes.is_empty() {
                let flag = condition.flag();
                let sentence = format!("{flag} is met by {}.", causes.join(" and "));
                tripped.push(TrippedGate { flag, sentence });
            }
        }
        tripped
    }
}

/// A number that is not known must not pass for zero.
fn has_uncounted_machines(report: &Report) -> bool {
    let ledger = &report.ledger;
    ledger.may_roll() + ledger.may_remove() > 0
        || ledger.is_old_side_partial()
        || report.outcomes.count(Outcome::deletes_uncounted_machines) > 0
}

impl Condition {
    fn flag(self) -> &'static str {
        match self {
            Self::Change => "--fail-on change",
            Self::Rollout => "--fail-on rollout",
            Self::Delete => "--fail-on delete",
            Self::Warning => "--fail-on warning",
        }
    }

    /// Empty if the condition is not met.
    fn causes(self, report: &Report, reporter: &Reporter) -> Vec<String> {
        let outcomes = &report.outcomes;
        let ledger = &report.ledger;
        let repaired = report
            .trials
            .iter()
            .filter(|coverage| coverage.is_repaired)
            .count();
        let mut causes = Vec::new();
        let mut add = |number: usize, noun: &str, rest: &str| {
            if number > 0 {
                causes.push(format!("{} {rest}", count(number, noun)));
            }
        };
        match self {
            Self::Change => {
                add(repaired, "repair", "of a class that was not compared");
                add(outcomes.count(Outcome::changes), "Cluster", "with changes");
                add(ledger.staging_changes(), "edit", "to a class's staging");
                add(
                    ledger.count(Fate::NotPlanned),
                    "document",
                    "changed and not planned",
                );
            }
            Self::Rollout => {
                add(repaired, "repair", "of a class that was not compared");
                add(
                    outcomes.count(Outcome::rolls),
                    "Cluster",
                    "whose machines are or may be replaced or deleted",
                );
                add(
                    ledger.may_roll(),
                    "document",
                    "not planned, whose machines may be replaced or deleted",
                );
            }
            Self::Delete => {
                add(
                    outcomes.count(Outcome::deletes),
                    "Cluster",
                    "whose machines are or may be removed",
                );
                add(
                    ledger.may_remove(),
                    "document",
                    "not planned, whose machines may be removed",
                );
            }
            Self::Warning => {
                add(
                    reporter.all(Severity::Warning).count(),
                    "warning",
                    "that the change brings",
                );
            }
        }
        if ledger.is_old_side_partial() && self != Self::Warning {
            causes.push("an old side that cannot be read whole".to_owned());
        }
        causes
    }
}
