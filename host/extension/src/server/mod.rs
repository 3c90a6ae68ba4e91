//! Our Runtime Extension.
//!
//! `listener` accepts connections with the certificate that `certificates` keeps current, `http` turns `bodies` into
//! calls, and `calls` loads the module, waits for its share of the slots and runs it on one of the `workers`.
//! `name_webhook` answers the API server on the same port, and `admission` does for the controller.

mod admission;
mod bodies;
mod caller;
mod calls;
mod certificates;
mod http;
mod listener;
mod name_webhook;
mod record;
mod room;
mod shares;
mod workers;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capi_modules::Store;
use serde_json::Value;
use tokio::net::TcpListener;

pub use self::shares::Shares;
use self::{
    bodies::Bodies, calls::Calls, certificates::Certificates, record::Recorder, shares::Slots,
    workers::Workers,
};
use crate::{Operations, events::Events, metrics::CallMetrics};

pub struct ServerOptions {
    pub listen: SocketAddr,
    /// Holds `tls.crt` and `tls.key`.
    pub cert_dir: PathBuf,
    /// If given, callers need a certificate that this PEM bundle vouches for.
    pub client_ca: Option<PathBuf>,
    pub body_bytes: usize,
    /// For all requests together, with what they take once parsed.
    pub all_body_bytes: usize,
    pub shares: Shares,
    /// Where to keep a copy of requests.
    pub record: Option<PathBuf>,
    /// How long to go on accepting connections after readiness is withdrawn.
    pub shutdown_delay: Duration,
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
        let certificates =
            Certificates::load(&options.cert_dir, options.client_ca).map_err(io::Error::other)?;
        let calls = Calls {
            metrics: CallMetrics::register(&operations, &store),
            store,
            slots: Slots::new(options.shares),
            workers: Workers::default(),
            events: options.cluster.map(Events::new),
            recorder: options.record.map(Recorder::create).transpose()?,
        };
        let routes = http::routes(
            Arc::new(calls),
            Bodies::new(options.body_bytes, options.all_body_bytes),
            &operations,
        );
        let socket = listen(options.listen).await?;
        Ok(Self {
            socket,
            certificates,
            routes,
            operations,
            shutdown_delay: options.shutdown_delay,
        })
    }

    /// A server that only turns each AdmissionReview into its answer, on a thread that may block.
    pub async fn for_admission(
        address: SocketAddr,
        cert_dir: &Path,
        shutdown_delay: Duration,
        operations: Operations,
        review: impl Fn(Value) -> Value + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let certificates = Certificates::load(cert_dir, None).map_err(io::Error::other)?;
        let routes = admission::routes(Arc::new(review));
        Ok(Self {
            socket: listen(address).await?,
            certificates,
            routes,
            operations,
            shutdown_delay,
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until [`Operations::stop`] is cancelled, and returns when the last request has been answered.
    pub async fn run(self) {
        let Self {
            socket,
            certificates,
            routes,
            operations,
            shutdown_delay,
        } = self;
        let closing = async {
            operations.stop.cancelled().await;
            tokio::time::sleep(shutdown_delay).await;
        };
        listener::serve(socket, certificates, routes, closing).await;
    }
}

async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))
}
