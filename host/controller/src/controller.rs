//! The controller's life: check that it may run, wait for the lease, work until it is lost or told to stop.

use std::time::Instant;

use capi_extension::{Operations, Router};
use capi_topology::{Release, keys};
use kube::{Client, api::ListParams};
use tokio::{runtime::Handle, sync::mpsc};

use crate::{
    api::{Api, ApiError, Collection},
    cache::Cache,
    class::Classes,
    lease::{Elector, LeaseOptions, Mandate},
    lifecycle,
    metrics::Metrics,
    queue,
    term::Term,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Whose output to give.
    pub release: Release,
    /// `None` for all.
    pub namespace: Option<String>,
    /// How many Clusters and classes are reconciled at once.
    pub concurrency: usize,
    /// `None` to work without leader election.
    pub lease: Option<LeaseOptions>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use the management cluster: {0}")]
    Api(String),
    #[error("{0}")]
    LifecycleHooks(String),
    #[error("cannot take the lease: {0}")]
    Lease(String),
}

impl From<ApiError> for StartError {
    fn from(error: ApiError) -> Self {
        Self::Api(error.message)
    }
}

struct Controller {
    api: Api,
    router: Router,
    options: Options,
    metrics: Metrics,
    operations: Operations,
}

/// Reconciles managed topologies until [`Operations::stop`] is called.
pub async fn run(client: Client, router: Router, options: Options, operations: Operations) -> Result<(), StartError> {
    let (api, metrics) = (Api::new(client.clone()), Metrics::register(&operations));
    let controller = Controller { api, router, options, metrics, operations };
    let Controller { options, operations, .. } = &controller;
    controller.check().await?;
    // A replica that waits for the lease is ready too, or a rolling update could never finish.
    operations.set_ready();

    let Some(lease) = options.lease.clone() else {
        controller.lead(Mandate::default()).await;
        return Ok(());
    };
    let mut elector = Elector::new(client, lease);
    while !operations.stop.is_cancelled() {
        let mandate = tokio::select! {
            mandate = elector.campaign() => mandate.map_err(|error| StartError::Lease(error.message))?,
            () = operations.stop.cancelled() => break,
        };
        tokio::select! {
            () = controller.lead(mandate.clone()) => {}
            () = elector.hold(&mandate) => tracing::warn!("the lease is lost"),
        }
        // Jobs run on threads, which nothing can stop; this keeps them from writing.
        mandate.end_at(Instant::now());
        controller.metrics.leader.set(0);
        controller.metrics.failing.set(0);
    }
    elector.release().await;
    Ok(())
}

impl Controller {
    async fn check(&self) -> Result<(), StartError> {
        let namespace = self.options.namespace.as_deref();
        let nothing = ListParams::default().fields("metadata.name=-");
        self.api.list(&Collection::new(keys::API_VERSION, "ClusterClass", namespace), nothing).await?;
        let configs = match self.api.list(&lifecycle::extension_configs(), ListParams::default()).await {
            Err(error) if error.is_not_found() => Vec::new(),
            listed => listed?.0,
        };
        let objection = lifecycle::objection(&self.api, &configs, namespace).await?;
        objection.map_or(Ok(()), |why| Err(StartError::LifecycleHooks(why)))
    }

    /// Each term starts with empty caches, so it sees all that the last leader wrote.
    async fn lead(&self, mandate: Mandate) {
        let Options { release, namespace, concurrency, .. } = self.options.clone();
        tracing::info!(cluster_api = %release, namespace, "leading");
        self.metrics.leader.set(1);
        let (notify, notices) = mpsc::unbounded_channel();
        let term = Term {
            api: self.api.clone(),
            runtime: Handle::current(),
            cache: Cache::new(self.api.clone(), namespace.clone(), notify),
            classes: Classes::new(release),
            router: self.router.clone(),
            mandate,
            metrics: self.metrics.clone(),
        };
        queue::work(term, notices, namespace, concurrency, self.operations.stop.cancelled()).await;
    }
}
