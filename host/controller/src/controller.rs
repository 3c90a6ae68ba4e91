//! The controller's life: check that it may run, wait for the lease, work until it is lost or told to stop.

use std::{sync::Arc, time::Instant};

use capi_hooks::Extensions;
use capi_management::{Api, ApiError, Collection, ExtensionConfigs, LeaseGuard};
use kube::Client;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    arrangement, cache::Cache, classes::Classes, context::Context, dispatch, lease::Elector,
    metrics::Metrics, options::Options, webhook::Webhook,
};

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
        let Some(lease) = self.options.lease.clone() else {
            self.lead(LeaseGuard::default(), &stop).await;
            return Ok(());
        };
        let mut elector = Elector::new(self.api.client.clone(), lease);
        while !stop.is_cancelled() {
            let Some(lease_guard) = stop.run_until_cancelled(elector.campaign()).await else {
                break;
            };
            let lease_guard = lease_guard.map_err(StartError::Lease)?;
            tokio::select! {
                () = self.lead(lease_guard.clone(), &stop) => {}
                () = elector.hold(&lease_guard) => tracing::warn!("the lease is lost"),
            }
            // Jobs run on threads, which nothing can stop; this keeps them from writing.
            lease_guard.end_at(Instant::now());
            self.metrics.leader.set(0);
            self.metrics.end_term();
        }
        elector.release().await;
        Ok(())
    }

    async fn lead(&self, lease_guard: LeaseGuard, stop: &CancellationToken) {
        let Self {
            api,
            options,
            metrics,
            ..
        } = self;
        tracing::info!(cluster_api = %options.release, namespace = options.namespace, "leading");
        metrics.leader.set(1);
        while stop
            .run_until_cancelled(arrangement::complete(&api.client))
            .await
            .is_some()
        {
            let pause = stop.child_token();
            let watch = async {
                pause
                    .run_until_cancelled(arrangement::broken(&api.client))
                    .await;
                pause.cancel();
            };
            tokio::join!(self.work(&lease_guard, &pause), watch);
            metrics.end_term();
        }
    }

    async fn work(&self, lease_guard: &LeaseGuard, stop: &CancellationToken) {
        let Self {
            api,
            extensions,
            options,
            metrics,
        } = self;
        let (notify, notices) = mpsc::unbounded_channel();
        let context = Context {
            api: api.under(lease_guard.clone()),
            cache: Cache::new(api.clone(), options, notify),
            classes: Classes::new(extensions.clone(), options.clone()),
            configs: ExtensionConfigs::new(api.clone()),
            extensions: extensions.clone(),
            metrics: metrics.clone(),
            options: options.clone(),
        };
        dispatch::run(context, notices, stop).await;
    }
}
