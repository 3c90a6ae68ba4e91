//! MachineHealthChecks.

use serde_json::{Value, json};

use super::Base;
use crate::{Group, Part, State, api::Settings, json::without_hollow_fields, keys};

const DEFAULT_NODE_STARTUP_SECONDS: u32 = 600;

impl Base<'_> {
    pub(super) fn add_health_check(
        &self,
        target: &Group,
        selector: Value,
        settings: &Settings,
        state: &mut State,
    ) {
        let mut health_check = settings.health_check.clone();
        if !health_check.is_defined() || health_check.enabled == Some(false) {
            return;
        }
        health_check
            .checks
            .entry("nodeStartupTimeoutSeconds")
            .or_insert(DEFAULT_NODE_STARTUP_SECONDS.into());
        // This one belongs in the MachineDeployment.
        health_check.remediation.remove("maxInFlight");
        let object = json!({
            "apiVersion": keys::API_VERSION,
            "kind": "MachineHealthCheck",
            "metadata": {
                "name": self.names[&target.main()],
                "namespace": self.namespace(),
                "labels": self.ownership_labels(&Group::Cluster),
            },
            "spec": {
                "clusterName": self.cluster.key().name,
                "selector": {"matchLabels": selector},
                "checks": health_check.checks,
                "remediation": health_check.remediation,
            },
        });
        self.add(
            target.slot(Part::HealthCheck),
            without_hollow_fields(object),
            state,
        );
    }
}
