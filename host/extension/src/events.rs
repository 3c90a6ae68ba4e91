//! Failures as Events, because Cluster API 1.13 leaves their text out of its conditions.

use std::{sync::Arc, time::Duration};

use capi_management::{Event, spawn};
use capi_modules::is_object_name;
use capi_topology::Key;
use kube::runtime::events::EventType;
use moka::sync::Cache;
use tokio::sync::Semaphore;

/// For one module and one object.
const QUIET_FOR: Duration = Duration::from_secs(60);
/// When a whole fleet fails, the Clusters left out get their Event on a later retry.
const CONCURRENT_WRITES: usize = 8;
const REMEMBERED: u64 = 50_000;

pub(crate) struct Events {
    cluster: kube::Client,
    reported: Cache<(Key, String), ()>,
    writes: Arc<Semaphore>,
}

impl Events {
    pub(crate) fn new(cluster: kube::Client) -> Self {
        let reported = Cache::builder()
            .max_capacity(REMEMBERED)
            .time_to_live(QUIET_FOR)
            .build();
        Self {
            cluster,
            reported,
            writes: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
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
        if is_object_name(&about.namespace)
            && is_object_name(&about.name)
            && let Ok(turn) = self.writes.clone().try_acquire_owned()
            && self
                .reported
                .entry((about.clone(), module.to_owned()))
                .or_insert(())
                .is_fresh()
        {
            let event = Event {
                about,
                uid,
                type_: EventType::Warning,
                reason: "ModuleFailed",
                action,
                note,
            };
            let written = event.publish(self.cluster.clone());
            spawn(async move { (written.await, drop(turn)) });
        }
    }
}
