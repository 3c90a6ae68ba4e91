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

/// The API server ends a watch after this time, and kube gives up five seconds later. Nothing else would show that a
/// connection has died in silence.
const RENEW_SECONDS: u32 = 45;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// This is short, so that work resumes soon after an outage.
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
    let mut events = pin!(watcher(api, config.timeout(RENEW_SECONDS)));
    let mut back_off = BackOff::default();
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => {
                // A list that has only begun may still fail, so it does not count as a success.
                let is_listing = matches!(event, Event::Init | Event::InitApply(_));
                if !is_listing {
                    back_off = BackOff::default();
                }
                see(Ok(event));
            }
            Err(error) => {
                let error = api_error(error);
                see(Err(error.clone()));
                back_off.pause_after(what, &error).await;
            }
        }
    }
}

fn api_error(error: Error) -> ApiError {
    match error {
        Error::InitialListFailed(error)
        | Error::WatchStartFailed(error)
        | Error::WatchFailed(error) => error.into(),
        Error::WatchError(status) => kube::Error::Api(status).into(),
        other => ApiError::Client(Arc::new(other)),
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
        let what = format!("{} objects", of.kind);
        let mut back_off = BackOff::default();
        loop {
            match self.discover(&of).await {
                Ok(objects) => return follow(&what, objects, config, see).await,
                Err(error) => {
                    see(Err(error.clone()));
                    back_off.pause_after(&what, &error).await;
                }
            }
        }
    }
}

/// Doubles the pause after each failure, and logs a series of failures with the same status code only once.
#[derive(Default)]
struct BackOff {
    last_pause: Duration,
    last_code: Option<u16>,
}

impl BackOff {
    async fn pause_after(&mut self, what: &str, error: &ApiError) {
        let is_repeat = !self.last_pause.is_zero() && error.code() == self.last_code;
        if !is_repeat {
            match error.code() {
                Some(404 | 410) => tracing::info!(%error, "not watching {what} for now"),
                _ => tracing::warn!(%error, "cannot watch {what}"),
            }
        }
        let longest = if error.is_not_found() {
            LONGEST_PAUSE_IF_UNSERVED
        } else {
            LONGEST_PAUSE
        };
        self.last_pause = (self.last_pause * 2).clamp(FIRST_PAUSE, longest);
        self.last_code = error.code();
        tokio::time::sleep(self.last_pause).await;
    }
}
