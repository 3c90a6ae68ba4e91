//! What both a class and a Cluster can say about a control plane, deployment or pool, and who wins.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::json::Strings;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: Strings,
    pub(crate) annotations: Strings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) metadata: Metadata,
    pub(crate) deletion: Map<String, Value>,
    pub(crate) failure_domain: Option<String>,
    pub(crate) failure_domains: Option<Value>,
    pub(crate) health_check: HealthCheck,
    pub(crate) min_ready_seconds: Option<i64>,
    pub(crate) readiness_gates: Option<Value>,
    pub(crate) rollout: Rollout,
    pub(crate) taints: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Rollout {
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
}

impl Rollout {
    /// As Go writes a time: UTC, in whole seconds. Its zero time stands for none.
    pub(crate) fn after(&self) -> Option<String> {
        let written = self.after.as_ref()?;
        let time = written.parse::<jiff::Timestamp>();
        Some(time.map_or_else(|_| written.clone(), |time| format!("{time:.0}")))
            .filter(|time| time != "0001-01-01T00:00:00Z")
    }
}

impl Settings {
    /// A Cluster's settings laid over its class's. Maps merge by key; `rollout` and `healthCheck` replace whole.
    pub(crate) fn over(&self, class: &Self) -> Self {
        fn merged<M: Clone + IntoIterator + FromIterator<M::Item>>(under: &M, over: &M) -> M {
            under.clone().into_iter().chain(over.clone()).collect()
        }
        fn either<T: Clone>(first: &Option<T>, second: &Option<T>) -> Option<T> {
            first.as_ref().or(second.as_ref()).cloned()
        }

        let mut health_check = if self.health_check.is_defined() {
            self
        } else {
            class
        }
        .health_check
        .clone();
        health_check.enabled = self.health_check.enabled;
        // This one belongs to the MachineDeployment, and falls back on its own.
        if let Some(limit) = class.health_check.remediation.get("maxInFlight") {
            health_check
                .remediation
                .entry("maxInFlight")
                .or_insert_with(|| limit.clone());
        }
        let has_rollout = self.rollout.after().is_some() || self.rollout.strategy.is_some();
        Self {
            metadata: Metadata {
                labels: merged(&class.metadata.labels, &self.metadata.labels),
                annotations: merged(&class.metadata.annotations, &self.metadata.annotations),
            },
            deletion: merged(&class.deletion, &self.deletion),
            failure_domain: either(&self.failure_domain, &class.failure_domain),
            failure_domains: either(&self.failure_domains, &class.failure_domains),
            health_check,
            min_ready_seconds: self.min_ready_seconds.or(class.min_ready_seconds),
            readiness_gates: either(&self.readiness_gates, &class.readiness_gates),
            rollout: if has_rollout { self } else { class }.rollout.clone(),
            taints: either(&self.taints, &class.taints),
        }
    }
}
