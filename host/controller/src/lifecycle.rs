//! Lifecycle hooks, which this controller does not call and so must not work around.

use capi_topology::json::text;
use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Api, ApiError, Collection, RUNTIME_GROUP, timed},
    object::items,
};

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

pub(crate) fn extension_configs() -> Collection {
    Collection::new(&format!("{RUNTIME_GROUP}/v1beta2"), "ExtensionConfig", None)
}

/// Why Clusters in `namespace`, or in any if it is `None`, must be left to the stock controller.
pub(crate) async fn objection(
    api: &Api,
    configs: &[Value],
    namespace: Option<&str>,
) -> Result<Option<String>, ApiError> {
    let mut found = Vec::new();
    for config in configs {
        let handlers = items(&config["status"]["handlers"]).iter().filter_map(|handler| {
            let hook = text(&handler["requestHook"]["hook"]);
            (PENDING_IN_UPGRADE.contains(&hook) || OTHERS.contains(&hook))
                .then(|| format!("{} ({hook})", text(&handler["name"])))
        });
        let handlers: Vec<String> = handlers.collect();
        if !handlers.is_empty() && selects(api, config, namespace).await? {
            found.extend(handlers);
        }
    }
    Ok((!found.is_empty()).then(|| {
        format!(
            "this controller calls no lifecycle hooks, but handlers are registered for them: {}; \
             remove their ExtensionConfig or go back to the stock topology controller",
            found.join(", ")
        )
    }))
}

/// A selector that cannot be read counts as matching.
async fn selects(api: &Api, config: &Value, namespace: Option<&str>) -> Result<bool, ApiError> {
    let selector = LabelSelector::deserialize(&config["spec"]["namespaceSelector"]).ok();
    let selector = selector.and_then(|selector| Selector::try_from(selector).ok());
    let (Some(selector), Some(namespace)) = (selector, namespace) else { return Ok(true) };
    let namespace = timed(kube::Api::<Namespace>::all(api.client.clone()).get(namespace)).await?;
    Ok(selector.matches(&namespace.metadata.labels.unwrap_or_default()))
}
