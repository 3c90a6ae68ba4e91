//! Request bodies, within a limit for each and one for all together.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, Bytes, HttpBody},
    http::StatusCode,
};
use futures::StreamExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    memory_pool::{MemoryPool, Reservation},
    refusal::Refusal,
};

/// About what a request takes without its body, so that very many empty ones count too.
const REQUEST_OVERHEAD_BYTES: usize = 16 << 10;
/// We reserve up to this much of the announced length at once, which spares most requests any copying. The rest is
/// reserved as it arrives, so that announcing a large body cannot take memory from others.
const MAX_ADVANCE_BYTES: usize = 1 << 20;
/// How long we go on reading a body that is too large. A caller that is still sending would otherwise see a reset
/// connection instead of our answer.
const DRAIN_TIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct BodyReader {
    pub(super) max_body_bytes: usize,
    pool: MemoryPool,
}

impl BodyReader {
    pub(super) fn new(max_body_bytes: usize, max_total_bytes: usize) -> Self {
        Self {
            max_body_bytes,
            pool: MemoryPool::new(max_total_bytes),
        }
    }

    /// Reads the body and answers it, while its memory is reserved. `parsed_size` says how much more memory the body
    /// will take once it is parsed, or refuses it.
    pub(super) async fn handle<T>(
        &self,
        body: Body,
        deadline: Instant,
        parsed_size: impl FnOnce(&[u8]) -> Result<usize, Refusal>,
        answer: impl AsyncFnOnce(Bytes) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let reservation = self.pool.reserve(REQUEST_OVERHEAD_BYTES);
        let work = async {
            let Ok(read) = timeout_at(deadline, self.read(body, &reservation)).await else {
                return Err(Refusal::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body did not arrive in time",
                ));
            };
            let bytes = read?;
            if !reservation.grow(parsed_size(&bytes)?) {
                return Err(evicted());
            }
            answer(bytes).await
        };
        match reservation.run_until_evicted(work).await {
            Some(result) => result,
            None => Err(evicted()),
        }
    }

    async fn read(&self, body: Body, reservation: &Reservation) -> Result<Bytes, Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut chunks = body.into_data_stream();
        if announced > self.max_body_bytes {
            return Err(self.refuse_for_size(chunks));
        }
        let first_capacity = announced.min(MAX_ADVANCE_BYTES);
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::bad_request("the body was cut short"))?;
            let needed = bytes.len() + chunk.len();
            if needed > self.max_body_bytes {
                return Err(self.refuse_for_size(chunks));
            }
            // We grow the buffer ourselves, so that the pool knows of every byte before it is allocated.
            if needed > bytes.capacity() {
                let doubled = 2 * bytes.capacity();
                let capacity = doubled
                    .clamp(first_capacity, self.max_body_bytes)
                    .max(needed);
                if !reservation.grow(capacity - bytes.capacity()) {
                    return Err(evicted());
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    fn refuse_for_size(&self, rest: BodyDataStream) -> Refusal {
        tokio::spawn(timeout(DRAIN_TIME, drain(rest)));
        let limit = self.max_body_bytes;
        Refusal::too_large(format!(
            "the body exceeds the limit of {limit} bytes (--max-body)"
        ))
    }
}

async fn drain(mut chunks: BodyDataStream) {
    while let Some(Ok(_discarded)) = chunks.next().await {}
}

fn evicted() -> Refusal {
    Refusal::unavailable(
        "this is the largest of requests that together exceed their memory limit (--max-bodies)",
    )
}
