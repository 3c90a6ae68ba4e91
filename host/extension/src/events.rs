//! Failures as Events, because Cluster API 1.13 leaves their text out of its conditions.

use std::{sync::Arc, time::Duration};

use capi_management::{Event, spawn};
use capi_modules::is_object_name;
use capi_topology::Key;
use kube::runtime::events::EventType;
use moka::sync::Cache;
use tokio::sync::Semaphore;

/// A failing call is retried often, so one module's failures on one object get only one Event in this time.
const QUIET_FOR: Duration = Duration::from_secs(60);
/// Spares the API server when a whole fleet fails. The Clusters that are left out get their Event on a later retry.
const MAX_CONCURRENT_WRITES: usize = 8;
/// Enough for several modules on each of 10,000 Clusters. A report that is forgotten only repeats its Event early.
const MAX_REMEMBERED_REPORTS: u64 = 50_000;

pub(crate) struct Events {
    cluster: kube::Client,
    /// The objects and modules that were reported lately.
    reported: Cache<(Key, String), ()>,
    writes: Arc<Semaphore>,
}

impl Events {
    pub(crate) fn new(cluster: kube::Client) -> Self {
        let reported = Cache::builder()
            .max_capacity(MAX_REMEMBERED_REPORTS)
            .time_to_live(QUIET_FOR)
            .build();
        Self {
            cluster,
            reported,
            writes: Arc::new(Semaphore::new(MAX_CONCURRENT_WRITES)),
        }
    }

    /// Writes in the background, so that a slow API server delays no answer.
    pub(crate) fn report(
        &self,
        about: Key,
        uid: Option<String>,
        action: &'static str,
        module: &str,
        note: String,
    ) {
        // The names come from a request, and go into a URL.
        if !is_object_name(&about.namespace) || !is_object_name(&about.name) {
            return;
        }
        let Ok(permit) = self.writes.clone().try_acquire_owned() else {
            return;
        };
        let report = (about.clone(), module.to_owned());
        let is_new = self.reported.entry(report).or_insert(()).is_fresh();
        if !is_new {
            return;
        }
        let event = Event {
            about,
            uid,
            type_: EventType::Warning,
            reason: "ModuleFailed",
            action,
            note,
        };
        let write = event.publish(self.cluster.clone());
        spawn(async move {
            let _permit = permit;
            write.await
        });
    }
}
