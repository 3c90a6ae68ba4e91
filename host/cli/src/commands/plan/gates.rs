//! The conditions under which a plan exits with 3.

use std::{collections::HashSet, ffi::OsStr, str::FromStr};

use anyhow::ensure;
use capi_fleet::{Fate, MachineLimit, Outcome, Summary};
use capi_topology::{Key, Severity};
use clap::{
    ValueEnum,
    builder::{PossibleValue, TypedValueParser},
};
use serde_json::Value;

use crate::{
    flags::LabelSelector,
    plan::{Report, TrippedGate},
    print::{Reporter, count},
};

#[derive(clap::Args)]
pub(super) struct GateFlags {
    /// Exit with 3 if the plan finds that this will or may happen. A label selector limits that to some Clusters, as in env=prod:rollout (repeatable)
    #[arg(long, value_name = "[SELECTOR:]CONDITION", value_parser = ConditionsParser)]
    fail_on: Vec<Gate<Conditions>>,
    /// The machine limit: exit with 3 if more machines than this will or may be replaced or removed. A label selector limits that to some Clusters, as in env=prod:10% (repeatable)
    #[arg(long, value_name = "[SELECTOR:]N|P%")]
    max_machines: Vec<Gate<MachineLimit>>,
    /// Do not exit with 3 for the gates that trip. The plan still names them, and records this reason
    #[arg(long, value_name = "REASON", value_parser = reason)]
    pub(super) accept_gates: Option<String>,
}

/// A rule, and the Clusters for which it holds.
#[derive(Clone)]
struct Gate<Rule> {
    /// `None` for all.
    selector: Option<LabelSelector>,
    rule: Rule,
}

impl<Rule: FromStr<Err = &'static str>> FromStr for Gate<Rule> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (selector, rule) = match text.split_once(':') {
            Some((selector, rule)) => (Some(selector.parse()?), rule),
            None => (None, text),
        };
        let rule = rule.parse()?;
        Ok(Self { selector, rule })
    }
}

#[derive(Clone)]
struct Conditions(Vec<Condition>);

impl FromStr for Conditions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HELP: &str = "write change, rollout, delete or warning, or several with commas between them. A selector goes first, as in env=prod:rollout,delete";
        let mut conditions = Vec::new();
        for word in text.split(',') {
            conditions.push(Condition::from_str(word, false).or(Err(HELP))?);
        }
        Ok(Self(conditions))
    }
}

/// Lets the help and the shell's completion list the conditions, which they cannot learn from `FromStr`.
#[derive(Clone)]
struct ConditionsParser;

impl TypedValueParser for ConditionsParser {
    type Value = Gate<Conditions>;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Self::Value, clap::Error> {
        Gate::<Conditions>::from_str.parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let conditions = Condition::value_variants().iter();
        Some(Box::new(
            conditions.filter_map(Condition::to_possible_value),
        ))
    }
}

/// A variable that is not set in a pipeline must not accept anything.
fn reason(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("say who accepted the gates, or why"),
        reason => Ok(reason.to_owned()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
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
    /// Fails if a selector matches no Cluster, because a typo must not leave a gate that never trips.
    pub(super) fn check_selectors(&self, clusters: &[&Value]) -> anyhow::Result<()> {
        let of_conditions = self.fail_on.iter().map(|gate| &gate.selector);
        let of_limits = self.max_machines.iter().map(|gate| &gate.selector);
        for selector in of_conditions.chain(of_limits).flatten() {
            ensure!(
                clusters.iter().any(|cluster| selector.matches(cluster)),
                "no Cluster matches {selector}, so its gate would guard nothing"
            );
        }
        Ok(())
    }

    pub(super) fn tripped(&self, report: &Report, reporter: &Reporter) -> Vec<TrippedGate> {
        let mut tripped = Vec::new();
        for gate in &self.max_machines {
            let scope = Scope::of(report, gate.selector.as_ref());
            tripped.extend(scope.above(gate.rule));
        }
        for condition in Condition::value_variants() {
            for gate in &self.fail_on {
                if gate.rule.0.contains(condition) {
                    let scope = Scope::of(report, gate.selector.as_ref());
                    tripped.extend(scope.meets(*condition, reporter));
                }
            }
        }
        let mut seen = HashSet::new();
        tripped.retain(|gate| seen.insert(gate.sentence.clone()));
        tripped
    }
}

/// The part of a plan that one gate judges. What belongs to no one Cluster, such as a document that is not planned,
/// may bear on any, and so counts under every selector.
struct Scope<'a> {
    report: &'a Report,
    selector: Option<&'a LabelSelector>,
    clusters: HashSet<&'a Key>,
    summary: Summary,
}

