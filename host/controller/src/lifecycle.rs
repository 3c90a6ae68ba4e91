//! Lifecycle hooks, which this controller does not call and so must not work around.

use capi_management::{ExtensionConfig, ExtensionConfigs, Handler};
use serde_json::Value;

use crate::Failure;

pub(crate) const AFTER_CONTROL_PLANE_INITIALIZED: &str = "AfterControlPlaneInitialized";
/// Those that the stock controller marks as pending on a Cluster when an upgrade starts.
pub(crate) const PENDING_IN_UPGRADE: [&str; 4] =
    ["AfterClusterUpgrade", "AfterControlPlaneUpgrade", "AfterWorkersUpgrade", "BeforeWorkersUpgrade"];
const OTHERS: [&str; 5] = [
    AFTER_CONTROL_PLANE_INITIALIZED,
    "BeforeClusterCreate",
    "BeforeClusterDelete",
    "BeforeClusterUpgrade",
    "BeforeControlPlaneUpgrade",
];

/// Fails if Clusters in `namespace`, or in any if it is `None`, must be left to the stock controller.
pub(crate) fn refuse_handlers(
    objects: Vec<Value>,
    configs: &ExtensionConfigs,
    namespace: Option<&str>,
) -> Result<(), Failure> {
    let describe = |Handler { name, request_hook, .. }: &Handler| {
        let hook = request_hook.hook.as_str();
        (PENDING_IN_UPGRADE.contains(&hook) || OTHERS.contains(&hook)).then(|| format!("{name} ({hook})"))
    };
    let mut found = Vec::new();
    for object in objects {
        let config = ExtensionConfig::parse(object)?;
        let handlers: Vec<String> = config.status.handlers.iter().filter_map(describe).collect();
        if !handlers.is_empty() && namespace.map_or(Ok(true), |namespace| configs.selects(&config, namespace))? {
            found.extend(handlers);
        }
    }
    if found.is_empty() { Ok(()) } else { Err(Failure::LifecycleHooks(found)) }
}
