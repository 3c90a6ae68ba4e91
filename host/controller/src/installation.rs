//! Checks that the management cluster leaves topologies, and their validation, to this controller.
//!
//! The controller reconciles only while this check passes, and no flag turns it off.

use std::time::Duration;

use capi_management::{ApiError, REQUEST_TIMEOUT, within};
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
};
use kube::{Client, api::ListParams};

const OUR_WEBHOOKS: [&str; 2] = [
    "topology.capi-wasm.cluster.x-k8s.io",
    "deletion.capi-wasm.cluster.x-k8s.io",
];
const STOCK_WEBHOOKS: [&str; 2] = [
    "validation.cluster.cluster.x-k8s.io",
    "validation.clusterclass.cluster.x-k8s.io",
];
/// The match condition by which stock's webhooks skip classes and topologies.
const EXEMPTION: &str = "left-to-capi-wasm";
/// This is where `clusterctl` installs the stock manager. One that runs elsewhere cannot be checked.
const MANAGER_NAMESPACE: &str = "capi-system";
const MANAGER_NAME: &str = "capi-controller-manager";
const PERIOD_WHILE_WAITING: Duration = Duration::from_secs(2);
/// The checks go on while the controller works, because `clusterctl upgrade` undoes the installation.
const PERIOD_WHILE_WORKING: Duration = Duration::from_secs(20);

/// Returns once nothing is missing. Until then it logs what is missing, whenever that changes.
pub(crate) async fn wait_until_complete(client: &Client) {
    let mut logged = Vec::new();
    loop {
        let problems = match find_problems(client).await {
            Ok(problems) => problems,
            Err(error) => vec![format!("cannot check the installation: {error}")],
        };
        if problems.is_empty() {
            return;
        }
        if problems != logged {
            for missing in &problems {
                tracing::error!(missing, "not reconciling; see docs/controller.md");
            }
        }
        logged = problems;
        tokio::time::sleep(PERIOD_WHILE_WAITING).await;
    }
}

/// Returns once something is missing, or the controller is no longer allowed to look.
pub(crate) async fn wait_until_broken(client: &Client) {
    loop {
        tokio::time::sleep(PERIOD_WHILE_WORKING).await;
        match find_problems(client).await {
            Ok(problems) if problems.is_empty() => {}
            Ok(_) => return,
            Err(error) if matches!(error.code(), Some(401 | 403)) => return,
            // An outage stops every controller's writes alike, and giving up the caches would prolong it.
            Err(error) => tracing::warn!(%error, "cannot check the installation"),
        }
    }
}

async fn find_problems(client: &Client) -> Result<Vec<String>, ApiError> {
    let mut problems = Vec::new();
    let webhooks = validating_webhooks(client).await?;
    for name in OUR_WEBHOOKS {
        if !webhooks.iter().any(|webhook| webhook.name == name) {
            problems.push(format!("the webhook {name} is not registered"));
        }
    }
    for webhook in &webhooks {
        let name = webhook.name.as_str();
        if STOCK_WEBHOOKS.contains(&name) && !has_exemption(webhook) {
            problems.push(format!(
                "the stock webhook {name} lacks the match condition {EXEMPTION}"
            ));
        }
    }

    let deployments = kube::Api::<Deployment>::namespaced(client.clone(), MANAGER_NAMESPACE);
    let manager = within(REQUEST_TIMEOUT, deployments.get_opt(MANAGER_NAME)).await?;
    if let Some(manager) = manager
        && let Some(problem) = problem_of_manager(manager)
    {
        problems.push(format!("the Deployment {MANAGER_NAME} {problem}"));
    }
    Ok(problems)
}

async fn validating_webhooks(client: &Client) -> Result<Vec<ValidatingWebhook>, ApiError> {
    let api = kube::Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let configurations = within(REQUEST_TIMEOUT, api.list(&ListParams::default())).await?;
    let mut webhooks = Vec::new();
    for configuration in configurations {
        webhooks.extend(configuration.webhooks.unwrap_or_default());
    }
    Ok(webhooks)
}

fn has_exemption(webhook: &ValidatingWebhook) -> bool {
    let conditions = webhook.match_conditions.as_deref().unwrap_or_default();
    conditions
        .iter()
        .any(|condition| condition.name == EXEMPTION)
}

fn problem_of_manager(manager: Deployment) -> Option<&'static str> {
    let pod = manager.spec?.template.spec?;
    let mut arguments = Vec::new();
    for container in pod.containers {
        arguments.extend(container.args.unwrap_or_default());
    }
    let is_on = |gate: &str| {
        let setting = format!("{gate}=");
        let mut values = arguments.iter().flat_map(|it| it.split(&setting).skip(1));
        // Go also reads `1`, `t`, `T`, `True` and `TRUE` as true.
        values.any(|value| value.starts_with(['1', 't', 'T']))
    };
    let status = manager.status.unwrap_or_default();
    let is_rolled_out = status.observed_generation == manager.metadata.generation
        && status.updated_replicas == status.replicas;

    if is_on("ClusterTopology") {
        Some("needs ClusterTopology=false, or two controllers write the same objects")
    } else if !is_on("RuntimeSDK") {
        Some("needs RuntimeSDK=true, or no extension's handlers are discovered")
    } else if !is_rolled_out {
        Some("still has pods from before its last change")
    } else {
        None
    }
}
