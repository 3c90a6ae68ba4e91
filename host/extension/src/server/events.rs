//! Failures as Events on the Cluster, because Cluster API 1.13 leaves their text out of its conditions.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use moka::sync::Cache;
use tokio::{sync::Semaphore, time::timeout};

use super::caller::Caller;
use crate::hook::Hook;

/// For one module and one Cluster.
const QUIET_FOR: Duration = Duration::from_secs(60);
/// When a whole fleet fails, the Clusters left out get their Event on a later retry.
const CONCURRENT_WRITES: usize = 8;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const REMEMBERED: u64 = 50_000;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

pub(super) struct Events {
    cluster: kube::Client,
    reporter: Reporter,
    reported: Cache<[String; 3], ()>,
    writes: Arc<Semaphore>,
}

impl Events {
    pub(super) fn new(cluster: kube::Client) -> Self {
        Self {
            cluster,
            reporter: Reporter { controller: "capi-wasm".to_owned(), instance: std::env::var("HOSTNAME").ok() },
            reported: Cache::builder().max_capacity(REMEMBERED).time_to_live(QUIET_FOR).build(),
            writes: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
        }
    }

    /// Writes in the background, so that a slow API server delays no answer.
    pub(super) fn report(&self, caller: &Caller, hook: Hook, module: &str, message: &str) {
        let Caller { name, namespace, uid, .. } = caller;
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b));
        let Ok(turn) = self.writes.clone().try_acquire_owned() else { return };
        let key = [namespace, name, module].map(str::to_owned);
        if !is_name(namespace) || !is_name(name) || !self.reported.entry(key).or_insert(()).is_fresh() {
            return;
        }
        let cluster = ObjectReference {
            api_version: Some("cluster.x-k8s.io/v1beta2".to_owned()),
            kind: Some("Cluster".to_owned()),
            namespace: Some(namespace.clone()),
            name: Some(name.clone()),
            uid: uid.clone(),
            ..ObjectReference::default()
        };
        let event = Event {
            type_: EventType::Warning,
            reason: "ModuleFailed".to_owned(),
            action: hook.name().to_owned(),
            note: Some(message[..message.floor_char_boundary(NOTE_BYTES)].to_owned()),
            secondary: None,
        };
        // A shared recorder would count a new message as a repeat of the Cluster's previous one, and lose its text.
        let recorder = Recorder::new(self.cluster.clone(), self.reporter.clone());
        tokio::spawn(async move {
            let _turn = turn;
            // Only the code is logged: a refusal may quote the note.
            match timeout(WRITE_TIMEOUT, recorder.publish(&event, &cluster)).await {
                Ok(Ok(())) => {}
                Ok(Err(kube::Error::Api(status))) => tracing::warn!(status = status.code, "an Event was refused"),
                Ok(Err(_)) | Err(_) => tracing::warn!("cannot reach the API server to write an Event"),
            }
        });
    }
}
