//! Connections, from accepting them to closing them without losing a request.
//!
//! Ready-made servers drop a connection that is still in its handshake when they shut down; this one answers it.

use std::{io, pin::pin, time::Duration};

use axum::http::Request;
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use tokio::{
    io::BufReader,
    net::{TcpListener, TcpStream},
    time::{interval, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use super::{
    certificates::{CHECK_EVERY, Certificates},
    memory_pool::MemoryPool,
};

/// Go's HTTP client gives up on a handshake after this long too.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which Go keeps an idle connection, so that the client is the one to close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Accepting usually fails because no file descriptor is left, and trying again at once would only spin.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);

/// At shutdown, the time for a request or an answer that is already on its way to arrive.
const TRANSIT_GRACE: Duration = Duration::from_millis(500);
/// At shutdown, the time for a handshake to finish. It takes a few trips each way.
const HANDSHAKE_GRACE: Duration = Duration::from_secs(2);
/// At shutdown, the time for all connections to close. Cluster API never waits longer than this for an answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// Lets a request for a large topology arrive without waiting for window updates.
const HTTP2_WINDOW_BYTES: u32 = 4 << 20;
/// Lets such a request arrive in few frames.
const HTTP2_FRAME_BYTES: u32 = 256 << 10;
/// Without a buffer, rustls makes a system call for every 4 KiB.
const READ_BUFFER_BYTES: usize = 64 << 10;
/// The most that one connection's buffers take.
const CONNECTION_BYTES: usize = 200 << 10;
/// This keeps all buffers together under 200 MiB. One more connection closes the oldest.
const MAX_CONNECTIONS: usize = 1000;

type TlsStream = tokio_rustls::server::TlsStream<BufReader<TcpStream>>;

/// The open connections.
struct Connections {
    routes: axum::Router,
    pool: MemoryPool,
    tasks: TaskTracker,
    /// It is cancelled once we accept no more connections.
    shutdown: CancellationToken,
}

/// Accepts connections until `stop` completes, and returns when they have closed.
pub(super) async fn serve(
    socket: TcpListener,
    mut certificates: Certificates,
    routes: axum::Router,
    stop: impl Future<Output = ()>,
) {
    let connections = Connections {
        routes,
        pool: MemoryPool::new(MAX_CONNECTIONS * CONNECTION_BYTES),
        tasks: TaskTracker::new(),
        shutdown: CancellationToken::new(),
    };
    let mut stop = pin!(stop);
    let mut certificate_checks = interval(CHECK_EVERY);
    loop {
        tokio::select! {
            () = &mut stop => break,
            _ = certificate_checks.tick() => certificates.reload_if_changed(),
            accepted = socket.accept() => match accepted {
                Ok((stream, _)) => connections.start(stream, &certificates),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_PAUSE).await;
                }
            },
        }
    }
    // Closing the socket would reset the connections that the kernel has accepted for us, so we take them first.
    if let Ok(socket) = socket.into_std() {
        while let Ok(stream) = accept_waiting(&socket) {
            connections.start(stream, &certificates);
        }
    }
    connections.drain().await;
}

/// Fails at once if no connection is waiting.
fn accept_waiting(socket: &std::net::TcpListener) -> io::Result<TcpStream> {
    let (stream, _) = socket.accept()?;
    stream.set_nonblocking(true)?;
    TcpStream::from_std(stream)
}

impl Connections {
    fn start(&self, stream: TcpStream, certificates: &Certificates) {
        let reservation = self.pool.reserve(CONNECTION_BYTES);
        let acceptor = TlsAcceptor::from(certificates.config.clone());
        let served = serve_connection(stream, acceptor, self.routes.clone(), self.shutdown.clone());
        self.tasks
            .spawn(async move { reservation.run_until_evicted(served).await });
    }

    async fn drain(self) {
        self.shutdown.cancel();
        self.tasks.close();
        if timeout(DRAIN_TIMEOUT, self.tasks.wait()).await.is_err() {
            let connections = self.tasks.len();
            tracing::warn!(connections, "gave up waiting for connections to close");
        }
    }
}

async fn serve_connection(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    routes: axum::Router,
    shutdown: CancellationToken,
) {
    let secured = tokio::select! {
        secured = handshake(stream, acceptor) => secured,
        () = after_shutdown(&shutdown, HANDSHAKE_GRACE) => return,
    };
    match secured {
        Ok(stream) => serve_requests(stream, routes, &shutdown).await,
        // A TCP probe connects and leaves, which is not worth a warning.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
        Err(error) => tracing::warn!(%error, "TLS handshake failed"),
    }
}

async fn handshake(stream: TcpStream, acceptor: TlsAcceptor) -> io::Result<TlsStream> {
    stream.set_nodelay(true)?;
    let stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
    timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await?
}

async fn serve_requests(stream: TlsStream, routes: axum::Router, shutdown: &CancellationToken) {
    let requests = TaskTracker::new();
    // A closed tracker still takes futures, and waiting for it ends whenever it has none.
    requests.close();
    let tracker = requests.clone();
    let routes = ServiceExt::<Request<Incoming>>::map_future(routes, move |answer| {
        tracker.track_future(answer)
    });

    let http = http_server(&stream);
    let served = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut served = pin!(served);
    let outcome = tokio::select! {
        biased;
        outcome = &mut served => outcome,
        () = after_shutdown(shutdown, TRANSIT_GRACE) => {
            served.as_mut().graceful_shutdown();
            // hyper would wait for the rest of a request whose headers have only begun, so we also stop when idle.
            tokio::select! {
                outcome = served => outcome,
                () = until_idle(&requests) => Ok(()),
            }
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "connection ended");
    }
}

fn http_server(stream: &TlsStream) -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(READ_BUFFER_BYTES);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .initial_stream_window_size(HTTP2_WINDOW_BYTES)
        .initial_connection_window_size(HTTP2_WINDOW_BYTES)
        .max_frame_size(HTTP2_FRAME_BYTES);
    // The handshake decides the version. Guessing it from the first bytes would wait for them without a time limit.
    let (_, session) = stream.get_ref();
    if session.alpn_protocol() == Some(b"h2") {
        http.http2_only()
    } else {
        http.http1_only()
    }
}

async fn after_shutdown(shutdown: &CancellationToken, grace: Duration) {
    shutdown.cancelled().await;
    sleep(grace).await;
}

/// Returns when no request is being answered, and the last answer has had time to go out.
async fn until_idle(requests: &TaskTracker) {
    loop {
        requests.wait().await;
        sleep(TRANSIT_GRACE).await;
        if requests.is_empty() {
            return;
        }
    }
}
