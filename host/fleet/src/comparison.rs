//! Forecasts a change for one Cluster, from both sides of it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use capi_topology::{
    Blueprint, Circumstances, Class, Cluster, Code, Comparer, Controller, Current, Desired,
    Diagnostic, Diagnostics, Doubt, FieldComparer, Forecast, Key, Missing, Planner, Severity,
    check_class_update, check_cluster_links, check_cluster_update, class_of, is_paused,
    json::{self, text},
};
use serde_json::{Value, json};

use crate::{
    Classes, Subject, Trial, Trials, apply, carry_over,
    cautions::{self, VARIABLES},
    grouping,
    masking::Secrets,
};

pub struct Outcome {
    pub forecast: Forecast,
    /// The old and the new version, if they differ.
    pub upgrade: Option<(String, String)>,
    pub is_paused: bool,
    pub is_deleted: bool,
    /// Those that the Cluster had before the change.
    pub old_warnings: Diagnostics,
    /// Callers may take the forecast's changes away, to save memory.
    pub(crate) has_changed_objects: bool,
    /// Equal for Clusters that undergo the same change.
    pub(crate) signature: String,
}

pub struct Comparison<'a> {
    /// Over what is stored.
    pub old: Classes<'a>,
    pub new: Classes<'a>,
    /// `None` for files.
    pub dry_run: Option<&'a (dyn Comparer + Sync)>,
    pub controller: Controller,
    pub circumstances: Circumstances<'a>,
}

