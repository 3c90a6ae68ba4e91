//! Watches one collection, and keeps its table up to date for as long as this replica leads.

use std::sync::Arc;

use capi_management::{
    Api, ApiError, Collection, REQUEST_TIMEOUT, managers::slim, view::metadata, wait,
};
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::{mpsc::UnboundedSender, watch},
    time::timeout,
};

use super::table::{Notice, Table};

pub(super) struct Watch {
    collection: Collection,
    table: Mutex<Table>,
    first_list: watch::Sender<FirstList>,
    notices: UnboundedSender<Notice>,
}

#[derive(Clone)]
enum FirstList {
    Running,
    /// The last attempt failed, and another will follow.
    Failed(ApiError),
    Done,
}

impl Watch {
    pub(super) fn new(collection: Collection, notices: UnboundedSender<Notice>) -> Self {
        Self {
            collection,
            table: Mutex::default(),
            first_list: watch::Sender::new(FirstList::Running),
            notices,
        }
    }

    /// Reads or changes the table, and sends a notice of each change.
    pub(super) fn with_table<T>(&self, visit: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.table.lock();
        let result = visit(&mut table);
        for notice in table.notices.drain(..) {
            // Sending fails only once the controller has stopped reconciling.
            let _ = self.notices.send(notice);
        }
        result
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(*self.first_list.borrow(), FirstList::Done)
    }

    pub(super) fn wait_until_listed(&self) -> Result<(), ApiError> {
        let has_ended = |list: &FirstList| !matches!(list, FirstList::Running);
        let mut receiver = self.first_list.subscribe();
        if !has_ended(&receiver.borrow()) {
            wait(async {
                // After a timeout the list is still running, which is reported below.
                let _ = timeout(REQUEST_TIMEOUT, receiver.wait_for(has_ended)).await;
            });
        }
        let first_list = receiver.borrow().clone();
        match first_list {
            FirstList::Done => Ok(()),
            FirstList::Failed(error) if self.collection.is_empty_by(&error) => Ok(()),
            FirstList::Failed(error) => Err(self.collection.list_failure(error)),
            FirstList::Running => Err(self.collection.list_failure(ApiError::Silent)),
        }
    }

    pub(super) async fn run(self: Arc<Self>, api: Api) {
        let mut newest_in_list = 0;
        let on_event = |event| match event {
            Ok(Event::Init) => {
                newest_in_list = 0;
                self.with_table(Table::start_listing);
            }
            Ok(Event::InitApply(object)) => {
                let object = slim(object);
                newest_in_list = newest_in_list.max(metadata(&object).resource_version());
                self.with_table(|table| table.watch_listed(object));
            }
            Ok(Event::InitDone) => {
                self.with_table(|table| table.finish_listing(newest_in_list));
                self.first_list.send_replace(FirstList::Done);
            }
            Ok(Event::Apply(object)) => self.with_table(|table| table.watch_saw(slim(object))),
            Ok(Event::Delete(object)) => {
                self.with_table(|table| table.watch_saw_deletion(&json!(object)));
            }
            Err(error) => {
                // Once it has been filled, the table stays in use, because a pass reads afresh before it writes.
                if !self.is_listed() {
                    self.first_list.send_replace(FirstList::Failed(error));
                }
            }
        };
        api.follow(self.collection.clone(), Config::default(), on_event)
            .await;
    }
}
