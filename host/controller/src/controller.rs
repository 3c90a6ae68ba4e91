//! Starts and stops the controller. A replica waits for the Lease, checks the installation, and then reconciles until
//! it loses the Lease or is told to stop.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_management::{Api, ApiError, Collection, ExtensionConfigs, LeaseGuard};
use kube::Client;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    cache::Cache, classes::Classes, context::Context, dispatch, engine::Engine,
    installation::Installation, lease, metrics::Metrics, options::Options, webhook::Webhook,
};

/// Any other kind is watched from the first time that it is read.
const WATCHED_KINDS: [&str; 5] = [
    "Cluster",
    "ClusterClass",
    "MachineDeployment",
    "MachinePool",
    "MachineSet",
];

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use the management cluster: {0}")]
    Api(ApiError),
    #[error("cannot take the lease: {0}")]
    Lease(ApiError),
}

pub struct Controller {
    api: Api,
    extensions: Arc<dyn Extensions + Send>,
    options: Options,
    metrics: Metrics,
}

impl Controller {
    /// Blocks while it checks that the management cluster is one that it can serve.
    pub fn new(
        client: Client,
        extensions: Arc<dyn Extensions + Send>,
        options: Options,
        metrics: Metrics,
    ) -> Result<Self, StartError> {
        let api = Api::new(client);
        let classes = Collection::core("ClusterClass", options.namespace.as_deref());
        // No object has this name, so the list only shows that the kind is served and that we may read it.
        api.named(&classes, "-").map_err(StartError::Api)?;
        Ok(Self {
            api,
            extensions,
            options,
            metrics,
        })
    }

    pub fn webhook(&self) -> Webhook {
        Webhook {
            api: self.api.clone(),
            extensions: self.extensions.clone(),
            options: self.options.clone(),
        }
    }

    /// Reconciles managed topologies until `stop` is cancelled.
    pub async fn run(self, stop: CancellationToken) -> Result<(), StartError> {
        let lead = async |lease_guard| self.lead(lease_guard, &stop).await;
        lease::while_leading(
            &self.api,
            self.options.lease.clone(),
            &self.metrics,
            &stop,
            lead,
        )
        .await
        .map_err(StartError::Lease)
    }

    /// Reconciles whenever the installation is complete, until `stop` is cancelled.
    async fn lead(&self, lease_guard: LeaseGuard, stop: &CancellationToken) {
        let options = &self.options;
        tracing::info!(cluster_api = %options.release, namespace = options.namespace, "leading");
        let mut installation = Installation::new(self.api.clone(), options.release);
        loop {
            let complete = installation.wait_until_complete();
            if stop.run_until_cancelled(complete).await.is_none() {
                return;
            }
            // A child token is also cancelled when its parent is.
            let stop_reconciling = stop.child_token();
            let watch_installation = async {
                let broken = installation.wait_until_broken();
                stop_reconciling.run_until_cancelled(broken).await;
                stop_reconciling.cancel();
            };
            tokio::join!(
                self.reconcile(&lease_guard, &stop_reconciling),
                watch_installation
            );
            self.metrics.clear_leader_gauges();
        }
    }

    async fn reconcile(&self, lease_guard: &LeaseGuard, stop: &CancellationToken) {
        let (sender, notices) = mpsc::unbounded_channel();
        let options = &self.options;
        let cache = Cache::new(
            self.api.clone(),
            options.namespace.clone(),
            options.reads_nodes,
            sender,
        );
        for kind in WATCHED_KINDS {
            cache.watch(Collection::core(kind, options.namespace.as_deref()));
        }
        cache.watch(Collection::extension_configs());
        cache.notify_of_modules();
        let context = Context {
            api: self.api.under(lease_guard.clone()),
            cache,
            metrics: self.metrics.clone(),
            namespace: options.namespace.clone(),
        };
        let engine = Engine {
            classes: Classes::new(self.extensions.clone(), options.clone()),
            configs: ExtensionConfigs::new(self.api.clone()),
            extensions: self.extensions.clone(),
            options: options.clone(),
        };
        dispatch::run(context, engine, options.concurrency, notices, stop).await;
    }
}
