//! Forecasts a change for one Cluster, from both sides of it.

mod defaults;
mod own_fields;
mod repair;

use std::{collections::BTreeSet, sync::Arc};

use capi_topology::{
    Blueprint, Circumstances, Class, Cluster, Code, Comparer, Controller, Current, Desired,
    Diagnostic, Diagnostics, Doubt, FieldComparer, Forecast, Missing, Planner, check_class_update,
    check_cluster_links, check_cluster_update, class_of, is_paused, json::text,
};
use serde_json::Value;

pub use self::repair::Repair;
use crate::{
    Classes, Edits, Subject, carry_over, cautions,
    grouping::{self, Signature},
    masking::Secrets,
};

pub struct Outcome {
    /// The last of its changes is that of the Cluster's own fields, if there is one.
    pub forecast: Forecast,
    /// The old and the new version, if they differ.
    pub upgrade: Option<(String, String)>,
    pub is_paused: bool,
    pub is_deleted: bool,
    /// Set if the old side does not render and the new one does.
    pub repair: Option<Repair>,
    /// The variables, or fields of them, for which a new default is written into the stored Cluster.
    pub stored_defaults: Vec<String>,
    /// Those that the Cluster had before the change.
    pub old_warnings: Diagnostics,
    /// Callers may take the forecast's changes away, to save memory.
    pub(crate) has_changed_objects: bool,
    pub(crate) signature: Signature,
}

impl Outcome {
    fn of(forecast: Forecast) -> Self {
        Self {
            has_changed_objects: !forecast.changes.is_empty(),
            forecast,
            upgrade: None,
            is_paused: false,
            is_deleted: false,
            repair: None,
            stored_defaults: Vec::new(),
            old_warnings: Diagnostics::default(),
            signature: Signature::default(),
        }
    }
}

pub struct Comparison<'a> {
    /// Over what is stored.
    pub old: Classes<'a>,
    pub new: Classes<'a>,
    pub edits: Edits,
    /// `None` for files.
    pub dry_run: Option<&'a (dyn Comparer + Sync)>,
    pub controller: Controller,
    pub circumstances: Circumstances<'a>,
}

/// The old side of a Cluster that had a topology.
struct Before<'a> {
    written: &'a Value,
    admission: Result<(&'a Blueprint, Cluster), Diagnostics>,
}

impl Before<'_> {
    /// With its defaults, if its class admits it.
    fn stored(&self) -> &Value {
        match &self.admission {
            Ok((_, cluster)) => cluster.object(),
            Err(_) => self.written,
        }
    }
}

/// What the change is measured against.
#[derive(Default)]
struct Baseline {
    current: Current,
    /// What was desired before the change, if that is known.
    previous: Option<Desired>,
    repair: Option<Repair>,
    /// The repair is an edit to one field of a class that is broken by itself.
    mends_one_field_of_class: bool,
    warning: Option<Diagnostic>,
}

