//! The rule of Cluster API 1.15 that `rollingUpdate` needs the type `RollingUpdate`.
//!
//! It is in the CRDs, and spares a strategy that is stored already. So it is no check of a Cluster or class as such,
//! and only the commands that stand in for an API server make it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Code, Diagnostics, Key, Objects, Release,
    json::{items, text},
};

/// Checks a Cluster or class that is applied over the `stored` objects. An object of any other kind passes.
pub fn check_strategies(object: &Value, stored: &dyn Objects, release: Release) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    // An object with a uid was exported from an API server, which has accepted it.
    if release < Release::V1_15 || object["metadata"].get("uid").is_some() {
        return diagnostics;
    }
    let key = Key::of(object);
    let (list, name_field, code) = if key.is("ClusterClass") {
        (
            "/spec/workers/machineDeployments",
            "class",
            Code::InvalidClass,
        )
    } else if key.is("Cluster") {
        (
            "/spec/topology/workers/machineDeployments",
            "name",
            Code::InvalidCluster,
        )
    } else {
        return diagnostics;
    };
    let mut suspects = Vec::from_iter(deployments(object, list).iter().enumerate());
    suspects.retain(|(_, deployment)| breaks_rule(strategy(deployment)));
    if suspects.is_empty() {
        return diagnostics;
    }

    // If the stored object cannot be read, nothing shows that the strategy is spared.
    let old = stored.get(&key, None).ok().flatten().unwrap_or_default();
    let mut old_strategies = BTreeMap::new();
    for deployment in deployments(&old, list) {
        old_strategies.insert(text(&deployment[name_field]), strategy(deployment));
    }
    let mut report = diagnostics.about(&key, code);
    for (index, deployment) in suspects {
        let old_strategy = old_strategies.get(text(&deployment[name_field]));
        if old_strategy != Some(&strategy(deployment)) {
            report.error(
                format!("{list}/{index}/rollout/strategy/rollingUpdate"),
                "rollingUpdate can be set only if the strategy's type is RollingUpdate",
            );
        }
    }
    diagnostics
}

fn deployments<'a>(object: &'a Value, list: &str) -> &'a [Value] {
    items(object.pointer(list).unwrap_or_default())
}

fn strategy(deployment: &Value) -> &Value {
    &deployment["rollout"]["strategy"]
}

fn breaks_rule(strategy: &Value) -> bool {
    strategy["rollingUpdate"].is_object() && strategy["type"] != "RollingUpdate"
}