impl<'a> Scope<'a> {
    /// A match on either side counts, so that a change cannot slip past a gate by also changing a label.
    fn of(report: &'a Report, selector: Option<&'a LabelSelector>) -> Self {
        let is_selected = |cluster: &Value| selector.is_none_or(|it| it.matches(cluster));
        let mut clusters = HashSet::new();
        let mut summary = Summary::default();
        for (subject, outcome) in report.clusters() {
            if subject.sides().any(|cluster| is_selected(cluster)) {
                clusters.insert(&subject.key);
                summary.add(outcome);
            }
        }
        Self {
            report,
            selector,
            clusters,
            summary,
        }
    }

    fn above(&self, limit: MachineLimit) -> Option<TrippedGate> {
        let flag = "--max-machines";
        let name = self.gate_name(flag);
        let sentence = if self.summary.exceeds(limit) {
            let lost = count(self.summary.machines_lost(), "machine");
            format!("Replacing or removing {lost} is above {name}.")
        } else if self.has_uncounted_machines() {
            format!(
                "The change may replace or remove machines that the plan cannot count for {name}."
            )
        } else {
            return None;
        };
        Some(self.trip(flag, sentence))
    }

    fn meets(&self, condition: Condition, reporter: &Reporter) -> Option<TrippedGate> {
        let causes = condition.causes(self, reporter);
        if causes.is_empty() {
            return None;
        }
        let name = self.gate_name(condition.flag());
        let sentence = format!("{name} is met by {}.", causes.join(" and "));
        Some(self.trip(condition.flag(), sentence))
    }

    fn gate_name(&self, flag: &str) -> String {
        match self.selector {
            Some(selector) => format!("{flag} for {selector}"),
            None => flag.to_owned(),
        }
    }

    fn trip(&self, flag: &'static str, sentence: String) -> TrippedGate {
        TrippedGate {
            flag,
            selector: self.selector.map(LabelSelector::to_string),
            sentence,
        }
    }

    fn count(&self, condition: fn(&Outcome) -> bool) -> usize {
        let planned = self.report.outcomes.planned();
        planned
            .filter(|(key, outcome)| self.clusters.contains(key) && condition(outcome))
            .count()
    }

    fn warnings(&self, reporter: &Reporter) -> usize {
        let mut warnings = 0;
        for warning in reporter.all(Severity::Warning) {
            let counts = self.selector.is_none()
                || warning.clusters.is_empty()
                || warning.clusters.iter().any(|it| self.clusters.contains(it));
            warnings += usize::from(counts);
        }
        warnings
    }

    /// A number that is not known must not pass for zero.
    fn has_uncounted_machines(&self) -> bool {
        let ledger = &self.report.ledger;
        ledger.may_roll() + ledger.may_remove() > 0
            || ledger.is_old_side_partial()
            || self.count(Outcome::deletes_uncounted_machines) > 0
    }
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
    fn causes(self, scope: &Scope<'_>, reporter: &Reporter) -> Vec<String> {
        let report = scope.report;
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
                add(scope.count(Outcome::changes), "Cluster", "with changes");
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
                    scope.count(Outcome::rolls),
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
                    scope.count(Outcome::deletes),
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
                    scope.warnings(reporter),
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
