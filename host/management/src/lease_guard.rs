//! A leader's right to write.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
    task::Poll,
    time::{Duration, Instant},
};

use crate::ApiError;

/// How soon a request that is waiting for its answer is abandoned.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// For one term of leadership; the default never ends. Clones share it.
#[derive(Clone, Default)]
pub struct LeaseGuard(Arc<Mutex<Option<Instant>>>);

impl LeaseGuard {
    pub fn check(&self) -> Result<(), ApiError> {
        let end = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if end.is_none_or(|end| Instant::now() < end) {
            Ok(())
        } else {
            Err(ApiError::NotLeader)
        }
    }

    pub fn end_at(&self, end: Instant) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(end);
    }

    /// The client retries inside a request, so the lease guard is checked each time that the request would move on.
    pub async fn bound<T>(&self, request: impl Future<Output = T>) -> Result<T, ApiError> {
        let (mut request, mut checks) = (pin!(request), tokio::time::interval(CHECK_EVERY));
        poll_fn(|context| {
            while checks.poll_tick(context).is_ready() {}
            self.check().map_or_else(
                |lapse| Poll::Ready(Err(lapse)),
                |()| request.as_mut().poll(context).map(Ok),
            )
        })
        .await
    }
}
