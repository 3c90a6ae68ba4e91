//! Keeps a replica from writing once its Lease may have passed to another.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::ApiError;

/// How soon a request that is waiting for its answer is abandoned.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Holds the time at which writes must stop. The default has no such time, and clones share it.
#[derive(Clone, Default)]
pub struct LeaseGuard(Arc<Mutex<Option<Instant>>>);

impl LeaseGuard {
    pub fn check(&self) -> Result<(), ApiError> {
        match *self.0.lock() {
            Some(end) if end <= Instant::now() => Err(ApiError::NotLeader),
            _ => Ok(()),
        }
    }

    pub fn end_at(&self, end: Instant) {
        *self.0.lock() = Some(end);
    }

    /// Runs a request, and abandons it once the guard has ended. The client retries inside a request, so the guard is
    /// checked before every step of the request and not only at its start.
    pub async fn bound<T>(&self, request: impl Future<Output = T>) -> Result<T, ApiError> {
        let mut request = pin!(request);
        let mut timer = tokio::time::interval(CHECK_EVERY);
        poll_fn(|context| {
            // Using up the ticks that are due makes the timer wake this task at the next one.
            while timer.poll_tick(context).is_ready() {}
            if let Err(error) = self.check() {
                return Poll::Ready(Err(error));
            }
            request.as_mut().poll(context).map(Ok)
        })
        .await
    }
}
