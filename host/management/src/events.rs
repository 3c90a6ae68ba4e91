//! Events about Clusters and ClusterClasses.

use std::time::Duration;

use capi_topology::{Key, keys};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{self, EventType, Recorder, Reporter};

use crate::within;

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

pub struct Event {
    pub about: Key,
    pub uid: Option<String>,
    pub type_: EventType,
    pub reason: &'static str,
    pub action: &'static str,
    pub note: String,
}

impl Event {
    /// An Event that cannot be written fails nothing.
    pub async fn publish(self, client: kube::Client) {
        let Self {
            about,
            uid,
            type_,
            reason,
            action,
            mut note,
        } = self;
        let [api_version, kind, namespace, name] = [
            keys::API_VERSION.to_owned(),
            about.kind,
            about.namespace,
            about.name,
        ]
        .map(Some);
        let about = ObjectReference {
            api_version,
            kind,
            namespace,
            name,
            uid,
            ..ObjectReference::default()
        };
        note.truncate(note.floor_char_boundary(NOTE_BYTES));
        let event = events::Event {
            type_,
            reason: reason.into(),
            action: action.into(),
            note: Some(note),
            secondary: None,
        };
        // A shared recorder would count a new note as a repeat of the previous one, and lose its text.
        let reporter = Reporter {
            controller: "capi-wasm".to_owned(),
            instance: std::env::var("HOSTNAME").ok(),
        };
        if let Err(error) = within(
            WRITE_TIMEOUT,
            Recorder::new(client, reporter).publish(&event, &about),
        )
        .await
        {
            // Only the code is logged: a refusal may quote the note.
            tracing::warn!(status = error.code(), "cannot write an Event");
        }
    }
}
