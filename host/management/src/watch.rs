//! kube's watcher, with pauses after failures.
//!
//! kube's own back-off starts over at the `Init` before each attempt, so a list that keeps failing never slows down.

use std::{fmt::Debug, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Resource,
    api::DynamicObject,
    runtime::watcher::{Config, Error, Event, watcher},
};
use serde::de::DeserializeOwned;

use crate::{Api, ApiError, Collection};

/// The API server ends a watch after this, and kube one that outlives it by five seconds: a dead connection is silent.
const RENEW_SECONDS: u32 = 45;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// Short, so that work resumes soon after an outage.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A kind that is not served may stay so for good.
const LONGEST_PAUSE_IF_UNSERVED: Duration = Duration::from_secs(30);

/// Passes on every event and failure, for ever. `what` names the objects in the log.
pub async fn follow<K>(
    what: &str,
    api: kube::Api<K>,
    config: Config,
    mut see: impl FnMut(Result<Event<K>, ApiError>),
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (mut events, mut pause) = (
        pin!(watcher(api, config.timeout(RENEW_SECONDS))),
        Pause::default(),
    );
    while let Some(event) = events.next().await {
        let error = match event {
            Ok(event) => {
                if !matches!(event, Event::Init | Event::InitApply(_)) {
                    pause = Pause::default();
                }
                see(Ok(event));
                continue;
            }
            Err(
                Error::InitialListFailed(error)
                | Error::WatchStartFailed(error)
                | Error::WatchFailed(error),
            ) => error.into(),
            Err(Error::WatchError(status)) => kube::Error::Api(status).into(),
            Err(other) => ApiError::Client(Arc::new(other)),
        };
        see(Err(error.clone()));
        pause.after(what, &error).await;
    }
}

impl Api {
    /// [`follow`] for a collection, whose kind need not be served yet.
    pub async fn follow(
        self,
        of: Collection,
        config: Config,
        mut see: impl FnMut(Result<Event<DynamicObject>, ApiError>),
    ) {
        let (what, mut pause) = (format!("{} objects", of.kind), Pause::default());
        loop {
            match self.discover(&of).await {
                Ok(objects) => return follow(&what, objects, config, see).await,
                Err(error) => {
                    see(Err(error.clone()));
                    pause.after(&what, &error).await;
                }
            }
        }
    }
}

/// Backs off, and logs a run of like failures once.
#[derive(Default)]
struct Pause {
    length: Duration,
    code: Option<u16>,
}

impl Pause {
    async fn after(&mut self, what: &str, error: &ApiError) {
        match error.code() {
            code if code == self.code && !self.length.is_zero() => {}
            Some(404 | 410) => tracing::info!(%error, "not watching {what} for now"),
            _ => tracing::warn!(%error, "cannot watch {what}"),
        }
        let longest = if error.is_not_found() {
            LONGEST_PAUSE_IF_UNSERVED
        } else {
            LONGEST_PAUSE
        };
        *self = Self {
            length: (self.length * 2).clamp(FIRST_PAUSE, longest),
            code: error.code(),
        };
        tokio::time::sleep(self.length).await;
    }
}
