//! Failures as Events, because Cluster API 1.13 leaves their text out of its conditions.

use std::{sync::Arc, time::Duration};

use capi_modules::is_object_name;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use moka::sync::Cache;
use tokio::{sync::Semaphore, time::timeout};

/// For one module and one object.
const QUIET_FOR: Duration = Duration::from_secs(60);
/// When a whole fleet fails, the Clusters left out get their Event on a later retry.
const CONCURRENT_WRITES: usize = 8;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const REMEMBERED: u64 = 50_000;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

/// The object that an Event is about.
pub(crate) struct Subject<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) uid: Option<&'a str>,
}

/// Reports on objects of one of Cluster API's kinds.
pub(crate) struct Events {
    cluster: kube::Client,
    kind: &'static str,
    reporter: Reporter,
    reported: Cache<[String; 3], ()>,
    writes: Arc<Semaphore>,
}

impl Events {
    pub(crate) fn new(cluster: kube::Client, kind: &'static str) -> Self {
        Self {
            cluster,
            kind,
            reporter: Reporter { controller: "capi-wasm".to_owned(), instance: std::env::var("HOSTNAME").ok() },
            reported: Cache::builder().max_capacity(REMEMBERED).time_to_live(QUIET_FOR).build(),
            writes: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
        }
    }

    /// Writes in the background, so that a slow API server delays no answer.
    pub(crate) fn report(&self, Subject { namespace, name, uid }: Subject<'_>, action: &str, module: &str, note: &str) {
        // The names come from a request, and go into a URL.
        if !is_object_name(namespace) || !is_object_name(name) {
            return;
        }
        let Ok(turn) = self.writes.clone().try_acquire_owned() else { return };
        if !self.reported.entry([namespace, name, module].map(str::to_owned)).or_insert(()).is_fresh() {
            return;
        }
        let subject = ObjectReference {
            api_version: Some("cluster.x-k8s.io/v1beta2".to_owned()),
            kind: Some(self.kind.to_owned()),
            namespace: Some(namespace.to_owned()),
            name: Some(name.to_owned()),
            uid: uid.map(str::to_owned),
            ..ObjectReference::default()
        };
        let event = Event {
            type_: EventType::Warning,
            reason: "ModuleFailed".to_owned(),
            action: action.to_owned(),
            note: Some(note[..note.floor_char_boundary(NOTE_BYTES)].to_owned()),
            secondary: None,
        };
        // A shared recorder would count a new message as a repeat of the object's previous one, and lose its text.
        let recorder = Recorder::new(self.cluster.clone(), self.reporter.clone());
        tokio::spawn(async move {
            let _turn = turn;
            // Only the code is logged: a refusal may quote the note.
            match timeout(WRITE_TIMEOUT, recorder.publish(&event, &subject)).await {
                Ok(Ok(())) => {}
                Ok(Err(kube::Error::Api(status))) => tracing::warn!(status = status.code, "an Event was refused"),
                Ok(Err(_)) | Err(_) => tracing::warn!("cannot reach the API server to write an Event"),
            }
        });
    }
}
