//! What both a class and a Cluster can say about a control plane, deployment or pool, and which of them wins.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Release, json::Strings};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ObjectMeta {
    pub(crate) labels: Strings,
    pub(crate) annotations: Strings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) metadata: ObjectMeta,
    pub(crate) deletion: Map<String, Value>,
    pub(crate) failure_domain: Option<String>,
    pub(crate) failure_domains: Option<Value>,
    pub(crate) health_check: HealthCheck,
    pub(crate) min_ready_seconds: Option<i64>,
    pub(crate) readiness_gates: Option<Value>,
    pub(crate) rollout: RolloutSpec,
    pub(crate) taints: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RolloutSpec {
    pub(crate) after: Option<String>,
    pub(crate) strategy: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct HealthCheck {
    pub(crate) enabled: Option<bool>,
    pub(crate) checks: Map<String, Value>,
    pub(crate) remediation: Map<String, Value>,
}

impl HealthCheck {
    pub(crate) fn is_defined(&self) -> bool {
        !self.checks.is_empty() || !self.remediation.is_empty()
    }

    fn over(&self, class: &Self) -> Self {
        let mut merged = if self.is_defined() {
            self.clone()
        } else {
            class.clone()
        };
        merged.enabled = self.enabled;
        // maxInFlight goes into the MachineDeployment and not the health check, so it falls back to the class separately.
        if !merged.remediation.contains_key("maxInFlight")
            && let Some(limit) = class.remediation.get("maxInFlight")
        {
            merged
                .remediation
                .insert("maxInFlight".to_owned(), limit.clone());
        }
        merged
    }
}

impl RolloutSpec {
    /// The time as Go writes it, in UTC and in whole seconds. Go's zero time counts as no time.
    pub(crate) fn after(&self) -> Option<String> {
        let written = self.after.as_ref()?;
        let after = match written.parse::<jiff::Timestamp>() {
            Ok(time) => format!("{time:.0}"),
            Err(_) => written.clone(),
        };
        if after == "0001-01-01T00:00:00Z" {
            return None;
        }
        Some(after)
    }
}

impl Settings {
    /// A Cluster's settings laid over its class's. Maps merge by key, and `healthCheck` replaces whole.
    pub(crate) fn over(&self, class: &Self, release: Release) -> Self {
        let mut metadata = class.metadata.clone();
        metadata.labels.extend(self.metadata.labels.clone());
        metadata
            .annotations
            .extend(self.metadata.annotations.clone());
        let mut deletion = class.deletion.clone();
        deletion.extend(self.deletion.clone());

        // Before 1.15, a Cluster's `rollout.after` also erases the class's strategy.
        let mut rollout = self.rollout.clone();
        if release >= Release::V1_15 || rollout.after().is_none() {
            rollout.strategy = first_set(&rollout.strategy, &class.rollout.strategy);
        }
        Self {
            metadata,
            deletion,
            failure_domain: first_set(&self.failure_domain, &class.failure_domain),
            failure_domains: first_set(&self.failure_domains, &class.failure_domains),
            health_check: self.health_check.over(&class.health_check),
            min_ready_seconds: self.min_ready_seconds.or(class.min_ready_seconds),
            readiness_gates: first_set(&self.readiness_gates, &class.readiness_gates),
            rollout,
            taints: first_set(&self.taints, &class.taints),
        }
    }
}

fn first_set<T: Clone>(first: &Option<T>, second: &Option<T>) -> Option<T> {
    first.as_ref().or(second.as_ref()).cloned()
}
