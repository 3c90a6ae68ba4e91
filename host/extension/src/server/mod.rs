//! Our Runtime Extension. A call passes through these files in order:
//!
//! 1. `listener` accepts the connection, with the certificate that `certificates` keeps current.
//! 2. `http` parses the request, which `bodies` reads within the limits of a `memory_pool`, and checks its `token`.
//! 3. `calls` loads the module, waits for one of the `permits`, and runs the module in the `thread_pool`.
//!
//! `name_webhook` answers the API server on the same port. `admission` is the controller's webhook and `hold` is the
//! extension of `host rollouts`, each with a server to itself. `token` and `own_service` keep the ExtensionConfig
//! right, which `own_config` follows.

mod admission;
mod bodies;
mod caller;
mod calls;
mod certificates;
mod hold;
mod http;
mod listener;
mod memory_pool;
mod name_webhook;
mod own_config;
mod own_service;
mod permits;
mod recorder;
mod refusal;
mod thread_pool;
mod token;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use capi_hooks::Holder;
use capi_modules::Store;
use serde_json::Value;
use tokio::net::TcpListener;

use self::{
    bodies::BodyReader, calls::ModuleRunner, certificates::Certificates, permits::CallPermits,
    recorder::Recorder, thread_pool::ThreadPool,
};
pub use self::{
    own_service::point_config_at_service,
    permits::CallLimits,
    token::{Callers, TokenOptions},
};
use crate::{events::Events, metrics::CallMetrics, operations::Operations, socket::listen};

/// What each of our HTTPS servers needs.
pub struct HttpsOptions {
    pub listen: SocketAddr,
    /// Holds `tls.crt` and `tls.key`.
    pub cert_dir: PathBuf,
    /// How long to go on accepting connections after readiness is withdrawn.
    pub shutdown_delay: Duration,
}

pub struct ServerOptions {
    pub https: HttpsOptions,
    /// If given, callers need a certificate that this PEM bundle vouches for.
    pub client_ca: Option<PathBuf>,
    pub callers: Callers,
    /// The largest request.
    pub body_bytes: usize,
    /// The memory for all requests together, with what they take once parsed.
    pub all_body_bytes: usize,
    pub call_limits: CallLimits,
    /// Where to keep a copy of requests.
    pub record: Option<PathBuf>,
    /// Where failures are reported as Events.
    pub cluster: Option<kube::Client>,
}

pub struct Server {
    socket: TcpListener,
    certificates: Certificates,
    routes: axum::Router,
    operations: Operations,
    shutdown_delay: Duration,
}

impl Server {
    /// Does everything that can fail at the start.
    pub async fn bind(
        options: ServerOptions,
        store: Store,
        operations: Operations,
    ) -> io::Result<Self> {
        let https = options.https;
        let certificates = Certificates::load(&https.cert_dir, options.client_ca, &operations)
            .map_err(io::Error::other)?;
        let runner = ModuleRunner {
            metrics: CallMetrics::register(&operations, &store),
            store,
            permits: CallPermits::new(options.call_limits),
            threads: ThreadPool::default(),
            events: options.cluster.map(Events::new),
            recorder: options.record.map(Recorder::create).transpose()?,
        };
        let bodies = BodyReader::new(options.body_bytes, options.all_body_bytes);
        let routes = http::routes(Arc::new(runner), options.callers, bodies, &operations);
        let socket = listen(https.listen).await?;
        Ok(Self {
            socket,
            certificates,
            routes,
            operations,
            shutdown_delay: https.shutdown_delay,
        })
    }

    /// A server that only turns each AdmissionReview into its answer, on a thread that may block.
    pub async fn for_admission(
        https: HttpsOptions,
        operations: Operations,
        review: impl Fn(Value) -> Value + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let routes = admission::routes(Arc::new(review));
        Self::with_routes(https, operations, routes).await
    }

    /// The extension of `host rollouts`.
    pub async fn for_holding(
        https: HttpsOptions,
        operations: Operations,
        holder: Arc<dyn Holder>,
        callers: Callers,
    ) -> io::Result<Self> {
        let routes = hold::routes(holder, callers, &operations);
        Self::with_routes(https, operations, routes).await
    }

    async fn with_routes(
        https: HttpsOptions,
        operations: Operations,
        routes: axum::Router,
    ) -> io::Result<Self> {
        let certificates =
            Certificates::load(&https.cert_dir, None, &operations).map_err(io::Error::other)?;
        Ok(Self {
            socket: listen(https.listen).await?,
            certificates,
            routes,
            operations,
            shutdown_delay: https.shutdown_delay,
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until [`Operations::stop`] is cancelled, and returns when the last request has been answered.
    pub async fn run(self) {
        let stop = async {
            self.operations.stop.cancelled().await;
            tokio::time::sleep(self.shutdown_delay).await;
        };
        listener::serve(self.socket, self.certificates, self.routes, stop).await;
    }
}
