//! The HTTP side of the controller's validating webhook.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::post,
};
use capi_management::on_thread;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    bodies::{Bodies, Refusal, bad_request},
    shares::{Shares, Slots},
};

/// A review holds two objects, and the API server takes none above 3 MiB.
const LARGEST_REVIEW: usize = 8 << 20;
const ALL_REVIEWS: usize = 256 << 20;
/// The longest that an API server waits for a webhook.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Each review may spend a whole budget, so few run at once, and one namespace gets half of those.
const SHARES: Shares = Shares {
    total: 2,
    per_module: 1,
    queue: 1024,
};

pub(super) fn routes(review: Arc<dyn Fn(Value) -> Value + Send + Sync>) -> axum::Router {
    let (bodies, slots) = (
        Bodies::new(LARGEST_REVIEW, ALL_REVIEWS),
        Arc::new(Slots::new(SHARES)),
    );
    let answer = async move |body: Body| {
        let parsed_size = |body: &[u8]| Ok(capi_budget::weight_of_json(body));
        let answer = bodies.handle(
            body,
            Instant::now() + TIMEOUT,
            parsed_size,
            async move |body| {
                let failed = |why: &str| Refusal(StatusCode::SERVICE_UNAVAILABLE, why.to_owned());
                let request = on_thread(move || serde_json::from_slice(&body))
                    .await
                    .map_err(|_| failed("parsing failed"))?;
                let request: Value = request.map_err(|error| {
                    bad_request(&format!("the body is no AdmissionReview: {error}"))
                })?;
                let namespace = request["request"]["namespace"].as_str().unwrap_or_default();
                let slot = slots
                    .take(namespace, namespace)
                    .await
                    .ok_or_else(|| failed("too many reviews are waiting"))?;
                let answer = on_thread(move || (review(request).to_string(), slot).0);
                answer.await.map_err(|_| {
                    Refusal(
                        StatusCode::INTERNAL_SERVER_ERROR,
                        "the review failed".to_owned(),
                    )
                })
            },
        );
        let answer = answer
            .await
            .map_err(|Refusal(status, why)| (status, why + "\n"));
        answer.map(|answer| ([(CONTENT_TYPE, "application/json")], answer))
    };
    axum::Router::new().route("/validate", post(answer))
}