impl Comparison<'_> {
    /// About the new classes and their templates, whatever the Cluster.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<Diagnostic> = self.new.diagnostics().collect();
        for class in self.new.iter() {
            let mut warnings =
                cautions::edited_templates(class, self.old.objects, self.new.objects);
            warnings.retain(|warning| !class.allows(warning));
            diagnostics.extend(warnings);
        }
        diagnostics
    }

    /// The values, on either side, of what either side's class marks as sensitive.
    pub fn secrets(&self, subjects: &[Subject]) -> Secrets {
        let classes = self.old.iter().chain(self.new.iter());
        let definitions = classes.flat_map(|class| class.variables().definitions());
        let clusters = subjects.iter().flat_map(Subject::sides);
        Secrets::of_variables(definitions, clusters.map(Arc::as_ref))
    }

    pub fn forecast(&self, subject: &Subject) -> Result<Outcome, Diagnostics> {
        if subject.is_deleted {
            return Ok(self.deletion(subject));
        }
        let before = self.before(subject);
        let stored = before.as_ref().map(Before::stored);
        let mut applied = applied_over_old(subject)?;
        let own_change = self.own_change(subject, &applied);

        let mut warnings = Vec::new();
        let mut refusals = Diagnostics::default();
        let mut with_old_defaults = None;
        if let Some(before) = &before
            && let Some([old_class, new_class]) = self.classes_of(before.written, &applied)
        {
            let classes = [old_class, new_class];
            let written = subject.is_in_change.then_some(&*subject.new);
            refusals = check_class_update(old_class, new_class);
            warnings =
                cautions::take_orphaned_defaults(classes, before.written, written, &mut applied);
            with_old_defaults = defaults::keeping_old(classes, before.written, &applied);
        }
        let (blueprint, cluster) = match self.new.admit(applied, stored) {
            Ok(admitted) => admitted,
            Err(errors) => return Err(joined(refusals, errors)),
        };
        let baseline = match self.baseline(subject, before.as_ref(), blueprint, &cluster) {
            Ok(baseline) => baseline,
            Err(errors) if refusals.is_empty() => return Err(errors),
            Err(_) => return Err(refusals),
        };
        // No Cluster was ever made of a misspelt kind, so mending one changes no kind.
        if !refusals.is_empty() && !baseline.mends_one_field_of_class {
            return Err(refusals);
        }
        if let Some(before) = &before {
            let refusals = check_cluster_update(
                before.written,
                &cluster,
                blueprint.class(),
                &baseline.current,
            );
            if refusals.has_errors() {
                return Err(refusals);
            }
        }

        let mut forecast = self.play(blueprint, &cluster, &baseline)?;
        if let Some(object) = with_old_defaults
            && let Ok((_, cluster)) = self.new.admit(object, stored)
            && let Ok(other) = self.play(blueprint, &cluster, &baseline)
        {
            doubt_unless_both_roll(&mut forecast, &other);
        }
        if baseline.repair.is_some_and(Repair::may_roll) {
            repair::allow_for_any_rollout(&subject.key, &baseline.current, &mut forecast);
        }
        forecast.changes.extend(own_change);
        forecast.warnings.extend(warnings);
        forecast.warnings.extend(baseline.warning);
        forecast
            .warnings
            .retain(|warning| !blueprint.class().allows(warning));

        let mut outcome = Outcome::of(forecast);
        outcome.is_paused = is_paused(cluster.object());
        outcome.repair = baseline.repair;
        if let Some(stored) = stored {
            let old_version = text(&stored["spec"]["topology"]["version"]);
            if old_version != cluster.version() {
                outcome.upgrade = Some((old_version.to_owned(), cluster.version().to_owned()));
            }
        }
        if let Some(Ok((_, old_cluster))) = before.as_ref().map(|before| &before.admission) {
            outcome.stored_defaults = defaults::newly_stored(old_cluster, &cluster, &subject.new);
        }
        if baseline.repair.is_none()
            && let Some(previous) = baseline.previous
        {
            outcome.old_warnings = previous.warnings;
        }
        outcome.signature = grouping::signature(&subject.key, &baseline.current, &outcome);
        Ok(outcome)
    }

    fn before<'s>(&'s self, subject: &'s Subject) -> Option<Before<'s>> {
        let written = subject.old.as_deref()?;
        if !written["spec"]["topology"].is_object() {
            return None;
        }
        let admission = self.old.admit(written.clone(), None);
        Some(Before { written, admission })
    }

    fn classes_of(&self, old: &Value, new: &Value) -> Option<[&Class; 2]> {
        let old_class = self.old.class(&class_of(old))?;
        let new_class = self.new.class(&class_of(new))?;
        Some([old_class, new_class])
    }

    /// Files that hold no current state stand for a Cluster that has settled on what the old side desires.
    fn baseline(
        &self,
        subject: &Subject,
        before: Option<&Before<'_>>,
        blueprint: &Blueprint,
        cluster: &Cluster,
    ) -> Result<Baseline, Diagnostics> {
        let mut baseline = Baseline {
            current: Current::read(blueprint, cluster, self.old.objects, Missing::Fail)?,
            ..Baseline::default()
        };
        let has_state = !baseline.current.objects.is_empty();
        let Some(before) = before else {
            if subject.old.is_none() && self.edits.is_old_side_partial {
                return self.baseline_of_unread(cluster);
            }
            return Ok(baseline);
        };
        let previous = match &before.admission {
            Ok((blueprint, cluster)) => self
                .old
                .topology(blueprint, cluster)
                .desired(&baseline.current),
            Err(errors) => Err(errors.clone()),
        };

        match previous {
            // Against an API server the old side only helps to name patches.
            _ if self.dry_run.is_some() => baseline.previous = previous.ok(),
            Ok(previous) => {
                if !has_state {
                    baseline.current = Current::settled(&previous);
                }
                baseline.previous = Some(previous);
            }
            Err(errors) if has_state => {
                let message = format!(
                    "the old side does not render, so fields that the change removes are not found: {errors}"
                );
                baseline.warning = Some(Code::Incomplete.warning(message));
            }
            Err(errors) => return self.baseline_of_repair(before.written, cluster, &errors),
        }
        Ok(baseline)
    }

    fn play(
        &self,
        blueprint: &Blueprint,
        cluster: &Cluster,
        baseline: &Baseline,
    ) -> Result<Forecast, Diagnostics> {
        let previous = baseline.previous.as_ref();
        let by_fields = previous.map(FieldComparer::new).unwrap_or_default();
        let comparer: &dyn Comparer = match self.dry_run {
            Some(dry_run) => dry_run,
            None => &by_fields,
        };
        let circumstances = Circumstances {
            previous,
            ..self.circumstances
        };
        let topology = self.new.topology(blueprint, cluster);
        let planner = Planner::new(topology, self.controller, self.old.objects, comparer);
        planner.forecast(&baseline.current, &circumstances)
    }

    /// A Cluster that no longer renders can still be deleted, though nothing tells what goes with it.
    fn deletion(&self, subject: &Subject) -> Outcome {
        let state = self.state_of_deleted(subject);
        let is_counted = state.is_ok();
        let state = state.unwrap_or_default();
        let mut forecast = Forecast::of_deletion(&subject.key, &state);
        if !is_counted {
            let message =
                "a deleted Cluster's machines are not counted, as it has no topology that renders";
            forecast.warnings.push(Code::Incomplete.warning(message));
        }
        let mut outcome = Outcome::of(forecast);
        outcome.is_deleted = true;
        outcome.signature = grouping::signature(&subject.key, &state, &outcome);
        outcome
    }

    fn state_of_deleted(&self, subject: &Subject) -> Result<Current, Diagnostics> {
        let object = subject.old.as_ref().unwrap_or(&subject.new);
        let (blueprint, cluster) = self.old.admit(Value::clone(object), None)?;
        let current = Current::read(blueprint, &cluster, self.old.objects, Missing::KeepName)?;
        if !current.objects.is_empty() {
            return Ok(current);
        }
        let desired = self.old.topology(blueprint, &cluster).desired(&current)?;
        Ok(Current::settled(&desired))
    }
}

/// The Cluster once its manifest has been applied, unless the webhook refuses what that removes.
fn applied_over_old(subject: &Subject) -> Result<Value, Diagnostics> {
    let mut applied = Value::clone(&subject.new);
    let Some(old) = &subject.old else {
        return Ok(applied);
    };
    if subject.is_in_change {
        carry_over(old, &mut applied);
    }
    let refusals = check_cluster_links(old, &applied);
    if refusals.has_errors() {
        return Err(refusals);
    }
    Ok(applied)
}

/// `other` is the forecast for a Cluster that keeps its old defaults.
fn doubt_unless_both_roll(forecast: &mut Forecast, other: &Forecast) {
    let rollouts = &other.machines.rollouts;
    let rolls_anyway: BTreeSet<_> = rollouts.iter().map(|rollout| &rollout.group).collect();
    forecast.machines.doubt(Doubt::StoredDefault, |rollout| {
        !rolls_anyway.contains(&rollout.group)
    });
}

fn joined(mut first: Diagnostics, second: Diagnostics) -> Diagnostics {
    first.extend(second);
    first
}
