//! What a long-running command shows its operator: health, readiness, metrics and an orderly stop.

use std::{io, sync::Arc};

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use parking_lot::RwLock;
use prometheus_client::{encoding::text::encode, metrics::gauge::Gauge, registry::Registry};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// The state behind `/healthz`, `/readyz` and `/metrics`. Clones share it.
#[derive(Clone)]
pub struct Operations {
    /// Cancelling it withdraws readiness for good, and tells whoever waits for it to finish.
    pub stop: CancellationToken,
    /// 1 once it has become ready. A pod that never does can still be scraped, so only this tells of it.
    ready: Gauge,
    registry: Arc<RwLock<Registry>>,
}

impl Default for Operations {
    fn default() -> Self {
        let operations = Self {
            stop: CancellationToken::new(),
            ready: Gauge::default(),
            registry: Arc::default(),
        };
        let help = "Whether this replica has become ready";
        operations.register(|registry| registry.register("ready", help, operations.ready.clone()));
        operations
    }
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
        let was_ready = self.ready.set(1) == 1;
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
    } else if operations.ready.get() == 1 {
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