impl Comparison<'_> {
    /// About the new classes and their templates, whatever the Cluster.
    pub fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let edits = |class| {
            let warnings = cautions::edited_templates(class, self.old.objects, self.new.objects);
            warnings
                .into_iter()
                .filter(|warning| !class.allows(warning))
        };
        self.new
            .diagnostics()
            .chain(self.new.iter().flat_map(edits))
    }

    /// The trial Clusters of a class, from either side, that the old side renders. Any that the new one refuses is
    /// thus a Cluster that could exist and would break.
    pub fn trial_subjects(&self, key: &Key) -> Vec<Subject> {
        let Some((old, new)) = self.old.class(key).zip(self.new.class(key)) else {
            return Vec::new();
        };
        let mut seen = HashSet::new();
        let trials = [old, new]
            .into_iter()
            .flat_map(|class| Trials::of(class).trials)
            .filter(|it| seen.insert(it.clone()));
        let working = trials.filter(|trial| {
            trial
                .run(old, &self.old)
                .is_some_and(|run| run.has_rendered())
        });
        let subject = |(number, trial): (usize, Trial)| {
            let cluster = Arc::new(
                trial.cluster(
                    old,
                    format!("trial-{number:03}-{:.40}", key.name)
                        .replace('.', "-")
                        .trim_end_matches('-'),
                ),
            );
            Subject {
                key: Key::of(&cluster),
                old: Some(cluster.clone()),
                new: cluster,
                is_in_change: false,
                is_deleted: false,
            }
        };
        (1..).zip(working).map(subject).collect()
    }

    /// The values, on either side, of what either side's class marks as sensitive.
    pub fn secrets(&self, subjects: &[Subject]) -> Secrets {
        let classes = self.old.iter().chain(self.new.iter());
        let definitions = classes.flat_map(|class| class.variables().definitions());
        let clusters = subjects
            .iter()
            .flat_map(|subject| subject.old.iter().chain([&subject.new]));
        Secrets::of_variables(definitions, clusters.map(Arc::as_ref))
    }

    /// A Cluster that no longer renders can still be deleted, though nothing tells what goes with it.
    fn deletion(&self, subject: &Subject) -> Outcome {
        let state =
            self.old
                .admit(Value::clone(&subject.new), None)
                .and_then(|(blueprint, cluster)| {
                    let current =
                        Current::read(blueprint, &cluster, self.old.objects, Missing::KeepName)?;
                    let desired = || self.old.topology(blueprint, &cluster).desired(&current);
                    Ok(if current.objects.is_empty() {
                        Current::settled(&desired()?)
                    } else {
                        current
                    })
                });
        let mut forecast =
            Forecast::of_deletion(&subject.key, state.as_ref().unwrap_or(&Current::default()));
        let uncounted =
            "a deleted Cluster's machines are not counted, as it has no topology that renders";
        forecast
            .warnings
            .extend(state.is_err().then(|| Code::Incomplete.warning(uncounted)));
        let signature = format!("deleted {:?}", forecast.machines.removals);
        let (upgrade, old_warnings) = Default::default();
        Outcome {
            forecast,
            upgrade,
            is_paused: false,
            is_deleted: true,
            old_warnings,
            has_changed_objects: true,
            signature,
        }
    }

    pub fn forecast(&self, subject: &Subject) -> Result<Outcome, Diagnostics> {
        if subject.is_deleted {
            return Ok(self.deletion(subject));
        }
        let old = subject
            .old
            .as_deref()
            .filter(|old| old["spec"]["topology"].is_object());
        let before = old.map(|old| self.old.admit(old.clone(), None));
        let stored = before
            .iter()
            .flatten()
            .map(|(_, cluster)| cluster.object())
            .next()
            .or(old);
        let mut object = Value::clone(&subject.new);
        subject
            .old
            .iter()
            .filter(|_| subject.is_in_change)
            .for_each(|old| carry_over(old, &mut object));
        let broken_links = subject
            .old
            .as_ref()
            .map(|old| check_cluster_links(old, &object));
        broken_links
            .filter(Diagnostics::has_errors)
            .map_or(Ok(()), Err)?;

        let (mut warnings, mut refusals, mut with_old_defaults) =
            (Vec::new(), Diagnostics::default(), None);
        let classes = old
            .and_then(|old| self.old.class(&class_of(old)))
            .zip(self.new.class(&class_of(&object)));
        if let Some((old, (old_class, new_class))) = old.zip(classes) {
            let written = subject.is_in_change.then_some(&*subject.new);
            refusals = check_class_update(old_class, new_class);
            warnings =
                cautions::take_orphaned_defaults([old_class, new_class], old, written, &mut object);
            with_old_defaults = keeping_defaults([old_class, new_class], old, &object);
        }
        let (blueprint, cluster) = match self.new.admit(object, stored) {
            Ok(admitted) if refusals.is_empty() => admitted,
            admitted => {
                refusals.extend(admitted.err().into_iter().flatten());
                return Err(refusals);
            }
        };

        let mut current = Current::read(blueprint, &cluster, self.old.objects, Missing::Fail)?;
        let previous = before
            .as_ref()
            .map(|before| self.previous(before, &mut current, &mut warnings));
        let previous = previous.transpose()?.flatten();
        let refusal =
            old.map(|old| check_cluster_update(old, &cluster, blueprint.class(), &current));
        refusal
            .filter(Diagnostics::has_errors)
            .map_or(Ok(()), Err)?;

        let play = |cluster: &Cluster| {
            let fields = previous
                .as_ref()
                .map(FieldComparer::new)
                .unwrap_or_default();
            let comparer = self
                .dry_run
                .map_or(&fields as &dyn Comparer, |dry_run| dry_run);
            let topology = self.new.topology(blueprint, cluster);
            let circumstances = Circumstances {
                previous: previous.as_ref(),
                ..self.circumstances
            };
            Planner::new(topology, self.controller, self.old.objects, comparer)
                .forecast(&current, &circumstances)
        };
        let mut forecast = play(&cluster)?;
        forecast.warnings.extend(warnings);
        if let Some(Ok(other)) =
            with_old_defaults.map(|object| play(&self.new.admit(object, stored)?.1))
        {
            let rolls_anyway: BTreeSet<_> = other
                .machines
                .rollouts
                .iter()
                .map(|rollout| &rollout.group)
                .collect();
            forecast.machines.doubt(Doubt::StoredDefault, |rollout| {
                !rolls_anyway.contains(&rollout.group)
            });
        }

        forecast
            .warnings
            .retain(|warning| !blueprint.class().allows(warning));
        let old_warnings = previous
            .map(|previous| previous.warnings)
            .unwrap_or_default();

        let was = stored
            .map(|old| text(&old["spec"]["topology"]["version"]))
            .filter(|was| *was != cluster.version());
        let upgrade = was.map(|was| (was.to_owned(), cluster.version().to_owned()));
        let is_paused = is_paused(cluster.object());
        let signature = format!(
            "{upgrade:?} {is_paused} {}",
            grouping::signature(&subject.key, &current, &forecast)
        );
        let has_changed_objects = !forecast.changes.is_empty();
        Ok(Outcome {
            forecast,
            upgrade,
            is_paused,
            is_deleted: false,
            old_warnings,
            has_changed_objects,
            signature,
        })
    }

    /// What the old side desires. Files that hold no current state stand for a Cluster that has settled on that.
    fn previous(
        &self,
        before: &Result<(&Blueprint, Cluster), Diagnostics>,
        current: &mut Current,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Desired>, Diagnostics> {
        let previous = before
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|(blueprint, cluster)| {
                self.old.topology(blueprint, cluster).desired(current)
            });
        // Against an API server the old side only helps to name patches.
        if self.dry_run.is_some() {
            return Ok(previous.ok());
        }
        match &previous {
            Ok(previous) if current.objects.is_empty() => *current = Current::settled(previous),
            Ok(_) => {}
            Err(errors) if current.objects.is_empty() => {
                let errors = errors.iter().filter(|error| error.severity == Severity::Error);
                let reword = |error: &Diagnostic| error.code.error(format!("the old side does not render: {error}"));
                return Err(errors.map(reword).collect());
            }
            Err(errors) => warnings.push(Code::Incomplete.warning(format!(
                "the old side does not render, so fields that the change removes are not found: {errors}"
            ))),
        }
        Ok(previous.ok())
    }
}

/// The new Cluster with the defaults that the class has changed, if nothing tells whether an apply would keep them.
fn keeping_defaults(
    [old_class, new_class]: [&Class; 2],
    old: &Value,
    new: &Value,
) -> Option<Value> {
    let is_kept = |(name, default): &(&str, &Value)| {
        let stored = cautions::variables(old)
            .iter()
            .find(|entry| entry["name"] == *name);
        !cautions::sets(new, name)
            && stored.is_none_or(|stored| stored["value"] == **default)
            && !new_class.variables().lacks(name)
            && !new_class
                .variables()
                .defaults()
                .any(|same| same == (*name, *default))
    };
    let kept = old_class
        .variables()
        .defaults()
        .filter(is_kept)
        .map(|(name, value)| json!({"name": name, "value": value}));
    let kept: Vec<Value> = kept.collect();
    (!kept.is_empty() && apply::applied_before(old).is_none()).then(|| {
        let mut new = new.clone();
        let variables = [cautions::variables(&new), &kept].concat();
        json::set(&mut new, VARIABLES, variables);
        new
    })
}
