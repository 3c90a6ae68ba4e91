//! What a long-running command shows its operator: health, readiness, metrics and an orderly stop.

use std::{
    io,
    sync::{Arc, OnceLock, PoisonError, RwLock},
};

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// The state behind `/healthz`, `/readyz` and `/metrics`. Clones share it.
#[derive(Clone, Default)]
pub struct Operations {
    /// Cancelling it withdraws readiness for good, and tells whoever waits for it to finish.
    pub stop: CancellationToken,
    ready: Arc<OnceLock<()>>,
    registry: Arc<RwLock<Registry>>,
}

impl Operations {
    /// Adds metrics. Their names get the prefix `capi_wasm_`.
    pub fn register<T>(&self, add: impl FnOnce(&mut Registry) -> T) -> T {
        add(self
            .registry
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .sub_registry_with_prefix("capi_wasm"))
    }

    pub fn set_ready(&self) {
        if !self.stop.is_cancelled() {
            self.ready.get_or_init(|| tracing::info!("ready"));
        }
    }

    /// Answers probes and scrapes over plain HTTP, for as long as the process lives.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        axum::serve(listener, self.routes()).await
    }

    pub(crate) fn routes(&self) -> axum::Router {
        axum::Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }
}

async fn readiness(State(operations): State<Operations>) -> impl IntoResponse {
    match operations.ready.get() {
        _ if operations.stop.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        Some(()) => (StatusCode::OK, "ok\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
    }
}

async fn metrics(State(operations): State<Operations>) -> impl IntoResponse {
    let mut text = String::new();
    let registry = operations
        .registry
        .read()
        .unwrap_or_else(PoisonError::into_inner);
    encode(&mut text, &registry).expect("a string takes any write");
    (
        [(
            CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
}
