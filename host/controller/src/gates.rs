//! Refuses the fields whose feature gate is off in the stock manager, as the stock webhooks that ours replaces do.

use capi_management::{Api, ApiError, StockManager, wait};
use capi_topology::{
    Code, Diagnostics, FeatureGate, Key, Release, gates_needed, json::field_path, keys,
};
use serde_json::{Value, json};

/// `old` is `None` for a new Cluster or class.
pub(crate) fn check(
    api: &Api,
    told: Release,
    old: Option<&Value>,
    new: &Value,
) -> Result<Diagnostics, ApiError> {
    let mut diagnostics = Diagnostics::default();
    let needed = gates_needed(old, new);
    if needed.is_empty() {
        return Ok(diagnostics);
    }
    let key = Key::of(new);
    let manager = wait(StockManager::find(&api.client))?;
    // The defaults of the gates are those of the release that runs, whatever the controller was told.
    let release = wait(api.installed_release(manager.as_ref()))?.unwrap_or(told);
    for (gate, pointer) in needed {
        let is_on = match manager.as_ref().and_then(|it| it.is_on(gate, release)) {
            Some(is_on) => is_on,
            None if gate == FeatureGate::MachineTaintPropagation => {
                admits_taints(api, &key.namespace)?
            }
            // Nothing else of stock's depends on the other gates, so nothing can show that they are on.
            None => false,
        };
        if !is_on {
            let message = format!(
                "{} needs the feature gate {gate}=true in Cluster API's manager",
                field_path(&pointer)
            );
            diagnostics.push(Code::Refused.error(message).at(&key, pointer));
        }
    }
    Ok(diagnostics)
}

/// Asks stock's own webhook, by a dry run, whether a MachineDeployment may have taints.
fn admits_taints(api: &Api, namespace: &str) -> Result<bool, ApiError> {
    const NAME: &str = "capi-wasm-taint-probe";
    let infrastructure = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "ProbeTemplate", "name": NAME});
    let machine = json!({
        "clusterName": NAME,
        "bootstrap": {"dataSecretName": NAME},
        "infrastructureRef": infrastructure,
        "taints": [{"key": NAME, "effect": "NoSchedule", "propagation": "Always"}],
    });
    let labels = json!({keys::CLUSTER_NAME: NAME});
    let deployment = json!({
        "apiVersion": keys::API_VERSION,
        "kind": "MachineDeployment",
        "metadata": {"name": NAME, "namespace": namespace},
        "spec": {
            "clusterName": NAME,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": machine},
        },
    });
    let gate = FeatureGate::MachineTaintPropagation.to_string();
    match api.apply(&deployment, true) {
        Ok(_) => Ok(true),
        Err(ApiError::Refused { message, .. }) if message.contains(&gate) => Ok(false),
        Err(error) => Err(error),
    }
}
