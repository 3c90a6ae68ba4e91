//! What the jobs of one term of leadership share, and the only way in which they write.

use capi_extension::Router;
use capi_topology::{Diagnostic, Diagnostics, Key, Objects, ReadError, json::text};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::{
    api::{Api, ApiError, Collection, timed},
    cache::Cache,
    class::Classes,
    lease::Mandate,
    metrics::Metrics,
    object::has_lost_managers,
};

/// Other controllers write a new Cluster's status several times a second.
const EDIT_TRIES: usize = 5;
/// The API server's limit.
const NOTE_BYTES: usize = 1024;

/// Why a job failed, in the same words each time. It may quote variable values, so it is never logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Failure(pub(crate) String);

macro_rules! failure_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self(error.to_string())
            }
        }
    )*};
}
failure_from!(ApiError, ReadError, Diagnostic, Diagnostics);

/// Its methods block.
pub(crate) struct Term {
    pub(crate) api: Api,
    pub(crate) runtime: Handle,
    pub(crate) cache: Cache,
    pub(crate) classes: Classes,
    pub(crate) router: Router,
    pub(crate) mandate: Mandate,
    pub(crate) metrics: Metrics,
}

impl Term {
    pub(crate) fn apply(&self, body: &Value) -> Result<Value, ApiError> {
        self.write("apply", self.api.apply(body, false)).inspect(|applied| self.cache.learn(applied.clone()))
    }

    pub(crate) fn mend_managers(&self, object: &Value) -> Result<(), ApiError> {
        if has_lost_managers(object) {
            self.cache.learn(self.write("patch", self.api.mend_managers(object))?);
        }
        Ok(())
    }

    pub(crate) fn delete(&self, object: &Value) -> Result<(), ApiError> {
        match self.write("delete", self.api.delete(object))? {
            Some(held_back) => self.cache.learn(held_back),
            None => self.cache.learn_deletion(object),
        }
        Ok(())
    }

    /// Sends the merge patch that `patch_for` wants for the object as it is now, and says whether there was one.
    /// It is asked again if someone else writes first, and not at all once the object is gone.
    pub(crate) fn edit(&self, object: &Value, patch_for: impl Fn(&Value) -> Option<Value>) -> Result<bool, Failure> {
        let (key, Collection { version, .. }) = (Key::of(object), Collection::of(object));
        for _ in 0..EDIT_TRIES {
            let latest = self.cache.get(&key, Some(&version))?;
            let latest = latest.filter(|latest| latest["metadata"]["uid"] == object["metadata"]["uid"]);
            let Some((patch, latest)) = latest.and_then(|latest| Some((patch_for(&latest)?, latest))) else {
                return Ok(false);
            };
            match self.write("patch", self.api.patch(&latest, patch)) {
                Ok(patched) => {
                    self.cache.learn(patched);
                    return Ok(true);
                }
                Err(error) if error.is_conflict() || error.is_not_found() => self.cache.refresh(&key, &version)?,
                Err(error) => {
                    tracing::warn!(object = %key, status = error.code, "a patch failed");
                    return Err(Failure(format!("cannot patch {key}: {error}")));
                }
            }
        }
        Err(Failure(format!("cannot patch {key}: others keep changing it")))
    }

    /// An Event that cannot be written fails nothing.
    pub(crate) fn record(&self, about: &Value, type_: EventType, reason: &str, note: &str) {
        let field = |value: &Value| Some(text(value).to_owned());
        let metadata = &about["metadata"];
        let reference = ObjectReference {
            api_version: field(&about["apiVersion"]),
            kind: field(&about["kind"]),
            namespace: field(&metadata["namespace"]),
            name: field(&metadata["name"]),
            uid: field(&metadata["uid"]),
            ..ObjectReference::default()
        };
        let note = Some(note[..note.floor_char_boundary(NOTE_BYTES)].to_owned());
        let event = Event { type_, reason: reason.to_owned(), note, action: "Reconcile".to_owned(), secondary: None };
        // A shared recorder would count a new note as a repeat of the previous one, and lose its text.
        let reporter = Reporter { controller: "capi-wasm".to_owned(), instance: std::env::var("HOSTNAME").ok() };
        let recorder = Recorder::new(self.api.client.clone(), reporter);
        if self.mandate.is_valid()
            && let Err(error) = self.runtime.block_on(timed(recorder.publish(&event, &reference)))
        {
            tracing::warn!(status = error.code, "cannot write an Event");
        }
    }

    fn write<T>(&self, verb: &'static str, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        if !self.mandate.is_valid() {
            return Err(ApiError::unanswered("this replica does not hold the lease"));
        }
        self.metrics.wrote(verb);
        self.runtime.block_on(request)
    }
}
