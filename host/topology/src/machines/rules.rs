//! When a machine is outdated. docs/planning.md shows this table, and tests/topology/rollouts.rs tries each row.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::{Owner::*, Test::*};
use super::{Batch, Doubt, kubeadm};
use crate::{Group, Part, WorkerKind, is_paused, json};

/// Whose rules hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Kubeadm,
    OtherControlPlane,
    Deployment,
    Pool,
}

/// Pointers are into the owner's spec. Of several, the first that is set counts: v1beta2's, then v1beta1's.
enum Test {
    /// The machine was made from another value.
    Differs(&'static [&'static str]),
    KubeadmConfigDiffers,
    /// The time in this field has come, and the machine is older.
    OlderThan(&'static [&'static str]),
    /// The machine's certificates end within the days in this field.
    ExpiresWithin(&'static [&'static str]),
    /// The spec differs outside these fields.
    DiffersBeside(&'static [&'static str]),
    /// The owner's object for this part is edited in place.
    Edited(Part),
}

pub(crate) const VERSION: &str = "version";
pub(crate) const LIFTED: &str = "OnDelete or a pause is lifted";
pub(super) const AFTER: &str = "rollout.after";
pub(super) const BEFORE: &str = "rollout.before";

pub(super) const MACHINE_TEMPLATE_NAME: &[&str] = &[
    "/machineTemplate/spec/infrastructureRef/name",
    "/machineTemplate/infrastructureRef/name",
];
const AFTER_FIELD: &[&str] = &["/rollout/after", "/rolloutAfter"];
const DAYS_FIELD: &[&str] = &[
    "/rollout/before/certificatesExpiryDays",
    "/rolloutBefore/certificatesExpiryDays",
];
const BY_PROVIDER: Option<Doubt> = Some(Doubt::Provider);

#[rustfmt::skip]
const RULES: [(Owner, &str, Test, Option<Doubt>); 17] = [
    // The kubeadm control plane's filters.go: UpToDate and matchesMachineSpec.
    (Kubeadm,           VERSION,              Differs(&["/version"]),                                None),
    (Kubeadm,           "machine template",   Differs(MACHINE_TEMPLATE_NAME),                        None),
    (Kubeadm,           "kubeadm config",     KubeadmConfigDiffers,                                  None),
    (Kubeadm,           AFTER,                OlderThan(AFTER_FIELD),                                None),
    (Kubeadm,           BEFORE,               ExpiresWithin(DAYS_FIELD),                             None),
    // The deployment's mdutil: MachineTemplateUpToDate and FindNewAndOldMachineSets.
    (Deployment,        VERSION,              Differs(&["/template/spec/version"]),                  None),
    (Deployment,        "machine template",   Differs(&["/template/spec/infrastructureRef/name"]),   None),
    (Deployment,        "bootstrap template", Differs(&["/template/spec/bootstrap/configRef/name"]), None),
    (Deployment,        "failure domain",     Differs(&["/template/spec/failureDomain"]),            None),
    (Deployment,        AFTER,                OlderThan(AFTER_FIELD),                                None),
    // The providers' contracts.
    (OtherControlPlane, VERSION,              Differs(&["/version"]),                                None),
    (OtherControlPlane, "machine template",   Differs(MACHINE_TEMPLATE_NAME),                        BY_PROVIDER),
    (OtherControlPlane, "spec",               DiffersBeside(&["version", "replicas", "machineTemplate"]), BY_PROVIDER),
    (Pool,              VERSION,              Differs(&["/template/spec/version"]),                  BY_PROVIDER),
    (Pool,              "failure domains",    Differs(&["/failureDomains"]),                         BY_PROVIDER),
    (Pool,              "bootstrap config",   Edited(Part::Bootstrap),                               BY_PROVIDER),
    (Pool,              "infrastructure",     Edited(Part::Machine),                                 BY_PROVIDER),
];

