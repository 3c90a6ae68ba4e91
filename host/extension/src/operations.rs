//! What a long-running command shows its operator: health, readiness, metrics and an orderly stop.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use parking_lot::RwLock;
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// The state behind `/healthz`, `/readyz` and `/metrics`. Clones share it.
#[derive(Clone, Default)]
pub struct Operations {
    /// Cancelling it withdraws readiness for good, and tells whoever waits for it to finish.
    pub stop: CancellationToken,
    is_ready: Arc<AtomicBool>,
    registry: Arc<RwLock<Registry>>,
}

impl Operations {
    /// Adds metrics. Their names get the prefix `capi_wasm_`.
    pub fn register<T>(&self, add: impl FnOnce(&mut Registry) -> T) -> T {
        let mut registry = self.registry.write();
        add(registry.sub_registry_with_prefix("capi_wasm"))
    }

    pub fn set_ready(&self) {
        if self.stop.is_cancelled() {
            return;
        }
        let was_ready = self.is_ready.swap(true, Ordering::SeqCst);
        if !was_ready {
            tracing::info!("ready");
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
    if operations.stop.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if operations.is_ready.load(Ordering::SeqCst) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
    }
}

async fn metrics(State(operations): State<Operations>) -> impl IntoResponse {
    let mut text = String::new();
    encode(&mut text, &operations.registry.read()).expect("writing to a string cannot fail");
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, format)], text)
}
