//! Whether the management cluster leaves topologies, and their validation, to this controller.

use std::time::Duration;

use capi_management::{ApiError, REQUEST_TIMEOUT, within};
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingWebhookConfiguration, apps::v1::Deployment,
};
use kube::{Client, api::ListParams};

const OURS: [&str; 2] = [
    "topology.capi-wasm.cluster.x-k8s.io",
    "deletion.capi-wasm.cluster.x-k8s.io",
];
const STOCK: [&str; 2] = [
    "validation.cluster.cluster.x-k8s.io",
    "validation.clusterclass.cluster.x-k8s.io",
];
const EXEMPTION: &str = "left-to-capi-wasm";
/// Its namespace and name, as `clusterctl` installs it. One that runs elsewhere cannot be checked.
const MANAGER: (&str, &str) = ("capi-system", "capi-controller-manager");
const WHILE_WAITING: Duration = Duration::from_secs(2);
/// `clusterctl upgrade` undoes the arrangement.
const WHILE_WORKING: Duration = Duration::from_secs(20);

/// Tells what is missing, whenever that changes, until nothing is.
pub(crate) async fn complete(client: &Client) {
    let mut told = Vec::new();
    loop {
        let gaps = gaps(client)
            .await
            .unwrap_or_else(|error| vec![format!("cannot check the arrangement: {error}")]);
        if gaps.is_empty() {
            return;
        }
        if gaps != told {
            gaps.iter().for_each(|missing| {
                tracing::error!(missing, "not reconciling; see docs/controller.md")
            });
        }
        told = gaps;
        tokio::time::sleep(WHILE_WAITING).await;
    }
}

/// Returns once something is known to be missing.
pub(crate) async fn broken(client: &Client) {
    loop {
        tokio::time::sleep(WHILE_WORKING).await;
        if gaps(client).await.is_ok_and(|gaps| !gaps.is_empty()) {
            return;
        }
    }
}

async fn gaps(client: &Client) -> Result<Vec<String>, ApiError> {
    let configurations = kube::Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let configurations =
        within(REQUEST_TIMEOUT, configurations.list(&ListParams::default())).await?;
    let webhooks: Vec<_> = configurations
        .into_iter()
        .flat_map(|it| it.webhooks.unwrap_or_default())
        .collect();

    let absent = OURS
        .into_iter()
        .filter(|name| webhooks.iter().all(|webhook| webhook.name != *name));
    let mut gaps: Vec<String> = absent
        .map(|name| format!("the webhook {name} is not registered"))
        .collect();
    for webhook in webhooks
        .iter()
        .filter(|webhook| STOCK.contains(&webhook.name.as_str()))
    {
        if webhook
            .match_conditions
            .iter()
            .flatten()
            .all(|condition| condition.name != EXEMPTION)
        {
            gaps.push(format!(
                "the stock webhook {} lacks the match condition {EXEMPTION}",
                webhook.name
            ));
        }
    }
    let deployments = kube::Api::<Deployment>::namespaced(client.clone(), MANAGER.0);
    let manager = within(REQUEST_TIMEOUT, deployments.get_opt(MANAGER.1)).await?;
    gaps.extend(
        manager
            .and_then(manager_gap)
            .map(|gap| format!("the Deployment {} {gap}", MANAGER.1)),
    );
    Ok(gaps)
}

fn manager_gap(manager: Deployment) -> Option<&'static str> {
    let (containers, status) = (
        manager.spec?.template.spec?.containers,
        manager.status.unwrap_or_default(),
    );
    let arguments: Vec<String> = containers
        .into_iter()
        .flat_map(|it| it.args.unwrap_or_default())
        .collect();
    let is_on = |gate: &str| {
        arguments
            .iter()
            .any(|argument| argument.contains(&format!("{gate}=true")))
    };
    if is_on("ClusterTopology") {
        Some("needs ClusterTopology=false, or two controllers write the same objects")
    } else if !is_on("RuntimeSDK") {
        Some("needs RuntimeSDK=true, or no extension's handlers are discovered")
    } else if status.observed_generation != manager.metadata.generation
        || status.updated_replicas != status.replicas
    {
        Some("still has pods from before its last change")
    } else {
        None
    }
}
