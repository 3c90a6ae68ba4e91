//! The HTTP side of the controller's validating webhook.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::post,
};
use capi_management::on_thread;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    bodies::BodyReader,
    permits::{CallLimits, CallPermits},
    refusal::Refusal,
};

/// A review holds two objects, and the API server takes none above 3 MiB.
const MAX_REVIEW_BYTES: usize = 8 << 20;
/// For all reviews together. It is the same as the default of `serve --max-bodies`.
const MAX_TOTAL_BYTES: usize = 256 << 20;
/// The longest that an API server waits for a webhook.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A review can cost as much as rendering a Cluster, so only two run at once. Its namespace stands in for the module,
/// so one namespace runs one at a time. The queue is long enough for a whole fleet that is applied at once.
const LIMITS: CallLimits = CallLimits {
    total: 2,
    per_module: 1,
    queue: 1024,
};

struct Webhook {
    bodies: BodyReader,
    permits: CallPermits,
    review: Arc<dyn Fn(Value) -> Value + Send + Sync>,
}

pub(super) fn routes(review: Arc<dyn Fn(Value) -> Value + Send + Sync>) -> axum::Router {
    let webhook = Webhook {
        bodies: BodyReader::new(MAX_REVIEW_BYTES, MAX_TOTAL_BYTES),
        permits: CallPermits::new(LIMITS),
        review,
    };
    axum::Router::new()
        .route("/validate", post(validate))
        .with_state(Arc::new(webhook))
}

async fn validate(
    State(webhook): State<Arc<Webhook>>,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let deadline = Instant::now() + TIMEOUT;
    let parsed_size = |body: &[u8]| Ok(capi_budget::weight_of_json(body));
    let answer = async |body: Bytes| webhook.answer(body).await;
    let response = webhook
        .bodies
        .handle(body, deadline, parsed_size, answer)
        .await?;
    Ok(([(CONTENT_TYPE, "application/json")], response))
}

impl Webhook {
    async fn answer(&self, body: Bytes) -> Result<String, Refusal> {
        let request: Value = on_thread(move || serde_json::from_slice(&body))
            .await
            .map_err(|_| Refusal::unavailable("parsing failed"))?
            .map_err(|error| {
                Refusal::bad_request(format!("the body is no AdmissionReview: {error}"))
            })?;
        let namespace = request["request"]["namespace"].as_str().unwrap_or_default();
        let Some(permit) = self.permits.acquire(namespace, namespace).await else {
            return Err(Refusal::unavailable("too many reviews are waiting"));
        };
        let review = self.review.clone();
        let response = on_thread(move || {
            // The thread holds the permit, because it goes on even if the API server gives up.
            let _permit = permit;
            review(request).to_string()
        });
        response
            .await
            .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the review failed"))
    }
}
