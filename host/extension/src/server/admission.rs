//! The HTTP side of the controller's validating webhook.

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::post,
};
use capi_management::on_thread;
use serde_json::Value;

/// A review holds two objects, and the API server takes none above 3 MiB.
const LARGEST_REVIEW: usize = 8 << 20;

pub(super) fn routes(review: Arc<dyn Fn(Value) -> Value + Send + Sync>) -> axum::Router {
    let answer = async move |body: Bytes| {
        let answer = on_thread(move || serde_json::from_slice(&body).map(|request| review(request).to_string()));
        match answer.await {
            Ok(Ok(answer)) => Ok(([(CONTENT_TYPE, "application/json")], answer)),
            Ok(Err(error)) => Err((StatusCode::BAD_REQUEST, format!("the body is no AdmissionReview: {error}\n"))),
            Err(_) => Err((StatusCode::INTERNAL_SERVER_ERROR, "the review failed\n".to_owned())),
        }
    };
    axum::Router::new().route("/validate", post(answer)).layer(DefaultBodyLimit::max(LARGEST_REVIEW))
}
