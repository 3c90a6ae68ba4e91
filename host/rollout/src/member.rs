//! A typed view of one Cluster, with all that a rollout reads from the Cluster itself.

use std::collections::BTreeMap;

use capi_hooks::HOLD_HANDLER;
use capi_topology::{
    CannotHold, Group, ReadError, WorkerKind, class_of, is_paused,
    json::{items, text},
    keys,
    view::{self, Condition, ConditionStatus::True, Conditions, Metadata},
};
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    health::{self, AvailabilityGate, Health, Shortage, Trouble},
    policy::{Malformed, wave_of},
    record::{Record, VERSION},
    record_v2::RecordV2,
};

/// The reasons of `TopologyReconciled` that make a Cluster unavailable.
const FAILURE_REASONS: [&str; 2] = ["ReconcileFailed", "ClusterClassNotReconciled"];

/// One of a class's Clusters, which is not being deleted.
#[derive(Clone, Debug)]
pub struct Member {
    /// `NAMESPACE/NAME`.
    pub(crate) class: String,
    pub wave: Result<Option<i64>, Malformed>,
    pub(crate) uid: String,
    pub(crate) generation: u64,
    /// Its deployments and then its pools, as its topology lists them.
    pub(crate) workers: Vec<Group>,
    /// The value of its annotation `capi-wasm/approved`.
    pub approved: Option<String>,
    pub(crate) is_paused: bool,
    pub(crate) has_control_plane: bool,
    /// It has the annotation `capi-wasm/roll-now`.
    pub rolls_now: bool,
    pub(crate) conditions: Conditions,
    gates: Vec<AvailabilityGate>,
    /// `None` if it has none for its present class, or one that cannot be read.
    pub record: Option<Record>,
}

/// The fields that we read from the spec of a Cluster or a class.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    availability_gates: Option<Vec<AvailabilityGate>>,
    control_plane_ref: Option<IgnoredAny>,
}

impl Member {
    pub fn of(cluster: &Value, class: &Value) -> Result<Self, ReadError> {
        let metadata = Metadata::of(cluster)?;
        let spec: Spec = view::read(cluster, "spec")?;
        // A Cluster's own gates replace those of its class.
        let gates = match spec.availability_gates {
            Some(own) => Some(own),
            None => view::read::<Spec>(class, "spec")?.availability_gates,
        };
        Ok(Self {
            class: class_name(cluster),
            wave: wave_of(cluster),
            uid: metadata.uid,
            generation: metadata.generation,
            workers: workers_of(cluster),
            approved: metadata.annotations.get(keys::APPROVED).cloned(),
            is_paused: is_paused(cluster),
            has_control_plane: spec.control_plane_ref.is_some(),
            rolls_now: metadata.annotations.contains_key(keys::ROLL_NOW),
            conditions: conditions_of(cluster, &metadata.annotations),
            gates: gates.unwrap_or_default(),
            record: Self::record_of(cluster),
        })
    }

    pub fn record_of(cluster: &Value) -> Option<Record> {
        let text = cluster["metadata"]["annotations"][keys::ROLLOUT].as_str()?;
        let stored: Value = serde_json::from_str(text).ok()?;
        let record = match stored.get("version") {
            None => RecordV2::deserialize(stored).ok()?.into(),
            Some(version) if *version == VERSION => Record::deserialize(stored).ok()?,
            Some(_) => return None,
        };
        (record.class == class_name(cluster)).then_some(record)
    }

    /// The value of `capi-wasm/approved` that approves the change in its record.
    pub fn digest_to_approve(&self) -> Option<String> {
        self.record.as_ref()?.digest_to_approve(&self.uid)
    }

    /// Beside stock, the time of the wake that its record follows from.
    pub fn woken_at(&self) -> Option<Timestamp> {
        self.record.as_ref()?.woken_at
    }

    /// Whether the topology controller has finished a reconciliation of its present spec.
    pub fn is_spec_reconciled(&self) -> bool {
        let condition = self.topology_reconciled();
        condition.is_some_and(|it| it.observed_generation == Some(self.generation))
    }

