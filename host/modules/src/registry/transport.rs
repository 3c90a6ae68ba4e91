//! Sends requests to a registry and to the hosts that it names, with retries and with limits on time and size.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
use capi_management::{on_thread, tls, with_causes};
use futures::{StreamExt, stream};
use reqwest::{Body, RequestBuilder, Response, StatusCode, header};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::options::RegistryOptions;

/// The largest manifest that registries must accept. Signatures and tokens are far smaller.
pub(super) const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
/// A host that is up accepts a connection well within this, even if a few packets are lost.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause doubles with each retry, so all four take under four seconds unless the server asks for more.
const MAX_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// If a server asks for a longer pause, the transfer fails instead of holding up its owner's other loads.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// An upload counts as making progress each time the connection takes this much.
const UPLOAD_CHUNK_BYTES: usize = 64 << 10;

pub(super) const REGISTRY: &str = "the registry";

pub(super) struct Transport {
    pub(super) http: reqwest::Client,
    patience: Duration,
}

/// The body of a request.
pub(super) struct Upload {
    pub(super) media_type: &'static str,
    pub(super) bytes: Bytes,
}

impl Transport {
    pub(super) async fn new(options: &RegistryOptions) -> Result<Self, String> {
        let ca = options.ca.clone();
        let trust = on_thread(move || tls::system_and(ca.as_deref()))
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| format!("cannot set up HTTPS (--registry-ca): {error}"))?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(trust)
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            .user_agent(concat!("capi-wasm/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(|error| with_causes(&error))?;
        Ok(Self {
            http,
            patience: options.patience,
        })
    }

    /// Tries again while the server is busy or failing. `server` is what errors call it.
    pub(super) async fn send(
        &self,
        server: &str,
        request: RequestBuilder,
        upload: Option<&Upload>,
    ) -> Result<Response, String> {
        let mut retries = 0;
        loop {
            let copy = request.try_clone().expect("it has no stream yet");
            let response = self.send_once(server, copy, upload).await?;
            let status = response.status();
            if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                return Ok(response);
            }
            let pause = retry_after(&response).unwrap_or(FIRST_PAUSE * 2u32.pow(retries));
            if retries == MAX_RETRIES || pause > MAX_PAUSE {
                return Err(format!(
                    "{server} is unavailable: it keeps answering {status}"
                ));
            }
            sleep(pause).await;
            retries += 1;
        }
    }

    /// A large upload may take any time, so this fails only if nothing moves for as long as `patience`.
    async fn send_once(
        &self,
        server: &str,
        mut request: RequestBuilder,
        upload: Option<&Upload>,
    ) -> Result<Response, String> {
        let progress = Arc::new(Notify::new());
        if let Some(upload) = upload {
            request = request
                .header(header::CONTENT_TYPE, upload.media_type)
                .header(header::CONTENT_LENGTH, upload.bytes.len())
                .body(body_with_progress(upload.bytes.clone(), progress.clone()));
        }
        let stalled = async {
            while timeout(self.patience, progress.notified()).await.is_ok() {
                // Each chunk starts the wait anew.
            }
        };
        tokio::select! {
            response = request.send() => response.map_err(|error| cannot_reach(server, error)),
            () = stalled => Err(self.no_progress(server)),
        }
    }

    pub(super) async fn read(&self, mut response: Response, limit: u64) -> Result<Bytes, String> {
        let mut bytes = BytesMut::new();
        loop {
            let chunk = match timeout(self.patience, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => return Ok(bytes.freeze()),
                Ok(Err(error)) => return Err(cannot_reach(REGISTRY, error)),
                Err(_elapsed) => return Err(self.no_progress(REGISTRY)),
            };
            if (bytes.len() + chunk.len()) as u64 > limit {
                return Err(format!(
                    "the registry sent more than the {limit} bytes that were due"
                ));
            }
            bytes.extend(chunk);
        }
    }

    fn no_progress(&self, server: &str) -> String {
        let patience = self.patience;
        format!("{server} made no progress for {patience:?} (--registry-timeout)")
    }
}

/// A body that notifies `progress` each time the connection takes a chunk of it.
fn body_with_progress(bytes: Bytes, progress: Arc<Notify>) -> Body {
    let starts = (0..bytes.len()).step_by(UPLOAD_CHUNK_BYTES);
    let chunks = stream::iter(starts).map(move |start| {
        progress.notify_one();
        let end = bytes.len().min(start + UPLOAD_CHUNK_BYTES);
        Ok::<_, Infallible>(bytes.slice(start..end))
    });
    Body::wrap_stream(chunks)
}

/// The pause that the server asks for, in seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

fn cannot_reach(server: &str, error: reqwest::Error) -> String {
    let causes = with_causes(&error.without_url());
    format!("cannot reach {server}: {causes}")
}
