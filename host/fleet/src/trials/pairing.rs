//! Trial Clusters as the subjects of a plan, and what they did and did not cover.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use capi_topology::{Class, Code, Diagnostic, Diagnostics, Key, Severity, some_of};

use super::{MAX_TRIALS, Trial, Trials, VersionHints};
use crate::{Comparison, Rebases, Subject, references};

/// What the trial Clusters of one class covered.
pub struct TrialCoverage {
    /// On the old side.
    pub class: Key,
    /// The class with which it was compared, if that is another.
    pub rebased_to: Option<Key>,
    pub compared: usize,
    /// How many were left out, by the reason.
    pub left_out: BTreeMap<String, usize>,
    /// The variables and fields that no trial Cluster sets, as no value was found for them.
    pub unsampled: Vec<String>,
    /// None was compared, as the old side renders none and the change mends that with one field.
    pub is_repaired: bool,
    /// Set if something was not covered. It is an error if that hides a change to the class.
    pub diagnostic: Option<Diagnostic>,
}

impl TrialCoverage {
    pub fn total_left_out(&self) -> usize {
        self.left_out.values().sum()
    }

    fn leave_out(&mut self, count: usize, reason: String) {
        if count > 0 {
            *self.left_out.entry(reason).or_default() += count;
        }
    }

    /// Each with its count, and the most frequent first.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<(&String, &usize)> = self.left_out.iter().collect();
        reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        reasons
            .iter()
            .map(|(why, count)| format!("{count} left out, as {why}"))
            .collect()
    }

    fn shortfall(&self) -> Option<String> {
        let mut parts = self.reasons();
        if !self.unsampled.is_empty() {
            parts.insert(
                0,
                format!("no value was found for {}", some_of(&self.unsampled)),
            );
        }
        // The report and JSON have every reason.
        parts.truncate(2);
        if parts.is_empty() {
            return None;
        }
        Some(parts.join("; "))
    }
}

impl Comparison<'_> {
    /// The trial Clusters of a class that the old side renders. Any that the new side refuses is thus a Cluster that
    /// could exist and would break. `None` if the class is not on both sides, even after a rebase.
    pub fn trials(
        &self,
        key: &Key,
        rebases: &Rebases,
        hints: VersionHints<'_>,
    ) -> Option<(Vec<Subject>, TrialCoverage)> {
        let rebased_to = rebases.target_of(key);
        let old_class = self.old.class(key)?;
        let new_class = self.new.class(rebased_to.as_ref().unwrap_or(key))?;
        let own = Trials::of(old_class, self.old.objects, hints);
        let mut coverage = TrialCoverage {
            class: key.clone(),
            rebased_to,
            compared: 0,
            left_out: BTreeMap::new(),
            unsampled: own.unsampled.clone(),
            is_repaired: false,
            diagnostic: None,
        };
        coverage.leave_out(
            own.left_out,
            format!("they are past the limits of a class ({MAX_TRIALS}) or a variable"),
        );

        // The new class may have conditions on values that the old one never tries.
        let mut borrowed = Trials::of(new_class, self.new.objects, hints).trials;
        if let Some(plainest) = own.trials.first() {
            for trial in &mut borrowed {
                trial.fit_to(old_class, plainest);
            }
        }

        let mut seen = HashSet::new();
        let mut subjects = Vec::new();
        let mut first_failure = None;
        for (position, trial) in own.trials.iter().chain(&borrowed).enumerate() {
            if !seen.insert(trial) {
                continue;
            }
            let errors = match trial.run(old_class, &self.old) {
                Ok(run) if run.has_rendered() => {
                    let mut subject = subject_of(trial, old_class, subjects.len() + 1);
                    subject.rebase(rebases);
                    subjects.push(subject);
                    continue;
                }
                Ok(run) => run.diagnostics,
                // Only the new class admits it, so there is no such Cluster for the change to affect.
                Err(_) if position >= own.trials.len() => continue,
                Err(errors) => errors,
            };
            coverage.leave_out(
                1,
                format!(
                    "the old side does not render them: {}",
                    first_error(&errors)
                ),
            );
            first_failure.get_or_insert(errors);
        }

        coverage.compared = subjects.len();
        coverage.is_repaired = subjects.is_empty()
            && coverage.rebased_to.is_none()
            && first_failure.is_some_and(|errors| self.mends_one_field_of_class(key, &errors))
            && borrowed.iter().any(|trial| {
                trial
                    .run(new_class, &self.new)
                    .is_ok_and(|run| run.has_rendered())
            });
        coverage.diagnostic = self.judge(&coverage).filter(|it| !new_class.allows(it));
        Some((subjects, coverage))
    }

    fn judge(&self, coverage: &TrialCoverage) -> Option<Diagnostic> {
        let class = &coverage.class;
        let shortfall = coverage.shortfall()?;
        let help = "if a patch needs a provider's defaults, give its CRD; if the version is wrong, set --trial-version; if a value is, give its schema an example";
        let diagnostic = if coverage.compared > 0 {
            Code::TrialsLeftOut.warning(format!(
                "not every trial Cluster of {class} was compared: {shortfall}"
            ))
        } else if coverage.is_repaired {
            let message = format!(
                "no trial Cluster of {class} was compared, as the change repairs the old side: {shortfall}"
            );
            return Some(Code::Incomplete.warning(message).at(class, ""));
        } else {
            Code::NotCompared.error(format!(
                "no trial Cluster of {class} was compared: {shortfall}"
            ))
        };
        let mut diagnostic = diagnostic.help(help.to_owned()).at(class, "");

        // One class that cannot be tried must not fail every change to the others.
        let inputs = references::inputs_of_class(class, [self.old.objects, self.new.objects]);
        let is_edited = inputs
            .iter()
            .any(|input| self.edits.by_key.contains_key(input));
        if !is_edited {
            diagnostic.severity = Severity::Warning;
        }
        Some(diagnostic)
    }
}

impl Trial {
    /// Drops what only a later class has, so that `class` can admit the rest. `plainest` is one of its own trials.
    fn fit_to(&mut self, class: &Class, plainest: &Self) {
        self.variables
            .retain(|name, _| class.variables().get(name).is_some());
        for (name, value) in &plainest.variables {
            self.variables
                .entry(name.clone())
                .or_insert_with(|| value.clone());
        }
        self.workers.clone_from(&plainest.workers);
        let versions = class.kubernetes_versions();
        if !versions.is_empty() && !versions.contains(&self.version) {
            self.version.clone_from(&plainest.version);
        }
    }
}

fn subject_of(trial: &Trial, class: &Class, number: usize) -> Subject {
    let name = format!("trial-{number:03}-{:.40}", class.key().name).replace('.', "-");
    let cluster = Arc::new(trial.cluster(class, name.trim_end_matches('-')));
    Subject {
        key: Key::of(&cluster),
        old: Some(cluster.clone()),
        new: cluster,
        is_in_change: false,
        is_deleted: false,
        before_rebase: None,
    }
}

fn first_error(diagnostics: &Diagnostics) -> &str {
    let error = diagnostics
        .iter()
        .find(|diagnostic| diagnostic.severity == Severity::Error);
    error.map_or("", |error| &error.message)
}