    pub fn health(&self) -> Health {
        if self.is_paused {
            return Health::Paused;
        }
        if let Some(failure) = self.reconcile_failure() {
            return Health::ReconcileFailed {
                message: failure.message.clone(),
                since: failure.last_transition_time,
            };
        }
        match self.trouble() {
            Some(trouble) => Health::Unhealthy(trouble),
            None => Health::Healthy,
        }
    }

    /// What is wrong with its machines or infrastructure, whether or not it is paused or can be reconciled.
    pub(crate) fn trouble(&self) -> Option<Trouble> {
        let Some(record) = &self.record else {
            return self.trouble_given(None);
        };
        // Cluster API makes no machine for a Cluster whose upgrade is pending. If a shortage then kept the upgrade from
        // starting, neither could ever end.
        if record.hold().is_some() && record.waits_with_upgrade() {
            return self.trouble_given(Some(Shortage::Scaling));
        }
        self.trouble_given(record.shortage)
    }

    pub(crate) fn trouble_given(&self, shortage: Option<Shortage>) -> Option<Trouble> {
        Trouble::find(&self.conditions, &self.gates, shortage)
    }

    pub(crate) fn topology_reconciled(&self) -> Option<&Condition> {
        self.conditions.get("TopologyReconciled")
    }

    pub(crate) fn reconcile_failure(&self) -> Option<&Condition> {
        let condition = self.topology_reconciled()?;
        let has_failed = FAILURE_REASONS.contains(&condition.reason.as_str());
        let is_only_waiting = condition.message.contains(CannotHold::WAITS_BY_FAILING);
        (has_failed && !is_only_waiting).then_some(condition)
    }

    /// Whether Cluster API has worked out the Cluster's conditions since its spec last changed and it was resumed.
    pub(crate) fn has_current_status(&self) -> bool {
        let inputs = health::INPUTS.iter();
        let mut generations = inputs.filter_map(|it| self.conditions.get(it)?.observed_generation);
        generations.all(|observed| observed == self.generation)
            && !self.conditions.is("Paused", True)
    }

    /// When an input of `Available` last changed, or the Cluster was paused or resumed. Scaling changes
    /// `WorkersAvailable`, so that one is left out.
    pub(crate) fn last_transition(&self) -> Option<Timestamp> {
        let inputs = health::inputs(&self.gates).map(|(type_, _)| type_);
        inputs
            .filter(|type_| *type_ != health::WORKERS_AVAILABLE)
            .chain(["Paused"])
            .filter_map(|type_| self.conditions.get(type_)?.last_transition_time)
            .max()
    }

    pub(crate) fn paused_since(&self) -> Option<Timestamp> {
        let condition = self.conditions.get("Paused")?;
        condition
            .last_transition_time
            .filter(|_| condition.status == True)
    }

    /// Cluster API's own word on whether machines are outdated. It leaves out pools.
    pub(crate) fn is_rolling_out(&self) -> bool {
        self.conditions.is("RollingOut", True)
    }

    /// Clusters without a label go last.
    pub(crate) fn rank(&self) -> Rank {
        match self.wave {
            Ok(Some(wave)) => Rank::Wave(wave),
            Ok(None) | Err(_) => Rank::Last,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Wave(i64),
    Last,
}

/// Cluster API 1.13 says that a call has failed, but not why. For a call of ours, an annotation has the reason.
fn conditions_of(cluster: &Value, annotations: &BTreeMap<String, String>) -> Conditions {
    let mut conditions = Conditions::of(cluster);
    let Some(why) = annotations.get(keys::ROLLOUT_FAILURE) else {
        return conditions;
    };
    for condition in &mut conditions.0 {
        if condition.type_ == "TopologyReconciled" && condition.message.contains(HOLD_HANDLER) {
            condition.message = why.clone();
        }
    }
    conditions
}

fn workers_of(cluster: &Value) -> Vec<Group> {
    let workers = &cluster["spec"]["topology"]["workers"];
    let mut groups = Vec::new();
    for kind in WorkerKind::ALL {
        for worker in items(&workers[kind.plural()]) {
            groups.push(Group::Worker(kind, text(&worker["name"]).into()));
        }
    }
    groups
}

fn class_name(cluster: &Value) -> String {
    let class = class_of(cluster);
    format!("{}/{}", class.namespace, class.name)
}
