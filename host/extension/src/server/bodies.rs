//! Request bodies, within a limit for each and one for all together.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, Bytes, HttpBody},
    http::StatusCode,
};
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

use super::room::{Holding, Room};

/// What a request takes before its body.
const REQUEST_BYTES: usize = 16 << 10;
/// Room is taken for so much on the caller's word, and for the rest as it arrives.
const TRUSTED_BYTES: usize = 1 << 20;
/// A caller that is still sending would see a reset, not our answer, if nobody took the rest.
const DRAIN_TIME: Duration = Duration::from_secs(5);

/// A request that is no call: a status, and why.
pub(super) struct Refusal(pub(super) StatusCode, pub(super) String);

#[derive(Clone)]
pub(super) struct Bodies {
    pub(super) each: usize,
    all: Room,
}

impl Bodies {
    pub(super) fn new(each: usize, all: usize) -> Self {
        Self {
            each,
            all: Room::new(all),
        }
    }

    /// Reads the body and answers it. `parsed_size` says how much more it will take, or refuses it.
    pub(super) async fn handle<T>(
        &self,
        body: Body,
        deadline: Instant,
        parsed_size: impl FnOnce(&[u8]) -> Result<usize, Refusal>,
        answer: impl AsyncFnOnce(Bytes) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let holding = self.all.enter(REQUEST_BYTES);
        let work = async {
            let late = |_| {
                Refusal(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body did not arrive in time".to_owned(),
                )
            };
            let bytes = timeout_at(deadline, self.read(body, &holding))
                .await
                .map_err(late)??;
            if holding.grow(parsed_size(&bytes)?) {
                answer(bytes).await
            } else {
                Err(crowded())
            }
        };
        holding.during(work).await.unwrap_or_else(|| Err(crowded()))
    }

    async fn read(&self, body: Body, holding: &Holding) -> Result<Bytes, Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        if announced > self.each {
            return Err(self.refuse_for_size(chunks));
        }
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| bad_request("the body was cut short"))?;
            let needed = bytes.len() + chunk.len();
            if needed > self.each {
                return Err(self.refuse_for_size(chunks));
            } else if needed > bytes.capacity() {
                let capacity = (2 * bytes.capacity())
                    .clamp(announced.min(TRUSTED_BYTES), self.each)
                    .max(needed);
                if !holding.grow(capacity - bytes.capacity()) {
                    return Err(crowded());
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    fn refuse_for_size(&self, mut rest: BodyDataStream) -> Refusal {
        tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move {
            while let Some(Ok(_)) = rest.next().await {}
        }));
        too_large(format!(
            "the body exceeds the limit of {} bytes (--max-body)",
            self.each
        ))
    }
}

fn crowded() -> Refusal {
    let why =
        "this is the largest of requests that together exceed their memory limit (--max-bodies)";
    Refusal(StatusCode::SERVICE_UNAVAILABLE, why.to_owned())
}

pub(super) fn too_large(why: String) -> Refusal {
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, why)
}

pub(super) fn bad_request(why: &str) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, why.to_owned())
}
