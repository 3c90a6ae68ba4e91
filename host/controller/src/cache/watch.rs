//! One collection, followed for as long as this replica leads.

use std::sync::{Arc, Mutex};

use capi_management::{Api, ApiError, Collection, REQUEST_TIMEOUT, managers::slim, revision, wait};
use kube::runtime::watcher::{Config, Event};
use serde_json::json;
use tokio::sync::{mpsc::UnboundedSender, watch};

use super::table::{Notice, Table};
use crate::sync::lock;

pub(super) struct Watched {
    collection: Collection,
    table: Mutex<Table>,
    /// How the listing went; `None` until the first has ended.
    listed: watch::Sender<Option<Result<(), ApiError>>>,
    notices: UnboundedSender<Notice>,
}

impl Watched {
    pub(super) fn new(collection: Collection, notices: UnboundedSender<Notice>) -> Self {
        Self {
            collection,
            table: Mutex::default(),
            listed: watch::Sender::new(None),
            notices,
        }
    }

    /// Reads or changes the table, and passes on the news of any change.
    pub(super) fn with<T>(&self, visit: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = lock(&self.table);
        let outcome = visit(&mut table);
        // Nobody listens once the term has ended.
        table
            .notices
            .drain(..)
            .for_each(|notice| drop(self.notices.send(notice)));
        outcome
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(*self.listed.borrow(), Some(Ok(())))
    }

    pub(super) fn wait_until_listed(&self) -> Result<(), ApiError> {
        let mut listed = self.listed.subscribe();
        if listed.borrow().is_none() {
            wait(async {
                drop(tokio::time::timeout(REQUEST_TIMEOUT, listed.wait_for(Option::is_some)).await)
            });
        }
        match listed.borrow().clone().unwrap_or(Err(ApiError::Silent)) {
            Err(error) if !self.collection.is_empty_by(&error) => {
                Err(self.collection.list_failure(error))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn follow(self: Arc<Self>, api: Api) {
        let mut newest = 0;
        let see = |event| match event {
            Ok(Event::Init) => {
                newest = 0;
                self.with(Table::start_listing);
            }
            Ok(Event::InitApply(object)) => {
                let object = slim(object);
                newest = newest.max(revision(&object));
                self.with(|table| table.list_held(object));
            }
            Ok(Event::InitDone) => {
                self.with(|table| table.finish_listing(newest));
                self.listed.send_replace(Some(Ok(())));
            }
            Ok(Event::Apply(object)) => self.with(|table| table.watch_saw(slim(object))),
            Ok(Event::Delete(object)) => {
                self.with(|table| table.watch_saw_deletion(&json!(object)))
            }
            // After a first list the table stays in use: every write is checked against the API server anyway.
            Err(_) if self.is_listed() => {}
            Err(error) => drop(self.listed.send_replace(Some(Err(error)))),
        };
        api.follow(self.collection.clone(), Config::default(), see)
            .await;
    }
}
