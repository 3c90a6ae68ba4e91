//! When a machine is outdated. docs/planning.md shows these tables, and tests/topology/rollouts.rs tries each row.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::{Check::*, OwnerKind::*};
use super::{
    Batch, Doubt, kubeadm,
    providers::Provider,
    reason::{FAILURE_DOMAIN, FAILURE_DOMAINS, ROLLOUT_AFTER, ROLLOUT_BEFORE, VERSION},
};
use crate::{
    Group, Part, Release, WorkerKind, is_paused, json,
    view::{MachineOwner, Object},
};

/// The kind of object that owns a group's machines. Each has its own rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OwnerKind {
    Kubeadm(Release),
    OtherControlPlane(&'static Provider),
    Deployment,
    Pool,
}

/// One way in which a machine can be outdated.
struct Rule {
    reason: &'static str,
    check: Check,
    /// Why a machine for which the check holds may still not be replaced.
    doubt: Option<Doubt>,
}

/// Pointers to one field of the owner's spec: first where v1beta2 has it, then where v1beta1 has it.
type Field = &'static [&'static str];

enum Check {
    /// The machine was made from another value of this field.
    Differs(Field),
    KubeadmConfigDiffers,
    /// The time in this field has come, and the machine is older.
    OlderThan(Field),
    /// The machine's certificates expire within the days in this field.
    ExpiresWithin(Field),
    /// The group's object for this part is edited in place.
    Edited(Part),
}

/// Whether a check holds for a batch.
enum Holds {
    No,
    /// It depends on something that is not known about the machines, such as their age.
    Maybe,
    Yes,
}

/// One reason why a batch is, or may be, outdated.
pub(super) struct Finding {
    pub(super) reason: &'static str,
    pub(super) doubt: Option<Doubt>,
}

pub(super) const MACHINE_TEMPLATE_NAME: Field = &[
    "/machineTemplate/spec/infrastructureRef/name",
    "/machineTemplate/infrastructureRef/name",
];
const AFTER_FIELD: Field = &["/rollout/after", "/rolloutAfter"];
const DAYS_FIELD: Field = &[
    "/rollout/before/certificatesExpiryDays",
    "/rolloutBefore/certificatesExpiryDays",
];

/// From the kubeadm control plane's filters.go: UpToDate and matchesMachineSpec.
#[rustfmt::skip]
const KUBEADM_RULES: &[Rule] = &[
    certain(VERSION,                Differs(&["/version"])),
    certain("machine template",     Differs(MACHINE_TEMPLATE_NAME)),
    certain("kubeadm config",       KubeadmConfigDiffers),
    certain(ROLLOUT_AFTER,          OlderThan(AFTER_FIELD)),
    certain(ROLLOUT_BEFORE,         ExpiresWithin(DAYS_FIELD)),
];

/// From the deployment's mdutil: MachineTemplateUpToDate and FindNewAndOldMachineSets.
#[rustfmt::skip]
const DEPLOYMENT_RULES: &[Rule] = &[
    certain(VERSION,                Differs(&["/template/spec/version"])),
    certain("machine template",     Differs(&["/template/spec/infrastructureRef/name"])),
    certain("bootstrap template",   Differs(&["/template/spec/bootstrap/configRef/name"])),
    certain(FAILURE_DOMAIN,         Differs(&["/template/spec/failureDomain"])),
    certain(ROLLOUT_AFTER,          OlderThan(AFTER_FIELD)),
];

/// From the providers' contract.
#[rustfmt::skip]
const POOL_RULES: &[Rule] = &[
    by_provider(VERSION,            Differs(&["/template/spec/version"])),
    by_provider(FAILURE_DOMAINS,    Differs(&["/failureDomains"])),
    by_provider("bootstrap config", Edited(Part::Bootstrap)),
    by_provider("infrastructure",   Edited(Part::Machine)),
];

/// A rule by which the machine is replaced.
const fn certain(reason: &'static str, check: Check) -> Rule {
    Rule {
        reason,
        check,
        doubt: None,
    }
}

/// A rule by which the provider decides whether the machine is replaced.
const fn by_provider(reason: &'static str, check: Check) -> Rule {
    Rule {
        reason,
        check,
        doubt: Some(Doubt::Provider),
    }
}

impl OwnerKind {
    /// `None` for a group that never has machines. `main` is the group's main object.
    pub(super) fn of(group: &Group, main: &Value, release: Release) -> Option<Self> {
        let kind = Object(main).kind();
        match group {
            Group::ControlPlane if kind == "KubeadmControlPlane" => Some(Kubeadm(release)),
            Group::ControlPlane => Some(OtherControlPlane(Provider::of(kind))),
            Group::Worker(WorkerKind::Deployment, _) => Some(Deployment),
            Group::Worker(WorkerKind::Pool, _) => Some(Pool),
            Group::Cluster | Group::Infrastructure => None,
        }
    }

