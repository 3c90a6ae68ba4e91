//! A change whose old side does not render, such as the revert of a typo that was merged.
//!
//! What runs is then whatever rendered before the typo, and the files do not have that. So the broken part of the old
//! side is taken from the new one, and only the rest of the change is compared.

use capi_topology::{
    Cluster, Code, Current, Desired, Diagnostic, Diagnostics, Doubt, Forecast, Key, Rollout,
    Severity, class_of, json::items,
};
use serde::Serialize;
use serde_json::Value;

use super::{Baseline, Comparison};
use crate::{Action, Classes, references};

const REASON: &str = "the old side does not render";

/// How much of a change went uncompared, as it stood in for a broken old side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    /// One field, which is taken to go back to what it was before it broke.
    OneField,
    /// More of the class and its templates, so any machine may be replaced.
    Class,
    /// More of the Cluster, so any machine may be replaced or removed.
    Cluster,
}

impl Repair {
    pub fn may_roll(self) -> bool {
        self != Self::OneField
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
        let (previous, repair) = if let Ok(previous) = render(&self.new, old) {
            let is_narrow = self.mends_one_field_of_class(&class_of(old), errors);
            (
                previous,
                if is_narrow {
                    Repair::OneField
                } else {
                    Repair::Class
                },
            )
        } else if let Ok(previous) = render(&self.old, new.object()) {
            // The webhook never let such a Cluster be stored, so nothing followed from its mistake.
            let is_narrow =
                is_refused_cluster(errors) && self.edits_one_field(std::slice::from_ref(new.key()));
            (
                previous,
                if is_narrow {
                    Repair::OneField
                } else {
                    Repair::Cluster
                },
            )
        } else {
            (render(&self.new, new.object())?, Repair::Cluster)
        };

        let consequence = if repair.may_roll() {
            "so any machine may be replaced"
        } else {
            "so the one field that repairs it is taken to replace no machine"
        };
        let cause = only_errors(errors)
            .next()
            .map_or("", |error| &error.message);
        let message = format!("{REASON}, {consequence}: {cause}");
        let warning = Code::Incomplete.warning(message).help(ADVICE.to_owned());
        Ok(settled_on(previous, repair, warning))
    }

    /// For a Cluster that the old side lacks, if it may be among the documents that could not be read.
    pub(super) fn baseline_of_unread(&self, new: &Cluster) -> Result<Baseline, Diagnostics> {
        let previous = render(&self.new, new.object())?;
        let message = "the old side cannot be read whole, so a Cluster that seems new may exist, and any machine may be replaced";
        let warning = Code::Incomplete.warning(message).help(ADVICE.to_owned());
        Ok(settled_on(previous, Repair::Cluster, warning))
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
