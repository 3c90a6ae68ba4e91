//! Checks that the management cluster leaves topologies, and their validation, to this controller.
//!
//! The controller reconciles only while this check passes, and no flag turns it off.

use std::time::Duration;

use capi_management::{Api, ApiError, REQUEST_TIMEOUT, StockManager, newer_than_told, within};
use capi_topology::{FeatureGate, Release};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingWebhook, ValidatingWebhookConfiguration,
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
const PERIOD_WHILE_WAITING: Duration = Duration::from_secs(2);
/// The checks go on while the controller works, because `clusterctl upgrade` undoes the installation.
const PERIOD_WHILE_WORKING: Duration = Duration::from_secs(20);

pub(crate) struct Installation {
    api: Api,
    /// The release that the controller was told to follow.
    told: Release,
    /// The last warning about a newer release, so that it is logged only once.
    release_warning: Option<String>,
}

impl Installation {
    pub(crate) fn new(api: Api, told: Release) -> Self {
        Self {
            api,
            told,
            release_warning: None,
        }
    }

    /// Returns once nothing is missing. Until then it logs what is missing, whenever that changes.
    pub(crate) async fn wait_until_complete(&mut self) {
        let mut logged = Vec::new();
        loop {
            let problems = match self.find_problems().await {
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
    pub(crate) async fn wait_until_broken(&mut self) {
        loop {
            tokio::time::sleep(PERIOD_WHILE_WORKING).await;
            match self.find_problems().await {
                Ok(problems) if problems.is_empty() => {}
                Ok(_) => return,
                Err(error) if matches!(error.code(), Some(401 | 403)) => return,
                // An outage stops every controller's writes alike, and giving up the caches would prolong it.
                Err(error) => tracing::warn!(%error, "cannot check the installation"),
            }
        }
    }

    async fn find_problems(&mut self) -> Result<Vec<String>, ApiError> {
        let webhooks = validating_webhooks(&self.api.client).await?;
        let mut problems = problems_of_webhooks(&webhooks);

        let manager = StockManager::find(&self.api.client).await?;
        let installed = self.api.installed_release(manager.as_ref()).await?;
        self.warn_if_newer(installed);
        // The defaults of the gates are those of the release that runs, whatever the controller was told.
        let release = installed.map_or(self.told, |installed| installed.max(self.told));
        if let Some(manager) = manager
            && let Some(problem) = problem_of_manager(&manager, release)
        {
            problems.push(format!("the Deployment {} {problem}", StockManager::NAME));
        }
        Ok(problems)
    }

    /// The controller goes on as it was told, because following another release by itself could replace machines.
    fn warn_if_newer(&mut self, installed: Option<Release>) {
        let warning = newer_than_told(installed, self.told);
        if warning != self.release_warning
            && let Some(warning) = &warning
        {
            tracing::warn!("{warning}");
        }
        self.release_warning = warning;
    }
}

fn problems_of_webhooks(webhooks: &[ValidatingWebhook]) -> Vec<String> {
    let mut problems = Vec::new();
    for name in OUR_WEBHOOKS {
        if !webhooks.iter().any(|webhook| webhook.name == name) {
            problems.push(format!("the webhook {name} is not registered"));
        }
    }
    for webhook in webhooks {
        let name = webhook.name.as_str();
        if STOCK_WEBHOOKS.contains(&name) && !has_exemption(webhook) {
            problems.push(format!(
                "the stock webhook {name} lacks the match condition {EXEMPTION}"
            ));
        }
    }
    problems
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

fn problem_of_manager(manager: &StockManager, release: Release) -> Option<&'static str> {
    if manager.is_on(FeatureGate::ClusterTopology, release) != Some(false) {
        Some("needs ClusterTopology=false, or two controllers write the same objects")
    } else if manager.is_on(FeatureGate::RuntimeSdk, release) != Some(true) {
        Some("needs RuntimeSDK=true, or no extension's handlers are discovered")
    } else if !manager.is_rolled_out() {
        Some("still has pods from before its last change")
    } else {
        None
    }
}