    /// Why a batch is outdated once its owner has `spec` and the `edited` parts have changed in place. The result is
    /// empty if the batch is up to date.
    pub(super) fn why_outdated(
        self,
        batch: &Batch,
        spec: &Value,
        edited: &[Part],
        now: Timestamp,
    ) -> Vec<Finding> {
        let rules = match self {
            Kubeadm(_) => KUBEADM_RULES,
            Deployment => DEPLOYMENT_RULES,
            Pool => POOL_RULES,
            OtherControlPlane(provider) => return provider.why_outdated(&batch.spec, spec),
        };
        let mut findings = Vec::new();
        for rule in rules {
            let doubt = match rule.check.run(self, batch, spec, edited, now) {
                Holds::No => continue,
                Holds::Maybe => Some(Doubt::Files),
                Holds::Yes => rule.doubt,
            };
            findings.push(Finding {
                reason: rule.reason,
                doubt,
            });
        }
        findings
    }
}

impl Check {
    fn run(
        &self,
        owner: OwnerKind,
        batch: &Batch,
        spec: &Value,
        edited: &[Part],
        now: Timestamp,
    ) -> Holds {
        match self {
            Differs(field) => Holds::from(read(&batch.spec, field) != read(spec, field)),
            KubeadmConfigDiffers => kubeadm_config_differs(owner, batch, spec),
            OlderThan(field) => match json::timestamp(read(spec, field)) {
                Some(time) if time <= now => is_before(&batch.created, time),
                _ => Holds::No,
            },
            ExpiresWithin(field) => match days_from(now, read(spec, field)) {
                Some(limit) => is_before(&batch.certificates_expire, limit),
                None => Holds::No,
            },
            Edited(part) => Holds::from(edited.contains(part)),
        }
    }
}

impl From<bool> for Holds {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

fn kubeadm_config_differs(owner: OwnerKind, batch: &Batch, spec: &Value) -> Holds {
    let Kubeadm(release) = owner else {
        return Holds::No;
    };
    // The control plane compares in v1beta2, whichever version was written.
    let old_spec = capi_kinds::kubeadm::stored_control_plane_spec(&batch.spec);
    let new_spec = capi_kinds::kubeadm::stored_control_plane_spec(spec);
    let made_from = &old_spec["kubeadmConfigSpec"];
    let wanted = &new_spec["kubeadmConfigSpec"];
    let version = json::text(&spec["version"]);
    let mut outdated_roles = 0;
    for &role in batch.roles {
        if !kubeadm::is_up_to_date(made_from, role, wanted, version, release) {
            outdated_roles += 1;
        }
    }
    if outdated_roles == 0 {
        Holds::No
    } else if outdated_roles < batch.roles.len() {
        Holds::Maybe
    } else {
        Holds::Yes
    }
}

/// Whether a time that is somewhere in `range` is before `limit`.
fn is_before(range: &RangeInclusive<Timestamp>, limit: Timestamp) -> Holds {
    if *range.start() >= limit {
        Holds::No
    } else if *range.end() >= limit {
        Holds::Maybe
    } else {
        Holds::Yes
    }
}

/// The value at the first of a field's pointers that is set, or null.
fn read(spec: &Value, field: Field) -> &Value {
    field
        .iter()
        .find_map(|pointer| spec.pointer(pointer))
        .unwrap_or_default()
}

fn days_from(now: Timestamp, days: &Value) -> Option<Timestamp> {
    let days = i32::try_from(days.as_i64()?).ok()?;
    let duration = SignedDuration::from_hours(i64::from(days) * 24);
    Some(now.checked_add(duration).unwrap_or(Timestamp::MAX))
}

pub(super) fn rollout_after(spec: &Value) -> Option<Timestamp> {
    json::timestamp(read(spec, AFTER_FIELD))
}

/// A machine whose certificates expire before this time is replaced.
pub(super) fn renewal_limit(spec: &Value, now: Timestamp) -> Option<Timestamp> {
    days_from(now, read(spec, DAYS_FIELD))
}

/// Whether a group leaves its outdated machines alone until someone acts. `main` is its main object.
pub(crate) fn keeps_outdated(main: &Value) -> bool {
    keeps_outdated_until(main).is_some()
}

/// If a group keeps its outdated machines, the end of the sentence "they stay until …".
pub(super) fn keeps_outdated_until(main: &Value) -> Option<&'static str> {
    if is_paused(main) {
        Some("it is unpaused")
    } else if MachineOwner(main).has_on_delete_strategy() {
        Some("each is deleted, as its strategy is OnDelete")
    } else {
        None
    }
}
