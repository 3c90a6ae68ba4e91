//! Forecasts a change for a whole fleet, and reports it.

mod grouping;
pub(crate) mod json;
pub(crate) mod markdown;
mod report;
pub(crate) mod text;

use std::{mem::take, sync::Arc};

use capi_topology::{
    Comparer, Controller, Current, Desired, Diagnostic, Diagnostics, FieldComparer, Forecast, Key, Missing, Objects,
    Planner, Topology, carry_over, check_class_update, check_cluster_update, class_of, keys,
};
pub(crate) use report::Report;
use serde_json::Value;

use crate::fleet::Classes;

/// One Cluster, before and after. `old` is `None` for a new Cluster.
pub(crate) struct Subject {
    pub(crate) key: Key,
    pub(crate) old: Option<Arc<Value>>,
    pub(crate) new: Arc<Value>,
}

pub(crate) struct Outcome {
    /// Its `changes` are only what [`Detail`] keeps.
    pub(crate) forecast: Forecast,
    changes_as_json: Vec<Value>,
    has_changed_objects: bool,
    /// The old and the new version, if they differ.
    pub(crate) upgrade: Option<(String, String)>,
    pub(crate) is_paused: bool,
    /// Equal for Clusters that undergo the same change.
    signature: String,
}

impl Outcome {
    /// An upgrade that is blocked has changed nothing yet, but will as soon as someone unblocks it.
    fn has_blocked_upgrade(&self) -> bool {
        self.upgrade.is_some() && !self.forecast.blocked.is_empty()
    }

    pub(crate) fn changes(&self) -> bool {
        self.has_changed_objects || self.has_blocked_upgrade()
    }

    pub(crate) fn rolls(&self) -> bool {
        !self.forecast.rollouts.is_empty() || self.has_blocked_upgrade()
    }
}

/// What is kept of each Cluster's diffs. Whole, they would be most of a large plan's memory.
pub(crate) enum Detail {
    /// Those of the first Cluster with each change.
    Examples(grouping::Examples),
    /// Every Cluster's changed fields, as JSON.
    Fields,
}

pub(crate) struct Comparison<'a> {
    pub(crate) old: Classes<'a>,
    pub(crate) new: Classes<'a>,
    /// What exists now.
    pub(crate) stored: &'a dyn Objects,
    /// `None` offline.
    pub(crate) dry_run: Option<&'a (dyn Comparer + Sync)>,
    pub(crate) controller: Controller,
    pub(crate) detail: Detail,
}

impl Comparison<'_> {
    pub(crate) fn forecast(&self, subject: &Subject) -> Result<Outcome, Diagnostics> {
        let old = subject.old.as_deref().filter(|old| old["spec"]["topology"].is_object());
        let before = old.map(|old| self.old.admit(old.clone(), None));
        let mut object = Value::clone(&subject.new);
        subject.old.iter().for_each(|old| carry_over(old, &mut object));

        let classes = old.and_then(|old| self.old.class(&class_of(old))).zip(self.new.class(&class_of(&object)));
        let mut refusals = classes.map(|(old, new)| check_class_update(old, new)).unwrap_or_default();
        let stored = before.iter().flatten().map(|(_, cluster)| cluster.object()).next().or(old);
        let (blueprint, cluster) = match self.new.admit(object, stored) {
            Ok(admitted) if refusals.is_empty() => admitted,
            admitted => {
                refusals.extend(admitted.err().into_iter().flatten());
                return Err(refusals);
            }
        };

        let mut current = Current::read(blueprint, &cluster, self.stored, Missing::Fail)?;
        let previous = before.as_ref().map(|before| {
            let (blueprint, cluster) = before.as_ref().map_err(Clone::clone)?;
            Topology { blueprint, cluster, extensions: self.old.extensions }.desired(&current)
        });
        let (previous, warning) = self.stand_in_for_current(previous, &mut current)?;
        if let Some(refusal) = old
            .map(|old| check_cluster_update(old, &cluster, blueprint.class(), &current))
            .filter(Diagnostics::has_errors)
        {
            return Err(refusal);
        }

        let fields = previous.as_ref().map(FieldComparer::new).unwrap_or_default();
        let comparer = self.dry_run.map_or(&fields as &dyn Comparer, |dry_run| dry_run);
        let topology = Topology { blueprint, cluster: &cluster, extensions: self.new.extensions };
        let mut forecast =
            Planner::new(topology, self.controller, self.stored, comparer).forecast(&current, previous.as_ref())?;
        forecast.warnings.extend(warning);

        let was = stored.and_then(|old| old["spec"]["topology"]["version"].as_str());
        let upgrade =
            was.filter(|was| *was != cluster.version()).map(|was| (was.to_owned(), cluster.version().to_owned()));
        let is_paused = cluster.object()["spec"]["paused"] == true || cluster.annotation(keys::PAUSED).is_some();
        let signature = format!("{upgrade:?} {is_paused} {}", grouping::signature(&subject.key, &current, &forecast));
        let has_changed_objects = !forecast.changes.is_empty();
        let mut changes_as_json = Vec::new();
        match &self.detail {
            Detail::Examples(examples) if !examples.has_earlier(&signature, &subject.key) => {}
            Detail::Examples(_) => forecast.changes = Vec::new(),
            Detail::Fields => changes_as_json = take(&mut forecast.changes).iter().map(json::change).collect(),
        }
        Ok(Outcome { forecast, changes_as_json, has_changed_objects, upgrade, is_paused, signature })
    }

    /// Files that hold no current state stand for a Cluster that has settled on what they describe.
    fn stand_in_for_current(
        &self,
        previous: Option<Result<Desired, Diagnostics>>,
        current: &mut Current,
    ) -> Result<(Option<Desired>, Option<Diagnostic>), Diagnostics> {
        let is_offline = self.dry_run.is_none();
        match previous {
            Some(Ok(previous)) => {
                if is_offline && current.objects.is_empty() {
                    *current = Current::settled(&previous);
                }
                Ok((Some(previous), None))
            }
            Some(Err(errors)) if is_offline && current.objects.is_empty() => {
                let reword = |error: Diagnostic| Diagnostic::error(format!("the old side does not render: {error}"));
                Err(errors
                    .into_iter()
                    .filter(|error| error.severity == capi_topology::Severity::Error)
                    .map(reword)
                    .collect())
            }
            Some(Err(errors)) if is_offline => {
                let message =
                    format!("the old side does not render, so fields that the change removes are not found: {errors}");
                Ok((None, Some(Diagnostic::warning(message))))
            }
            // Against an API server the old side only helps to name patches.
            Some(Err(_)) | None => Ok((None, None)),
        }
    }
}
