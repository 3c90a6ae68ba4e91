//! A typed view of one Cluster, with all that a rollout reads from the Cluster itself.

use capi_topology::{
    ReadError, class_of, is_paused, keys,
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
    pub(crate) generation: u64,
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
            generation: metadata.generation,
            is_paused: is_paused(cluster),
            has_control_plane: spec.control_plane_ref.is_some(),
            rolls_now: metadata.annotations.contains_key(keys::ROLL_NOW),
            conditions: Conditions::of(cluster),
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
        self.trouble_given(self.record.as_ref().and_then(|record| record.shortage))
    }

    pub(crate) fn trouble_given(&self, shortage: Option<Shortage>) -> Option<Trouble> {
        Trouble::find(&self.conditions, &self.gates, shortage)
    }

    pub(crate) fn topology_reconciled(&self) -> Option<&Condition> {
        self.conditions.get("TopologyReconciled")
    }

    pub(crate) fn reconcile_failure(&self) -> Option<&Condition> {
        self.topology_reconciled()
            .filter(|condition| FAILURE_REASONS.contains(&condition.reason.as_str()))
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

fn class_name(cluster: &Value) -> String {
    let class = class_of(cluster);
    format!("{}/{}", class.namespace, class.name)
}
