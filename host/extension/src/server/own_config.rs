//! Following this server's own ExtensionConfig.

use std::time::Duration;

use capi_management::{Api, Collection, spawn};
use kube::runtime::watcher::{Config, Event};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) enum Found {
    NotYet,
    Unreadable,
    Absent,
    Config(Value),
}

/// The latest finding about one ExtensionConfig.
pub(super) struct OwnConfig(watch::Receiver<Found>);

impl OwnConfig {
    pub(super) fn follow(api: Api, name: String) -> Self {
        let (sender, found) = watch::channel(Found::NotYet);
        spawn(watch_config(api, name, sender));
        Self(found)
    }

    pub(super) fn latest(&mut self) -> Found {
        self.0.borrow_and_update().clone()
    }

    /// Waits for a change. Unless the work on the last finding is done, it waits only until that should be retried.
    pub(super) async fn wait(&mut self, is_done: bool) {
        // The sender lives as long as the process.
        if is_done {
            _ = self.0.changed().await;
        } else {
            _ = timeout(RETRY_PAUSE, self.0.changed()).await;
        }
    }
}

/// A watch that fails later leaves the last finding in place, so an outage neither opens nor closes the port.
async fn watch_config(api: Api, name: String, found: watch::Sender<Found>) {
    let config = Config::default().fields(&format!("metadata.name={name}"));
    let mut listed = Found::Absent;
    api.follow(
        Collection::extension_configs(),
        config,
        |event| match event {
            Ok(Event::Init) => listed = Found::Absent,
            Ok(Event::InitApply(config)) => listed = Found::Config(json!(config)),
            Ok(Event::InitDone) => _ = found.send_replace(listed.clone()),
            Ok(Event::Apply(config)) => _ = found.send_replace(Found::Config(json!(config))),
            Ok(Event::Delete(_)) => _ = found.send_replace(Found::Absent),
            Err(_) => {
                if matches!(*found.borrow(), Found::NotYet) {
                    found.send_replace(Found::Unreadable);
                }
            }
        },
    )
    .await;
}
