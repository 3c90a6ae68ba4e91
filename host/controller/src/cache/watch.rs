//! Follows the API server for as long as this replica leads.

use std::{
    fmt::Debug,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use kube::{
    Resource,
    api::{DynamicObject, ObjectMeta},
    runtime::watcher::{self, Event, watcher},
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{mpsc::UnboundedSender, watch};

use super::table::{Notice, Table};
use crate::{
    api::{Api, ApiError, Collection, REQUEST_TIMEOUT},
    lock,
    object::{revision, slim},
};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// Short, so that work resumes soon after an outage.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A kind that is not served may stay so for good.
const LONGEST_PAUSE_IF_UNSERVED: Duration = Duration::from_secs(30);

pub(super) struct Watched {
    pub(super) collection: Collection,
    table: Mutex<Table>,
    /// How the listing went; `None` until the first has ended.
    listed: watch::Sender<Option<Result<(), ApiError>>>,
    notices: UnboundedSender<Notice>,
}

impl Watched {
    pub(super) fn new(collection: Collection, notices: UnboundedSender<Notice>) -> Self {
        Self { collection, table: Mutex::default(), listed: watch::Sender::new(None), notices }
    }

    /// Reads or changes the table, and passes on the news of any change.
    pub(super) fn with<T>(&self, visit: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = lock(&self.table);
        let outcome = visit(&mut table);
        // Nobody listens once the term has ended.
        table.notices.drain(..).for_each(|notice| drop(self.notices.send(notice)));
        outcome
    }

    pub(super) fn is_listed(&self) -> bool {
        *self.listed.borrow() == Some(Ok(()))
    }

    pub(super) async fn wait_until_listed(&self) -> Result<(), ApiError> {
        let mut listed = self.listed.subscribe();
        let outcome = tokio::time::timeout(REQUEST_TIMEOUT, listed.wait_for(Option::is_some)).await;
        match outcome.ok().and_then(|outcome| outcome.ok()?.clone()) {
            Some(Err(error)) if error.is_not_found() && self.collection.is_optional() => Ok(()),
            Some(outcome) => outcome,
            None => Err(self.collection.list_failure(ApiError::unanswered("it takes too long"))),
        }
    }

    pub(super) async fn follow(self: Arc<Self>, api: Api) {
        let mut pause = Pause::default();
        let resource = loop {
            match api.resource(&self.collection).await {
                Ok(resource) => break resource,
                Err(error) => self.fail(error, &mut pause).await,
            }
        };
        let objects: kube::Api<DynamicObject> = match &self.collection.namespace {
            Some(namespace) => kube::Api::namespaced_with(api.client, namespace, &resource),
            None => kube::Api::all_with(api.client, &resource),
        };
        let (mut events, mut newest) = (pin!(watcher(objects, watcher::Config::default())), 0);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    newest = 0;
                    self.with(Table::start_listing);
                }
                Ok(Event::InitApply(object)) => {
                    let object = slim(json!(object));
                    newest = newest.max(revision(&object));
                    self.with(|table| table.list_held(object));
                }
                Ok(Event::InitDone) => {
                    self.with(|table| table.finish_listing(newest));
                    self.listed.send_replace(Some(Ok(())));
                    pause = Pause::default();
                }
                Ok(Event::Apply(object)) => {
                    self.with(|table| table.watch_saw(slim(json!(object))));
                    pause = Pause::default();
                }
                Ok(Event::Delete(object)) => self.with(|table| table.watch_saw_deletion(&json!(object))),
                Err(error) => self.fail(cause(error), &mut pause).await,
            }
        }
    }

    /// After a first list the table stays in use: every write is checked against the API server anyway.
    async fn fail(&self, error: ApiError, pause: &mut Pause) {
        let error = self.collection.list_failure(error);
        if !self.is_listed() {
            self.listed.send_replace(Some(Err(error.clone())));
        }
        pause.after(&self.collection.kind, &error).await;
    }
}

/// Calls `changed` for each object that comes, changes or goes after the first list.
pub(super) async fn follow_metadata<K>(api: kube::Api<K>, config: watcher::Config, changed: impl Fn(&ObjectMeta))
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (mut events, mut pause, mut is_listed) = (pin!(watcher(api, config)), Pause::default(), false);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object)) if is_listed => {
                changed(object.meta());
            }
            Ok(Event::InitDone) => (is_listed, pause) = (true, Pause::default()),
            Ok(_) => {}
            Err(error) => pause.after(&K::kind(&()), &cause(error)).await,
        }
    }
}

fn cause(error: watcher::Error) -> ApiError {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        other => ApiError::unanswered(&other.to_string()),
    }
}

/// Backs off, and logs an error once however often it repeats.
#[derive(Default)]
struct Pause {
    length: Duration,
    logged: Option<ApiError>,
}

impl Pause {
    async fn after(&mut self, kind: &str, error: &ApiError) {
        if self.logged.replace(error.clone()).as_ref() != Some(error) {
            match error.code {
                Some(404 | 410) => tracing::info!(kind, %error, "not watching for now"),
                _ => tracing::warn!(kind, %error, "cannot watch"),
            }
        }
        let longest = if error.is_not_found() { LONGEST_PAUSE_IF_UNSERVED } else { LONGEST_PAUSE };
        self.length = (self.length * 2).clamp(FIRST_PAUSE, longest);
        tokio::time::sleep(self.length).await;
    }
}
