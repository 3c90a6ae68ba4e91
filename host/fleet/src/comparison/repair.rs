//! A change whose old side does not render, such as the revert of a typo that was merged.
//!
//! What runs is then whatever rendered before the typo, and the files do not have that. A repair may go back to it, or
//! on to what the broken change meant to do. So the broken part is taken from the new side, the rest of the change is
//! compared, and any machine may be replaced besides.

use capi_topology::{
    Class, Cluster, Code, Current, Desired, Diagnostic, Diagnostics, Doubt, Forecast, Key, Rollout,
    Severity, Trigger, class_of,
    json::{self, items, text},
};
use serde::Serialize;
use serde_json::Value;

use super::{Baseline, Comparison};
use crate::{
    Action, Classes,
    cautions::{self, VARIABLES},
    references,
};

const REASON: &str = "the old side does not render";

/// What may follow from the part of a change that mends a broken old side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    /// The old Cluster only set variables that its class does not have. Without those, the whole change is compared.
    StrayVariables,
    /// Any machine may be replaced.
    MayRoll,
    /// Any machine may be replaced or removed.
    MayRemove,
}

impl Repair {
    pub fn may_roll(self) -> bool {
        self != Self::StrayVariables
    }
}

impl Comparison<'_> {
    /// `errors` are those of the `old` Cluster under the old classes.
    pub(super) fn baseline_of_repair(
        &self,
        old: &Value,
        new: &Cluster,
        errors: &Diagnostics,
    ) -> Result<Baseline, Diagnostics> {
        let (previous, repair) = self.stand_in_for(old, new)?;
        let consequence = if repair.may_roll() {
            "so any machine may be replaced"
        } else {
            "so it is compared without the variables that its class does not have"
        };
        let cause = only_errors(errors)
            .next()
            .map_or("", |error| &error.message);
        let message = format!("{REASON}, {consequence}: {cause}");
        let warning = Code::Incomplete.warning(message).help(ADVICE.to_owned());
        let mut baseline = settled_on(previous, repair, warning);
        baseline.mends_one_field_of_class = self.mends_one_field_of_class(&class_of(old), errors);
        Ok(baseline)
    }

    /// What renders in place of the old side, with as little from the new one as will do.
    fn stand_in_for(&self, old: &Value, new: &Cluster) -> Result<(Desired, Repair), Diagnostics> {
        if let Ok(previous) = render(&self.new, old) {
            return Ok((previous, Repair::MayRoll));
        }
        if let Some(class) = self.old.class(&class_of(old))
            && let Ok(previous) = render(&self.old, &without_stray_variables(old, class))
        {
            return Ok((previous, Repair::StrayVariables));
        }

        let previous = match render(&self.old, new.object()) {
            Ok(previous) => previous,
            Err(_) => render(&self.new, new.object())?,
        };
        // The Cluster's own edits go uncompared, and any but those to its variables can take machines away.
        let edit = self.edits.by_key.get(new.key());
        let mut fields = edit.iter().flat_map(|edit| &edit.fields);
        if fields.all(|field| field.starts_with("spec.topology.variables")) {
            Ok((previous, Repair::MayRoll))
        } else {
            Ok((previous, Repair::MayRemove))
        }
    }

    /// For a Cluster that the old side lacks, if it may be among the documents that could not be read.
    pub(super) fn baseline_of_unread(&self, new: &Cluster) -> Result<Baseline, Diagnostics> {
        let previous = render(&self.new, new.object())?;
        let message = "the old side cannot be read whole, so a Cluster that seems new may exist, and any machine may be replaced";
        let warning = Code::Incomplete.warning(message).help(ADVICE.to_owned());
        Ok(settled_on(previous, Repair::MayRemove, warning))
    }

    /// Whether `errors` are the class's own, and the change edits one field of it, its templates and its modules.
    pub(crate) fn mends_one_field_of_class(&self, class: &Key, errors: &Diagnostics) -> bool {
        let Ok(Some(object)) = self.old.objects.get(class, Some("v1beta2")) else {
            return false;
        };
        // A module or an extension that this run cannot reach may work well in the management cluster.
        let mut patches = items(&object["spec"]["patches"]).iter();
        let has_external_failure = patches.any(|patch| {
            let has_failed = |error: &Diagnostic| error.patch.as_deref() == patch["name"].as_str();
            patch.get("external").is_some() && only_errors(errors).any(has_failed)
        });
        let inputs = references::inputs_of_class(class, [self.old.objects, self.new.objects]);
        !has_external_failure && !is_refused_cluster(errors) && self.edits_one_field(&inputs)
    }

    fn edits_one_field(&self, documents: &[Key]) -> bool {
        let edits: Vec<_> = documents
            .iter()
            .filter_map(|key| self.edits.by_key.get(key))
            .collect();
        match edits[..] {
            [only] => {
                only.action == Action::Edited && only.fields.len() == 1 && !only.runs_other_module
            }
            _ => false,
        }
    }
}

const ADVICE: &str =
    "for an exact forecast, compare with the last revision that rendered, or use --live";

/// Adds that each group may be replaced whole, unless the forecast already replaces or deletes it.
pub(super) fn allow_for_any_rollout(cluster: &Key, current: &Current, forecast: &mut Forecast) {
    let machines = &mut forecast.machines;
    let every_group = Forecast::of_deletion(cluster, current).machines.removals;
    for whole in every_group {
        let is_rolled = machines
            .rollouts
            .iter()
            .any(|rollout| rollout.group == whole.group);
        let is_deleted = machines
            .removals
            .iter()
            .any(|removal| removal.group == whole.group && removal.is_whole);
        if is_rolled || is_deleted {
            continue;
        }
        let mut count = whole.machines;
        count.least = 0;
        machines.rollouts.push(Rollout {
            group: whole.group,
            machines: count,
            trigger: Trigger::Change,
            doubt: Some(Doubt::Files),
            reasons: vec![REASON],
            rounds: 1,
            times: 1,
            spare: 0,
            wave: 1,
            not_before: None,
        });
    }
}

/// The webhook refuses such variables, so no stored Cluster has taken them from its manifest.
fn without_stray_variables(cluster: &Value, class: &Class) -> Value {
    let mut variables = cautions::variables(cluster).to_vec();
    variables.retain(|variable| !class.variables().lacks(text(&variable["name"])));
    let mut mended = cluster.clone();
    if variables.is_empty() {
        json::remove(&mut mended, VARIABLES);
    } else {
        json::set(&mut mended, VARIABLES, variables);
    }
    mended
}

fn render(side: &Classes<'_>, cluster: &Value) -> Result<Desired, Diagnostics> {
    let (blueprint, cluster) = side.admit(cluster.clone(), None)?;
    side.topology(blueprint, &cluster)
        .desired(&Current::default())
}

fn settled_on(previous: Desired, repair: Repair, warning: Diagnostic) -> Baseline {
    Baseline {
        current: Current::settled(&previous),
        previous: Some(previous),
        repair: Some(repair),
        warning: Some(warning),
        mends_one_field_of_class: false,
    }
}

fn only_errors(diagnostics: &Diagnostics) -> impl Iterator<Item = &Diagnostic> {
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
}

fn is_refused_cluster(errors: &Diagnostics) -> bool {
    only_errors(errors)
        .all(|error| matches!(error.code, Code::InvalidCluster | Code::InvalidVariable))
}
