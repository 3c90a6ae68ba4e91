//! A Cluster's health, judged from the conditions that go into its `Available`.
//!
//! `Available` itself will not do. Cluster API folds `TopologyReconciled` into it, so a change that fails to
//! reconcile would look like a Cluster that was ill before the change.

use std::collections::BTreeMap;

use capi_topology::{
    Group, GroupStatus, WorkerKind,
    view::{
        Condition,
        ConditionStatus::{self, False, True},
        Conditions,
    },
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) const WORKERS_AVAILABLE: &str = "WorkersAvailable";

/// The inputs of `Available` that every Cluster has, besides `TopologyReconciled` and `Deleting`.
pub(crate) const INPUTS: [&str; 4] = [
    "RemoteConnectionProbe",
    "InfrastructureReady",
    "ControlPlaneAvailable",
    WORKERS_AVAILABLE,
];

/// Where several apply, the last of these is reported.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Healthy,
    Unhealthy(Trouble),
    ReconcileFailed {
        message: String,
        since: Option<Timestamp>,
    },
    Paused,
}

/// An input of `Available` that is not as it should be.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    /// `None` if the condition is not reported, so that nobody knows since when.
    pub since: Option<Timestamp>,
    pub cause: String,
}

/// Why a Cluster's deployments have too few available machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shortage {
    /// Only because a deployment is being scaled, added or removed. That is no trouble.
    Scaling,
    /// A machine has failed, or the cause is unknown.
    Failure,
}

/// A further input of `Available`, which a Cluster or its class names.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AvailabilityGate {
    condition_type: String,
    #[serde(default)]
    polarity: String,
}

/// Each input's type, with the status that is good.
pub(crate) fn inputs(gates: &[AvailabilityGate]) -> impl Iterator<Item = (&str, ConditionStatus)> {
    let gates = gates.iter().map(|gate| {
        let good = if gate.polarity == "Negative" {
            False
        } else {
            True
        };
        (gate.condition_type.as_str(), good)
    });
    let built_in = INPUTS.into_iter().map(|type_| (type_, True));
    built_in.chain(gates)
}

impl Trouble {
    /// Of several, the one that is known to have lasted longest.
    pub(crate) fn find(
        conditions: &Conditions,
        gates: &[AvailabilityGate],
        shortage: Option<Shortage>,
    ) -> Option<Self> {
        let mut found = Vec::new();
        for (type_, good) in inputs(gates) {
            if type_ == WORKERS_AVAILABLE && shortage == Some(Shortage::Scaling) {
                continue;
            }
            match conditions.get(type_) {
                Some(condition) if condition.status == good => {}
                Some(condition) => found.push(Self::of(condition)),
                None => found.push(Self {
                    since: None,
                    cause: format!("{type_} is not reported"),
                }),
            }
        }
        found
            .into_iter()
            .min_by_key(|trouble| trouble.since.unwrap_or(Timestamp::MAX))
    }

    fn of(condition: &Condition) -> Self {
        let mut cause = format!("{} is {:?}", condition.type_, condition.status);
        if !condition.message.is_empty() {
            cause += &format!(": {}", condition.message);
        }
        Self {
            since: condition.last_transition_time,
            cause,
        }
    }

    pub(crate) fn began_before(&self, time: Timestamp) -> bool {
        self.since.is_some_and(|since| since < time)
    }

    pub(crate) fn has_lasted(&self, duration: SignedDuration, now: Timestamp) -> bool {
        self.since
            .is_some_and(|since| now.duration_since(since) >= duration)
    }
}

impl Shortage {
    /// `None` while the workers are available. `old` is what the last reconciliation found.
    pub(crate) fn find(
        old: Option<Self>,
        conditions: &Conditions,
        groups: &BTreeMap<Group, GroupStatus>,
        stall_after: SignedDuration,
        now: Timestamp,
    ) -> Option<Self> {
        let Some(condition) = conditions.get(WORKERS_AVAILABLE) else {
            return Some(Self::Failure);
        };
        if condition.status == True {
            return None;
        }
        // A failed machine's replacement boots just as one from scaling does, so a failure is remembered.
        if old == Some(Self::Failure) || Trouble::of(condition).has_lasted(stall_after, now) {
            return Some(Self::Failure);
        }

        // The Cluster's condition is a moment behind its deployments, and outlasts their scaling by that much.
        let mut is_scaling = old == Some(Self::Scaling);
        for (group, status) in groups {
            // Cluster API leaves pools out of this condition.
            if !matches!(group, Group::Worker(WorkerKind::Deployment, _)) {
                continue;
            }
            let available = status.available.unwrap_or(0);
            let is_short = available < status.wanted;
            if is_short && (status.failed_machines() > 0 || status.is_replacing()) {
                return Some(Self::Failure);
            }
            is_scaling |= is_short || status.is_deleting || status.is_stale;
        }
        Some(if is_scaling {
            Self::Scaling
        } else {
            Self::Failure
        })
    }
}
