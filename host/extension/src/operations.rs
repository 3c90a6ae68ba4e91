//! What a long-running command shows its operator: health, readiness, metrics and an orderly stop.

use std::{
    io,
    sync::{Arc, PoisonError, RwLock},
};

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::{net::TcpListener, sync::watch};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Ready,
    Stopping,
}

/// The state behind `/healthz`, `/readyz` and `/metrics`. Clones share it.
#[derive(Clone)]
pub struct Operations {
    phase: watch::Sender<Phase>,
    registry: Arc<RwLock<Registry>>,
}

impl Default for Operations {
    fn default() -> Self {
        let registry = Arc::new(RwLock::new(Registry::with_prefix("capi_wasm")));
        Self { phase: watch::Sender::new(Phase::Starting), registry }
    }
}

impl Operations {
    /// Adds metrics. Their names get the prefix `capi_wasm_`.
    pub fn register(&self, add: impl FnOnce(&mut Registry)) {
        add(&mut self.registry.write().unwrap_or_else(PoisonError::into_inner));
    }

    pub fn set_ready(&self) {
        let was_starting = self.phase.send_if_modified(|phase| {
            let was_starting = *phase == Phase::Starting;
            if was_starting {
                *phase = Phase::Ready;
            }
            was_starting
        });
        if was_starting {
            tracing::info!("ready");
        }
    }

    /// Withdraws readiness for good, and wakes whoever waits in [`Self::stopping`].
    pub fn stop(&self) {
        self.phase.send_replace(Phase::Stopping);
    }

    pub fn is_stopping(&self) -> bool {
        *self.phase.borrow() == Phase::Stopping
    }

    /// Completes once [`Self::stop`] has been called.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + Sync + use<> {
        let phase = self.phase.clone();
        async move {
            phase.subscribe().wait_for(|phase| *phase == Phase::Stopping).await.expect("this task holds a sender");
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
    match *operations.phase.borrow() {
        Phase::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Phase::Ready => (StatusCode::OK, "ok\n"),
        Phase::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    }
}

async fn metrics(State(operations): State<Operations>) -> impl IntoResponse {
    let mut text = String::new();
    let registry = operations.registry.read().unwrap_or_else(PoisonError::into_inner);
    encode(&mut text, &registry).expect("a string takes any write");
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
