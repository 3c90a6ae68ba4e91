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
    /// A failure is only logged, because no work should fail for want of an Event.
    pub async fn publish(self, client: kube::Client) {
        let about = ObjectReference {
            api_version: Some(keys::API_VERSION.to_owned()),
            kind: Some(self.about.kind),
            namespace: Some(self.about.namespace),
            name: Some(self.about.name),
            uid: self.uid,
            ..ObjectReference::default()
        };
        let mut note = self.note;
        note.truncate(note.floor_char_boundary(NOTE_BYTES));
        let event = events::Event {
            type_: self.type_,
            reason: self.reason.into(),
            action: self.action.into(),
            note: Some(note),
            secondary: None,
        };
        let reporter = Reporter {
            controller: "capi-wasm".to_owned(),
            instance: std::env::var("HOSTNAME").ok(),
        };
        // A shared recorder would count a new note as a repeat of the previous one, and lose its text.
        let recorder = Recorder::new(client, reporter);
        if let Err(error) = within(WRITE_TIMEOUT, recorder.publish(&event, &about)).await {
            // Only the code is logged, because a refusal may quote the note.
            tracing::warn!(status = error.code(), "cannot write an Event");
        }
    }
}
