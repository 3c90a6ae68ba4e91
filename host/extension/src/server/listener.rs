//! Connections, from accepting them to closing them without losing a request.
//!
//! Ready-made servers drop a connection that is still in its handshake when they shut down; this one answers it.

use std::{io, pin::pin, time::Duration};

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

use super::{
    certificates::{CHECK_EVERY, Certificates},
    room::Room,
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which Go keeps an idle connection, so that the client is the one to close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// Time for a request that is already on its way to arrive, before its connection is told to close.
const LINGER: Duration = Duration::from_millis(500);
/// Cluster API never waits longer than this for an answer.
const LONGEST_DRAIN: Duration = Duration::from_secs(30);
/// Lets a request for a large topology arrive without waiting for window updates, and in few frames.
const HTTP2_WINDOW: u32 = 4 << 20;
const HTTP2_FRAME: u32 = 256 << 10;
/// Without a buffer, rustls makes a system call for every 4 KiB.
const READ_BUFFER: usize = 64 << 10;
/// Each takes up to 200 KiB of buffers. One more closes the oldest.
const MOST_CONNECTIONS: usize = 1000;

pub(super) async fn serve(
    socket: TcpListener,
    mut tls: Certificates,
    routes: axum::Router,
    closing: impl Future<Output = ()>,
) {
    let (connections, closed) = (TaskTracker::new(), CancellationToken::new());
    let room = Room::new(MOST_CONNECTIONS);
    let start = |stream, tls: &Certificates| {
        let (place, served) = (
            room.enter(1),
            connection(
                stream,
                tls.config.clone().into(),
                routes.clone(),
                closed.clone(),
            ),
        );
        connections.spawn(async move { place.during(served).await });
    };
    let (mut closing, mut checks) = (pin!(closing), interval(CHECK_EVERY));
    loop {
        tokio::select! {
            () = &mut closing => break,
            _ = checks.tick() => tls.reload_if_changed(),
            accepted = socket.accept() => match accepted {
                Ok((stream, _)) => start(stream, &tls),
                Err(error) => {
                    // Usually no file descriptor is left; trying again at once would only spin.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    // Closing the socket would reset the connections that the kernel has accepted for us.
    if let Ok(socket) = socket.into_std() {
        std::iter::from_fn(|| accept_waiting(&socket).ok()).for_each(|stream| start(stream, &tls));
    }
    closed.cancel();
    connections.close();
    if timeout(LONGEST_DRAIN, connections.wait()).await.is_err() {
        tracing::warn!(
            connections = connections.len(),
            "gave up waiting for connections to close"
        );
    }
}

fn accept_waiting(socket: &std::net::TcpListener) -> io::Result<TcpStream> {
    let (stream, _) = socket.accept()?;
    stream.set_nonblocking(true)?;
    TcpStream::from_std(stream)
}

async fn connection(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    routes: axum::Router,
    closed: CancellationToken,
) {
    let handshake = async {
        stream.set_nodelay(true)?;
        timeout(
            HANDSHAKE_TIMEOUT,
            acceptor.accept(BufReader::with_capacity(READ_BUFFER, stream)),
        )
        .await?
    };
    let linger = async |times: u32| {
        closed.cancelled().await;
        sleep(LINGER * times).await;
    };
    let handshake = tokio::select! {
        handshake = handshake => handshake,
        () = linger(4) => return,
    };
    let stream = match handshake {
        Ok(stream) => stream,
        // What a TCP probe looks like.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return,
        Err(error) => return tracing::warn!(%error, "TLS handshake failed"),
    };
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(READ_BUFFER);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .initial_stream_window_size(HTTP2_WINDOW)
        .initial_connection_window_size(HTTP2_WINDOW)
        .max_frame_size(HTTP2_FRAME);
    // Guessing the version from the first bytes would wait for them without a time limit.
    let http = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
        http.http2_only()
    } else {
        http.http1_only()
    };
    let requests = TaskTracker::new();
    requests.close();
    let counted = requests.clone();
    let routes =
        tower::ServiceExt::<axum::http::Request<Incoming>>::map_future(routes, move |answer| {
            counted.track_future(answer)
        });
    let mut served =
        pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    // hyper would wait for the rest of a request that has only begun. The pause lets the last answer out.
    let idle = async {
        loop {
            requests.wait().await;
            sleep(LINGER).await;
            if requests.is_empty() {
                break;
            }
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = &mut served => outcome,
        () = linger(1) => {
            served.as_mut().graceful_shutdown();
            tokio::select! {
                outcome = served => outcome,
                () = idle => Ok(()),
            }
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "connection ended");
    }
}