impl Owner {
    pub(super) fn of(group: &Group, object: &Value) -> Option<Self> {
        match group {
            Group::ControlPlane if object["kind"] == "KubeadmControlPlane" => Some(Kubeadm),
            Group::ControlPlane => Some(OtherControlPlane),
            Group::Worker(WorkerKind::Deployment, _) => Some(Deployment),
            Group::Worker(WorkerKind::Pool, _) => Some(Pool),
            Group::Cluster | Group::Infrastructure => None,
        }
    }

    /// The reasons for which a batch is outdated under `spec`, each with its doubt.
    pub(super) fn judge(
        self,
        batch: &Batch,
        spec: &Value,
        edited: &[Part],
        now: Timestamp,
    ) -> Vec<(&'static str, Option<Doubt>)> {
        let apply = |(_, reason, test, doubt): &(Owner, &'static str, Test, Option<Doubt>)| {
            let [may_hold, holds] = test.run(batch, spec, edited, now);
            may_hold.then_some((*reason, if holds { *doubt } else { Some(Doubt::Files) }))
        };
        RULES
            .iter()
            .filter(|rule| rule.0 == self)
            .filter_map(apply)
            .collect()
    }
}

impl Test {
    /// Whether it may hold, and whether it must.
    fn run(&self, batch: &Batch, spec: &Value, edited: &[Part], now: Timestamp) -> [bool; 2] {
        let is_before = |span: &RangeInclusive<Timestamp>, limit: Option<Timestamp>| {
            [span.start(), span.end()].map(|time| limit.is_some_and(|limit| *time < limit))
        };
        match self {
            Differs(pointers) => [field(&batch.spec, pointers) != field(spec, pointers); 2],
            KubeadmConfigDiffers => {
                let (made, wanted) = (&batch.spec["kubeadmConfigSpec"], &spec["kubeadmConfigSpec"]);
                let differs =
                    |role: &_| !kubeadm::matches(made, *role, wanted, json::text(&spec["version"]));
                [
                    batch.roles.iter().any(differs),
                    batch.roles.iter().all(differs),
                ]
            }
            OlderThan(pointers) => is_before(
                &batch.created,
                time(field(spec, pointers)).filter(|time| *time <= now),
            ),
            ExpiresWithin(pointers) => {
                is_before(&batch.expires, days_from(now, field(spec, pointers)))
            }
            DiffersBeside(fields) => {
                let is_beside = |pointer: &String| {
                    !json::tokens(pointer)
                        .next()
                        .is_some_and(|f| fields.contains(&&*f))
                };
                [json::differences(&batch.spec, spec, "")
                    .iter()
                    .any(is_beside); 2]
            }
            Edited(part) => [edited.contains(part); 2],
        }
    }
}

fn field<'a>(spec: &'a Value, pointers: &[&str]) -> &'a Value {
    pointers
        .iter()
        .find_map(|pointer| spec.pointer(pointer))
        .unwrap_or_default()
}

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn days_from(now: Timestamp, days: &Value) -> Option<Timestamp> {
    let hours = i64::from(i32::try_from(days.as_i64()?).ok()?) * 24;
    Some(
        now.checked_add(SignedDuration::from_hours(hours))
            .unwrap_or(Timestamp::MAX),
    )
}

pub(super) fn rollout_after(spec: &Value) -> Option<Timestamp> {
    time(field(spec, AFTER_FIELD))
}

/// Certificates that end before this time get their machine replaced.
pub(super) fn renewal_limit(spec: &Value, now: Timestamp) -> Option<Timestamp> {
    days_from(now, field(spec, DAYS_FIELD))
}

/// Until when an owner keeps its outdated machines, if it does not replace them by itself.
pub(crate) fn keeps_outdated(owner: &Value) -> Option<&'static str> {
    if is_paused(owner) {
        return Some("it is unpaused");
    }
    (owner["spec"]["rollout"]["strategy"]["type"] == "OnDelete")
        .then_some("each is deleted, as its strategy is OnDelete")
}
