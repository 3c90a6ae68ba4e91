//! `host rollouts`: staged rollouts beside the stock topology controller.
//!
//! Every replica answers stock's calls, and the leader alone keeps the records. The two meet only in the annotations
//! of a Cluster, so any replica may be killed at any moment.
//!
//! | File | Runs on | Job |
//! |---|---|---|
//! | `answer` | Every replica | Notes what a call wants, and replays whatever the record has not released |
//! | `wanted` | Every replica | Compares the call with the live objects |
//! | `fresh`, `class_generations` | Every replica | Read for those two |
//! | `observe` | The leader | Wakes stock, and moves a Cluster's record on by what the last call wanted |
//! | `leader` | The leader | Runs that and the scheduler, unless `host controller` is in charge |

mod answer;
mod class_generations;
mod fresh;
mod leader;
mod observe;
mod wanted;

use std::sync::Arc;

use capi_hooks::Holder;
use capi_management::{Api, Collection};
use kube::Client;
use tokio_util::sync::CancellationToken;

use self::answer::Answerer;
use crate::{
    controller::StartError,
    lease::{self, LeaseOptions},
    metrics::Metrics,
};

pub struct Rollouts {
    api: Api,
    lease: Option<LeaseOptions>,
    metrics: Metrics,
}

impl Rollouts {
    /// Blocks while it checks that the management cluster is one that it can serve.
    pub fn new(
        client: Client,
        lease: Option<LeaseOptions>,
        metrics: Metrics,
    ) -> Result<Self, StartError> {
        let api = Api::new(client);
        // No object has this name, so the list only shows that the kind is served and that we may read it.
        api.named(&Collection::core("ClusterClass", None), "-")
            .map_err(StartError::Api)?;
        Ok(Self {
            api,
            lease,
            metrics,
        })
    }

    pub fn holder(&self) -> Arc<dyn Holder> {
        Arc::new(Answerer::new(self.api.clone()))
    }

    /// Keeps the records and gives out the places whenever this replica leads, until `stop` is cancelled.
    pub async fn run(self, stop: CancellationToken) -> Result<(), StartError> {
        let lead = async |lease_guard| {
            leader::lead(self.api.under(lease_guard), &self.metrics, &stop).await
        };
        lease::while_leading(&self.api, self.lease.clone(), &self.metrics, &stop, lead)
            .await
            .map_err(StartError::Lease)
    }
}
