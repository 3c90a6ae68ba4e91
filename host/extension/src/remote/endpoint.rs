//! One HTTPS call to a handler.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use capi_hooks::API_VERSION;
use capi_management::tls;
use reqwest::{StatusCode, Url, header::CONTENT_TYPE, redirect};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::error::RemoteError;

pub(super) const LARGEST_RESPONSE: usize = 64 << 20;
const QUOTED_CHARACTERS: usize = 300;

pub(crate) struct Endpoint {
    pub(super) hook: &'static str,
    /// `HANDLER.EXTENSION`.
    pub(super) name: String,
    pub(super) url: Url,
    pub(super) transport: Transport,
    pub(super) timeout: Duration,
    /// Whether the failure policy is Ignore.
    pub(super) ignore: bool,
}

/// Everything that sets one HTTPS client apart from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Transport {
    ca: Option<Vec<u8>>,
    /// A host name, and the local address to use for it.
    forwarded: Option<(String, IpAddr)>,
}

impl Transport {
    pub(super) fn direct(ca: Option<Vec<u8>>) -> Self {
        Self {
            ca,
            forwarded: None,
        }
    }

    /// A loopback address given for a Service is a port forward: the certificate still bears the Service's name.
    pub(super) fn through_port_forward(
        given: &Url,
        mut service: Url,
        ca: Option<Vec<u8>>,
    ) -> (Url, Self) {
        let host = given
            .host_str()
            .unwrap_or_default()
            .replace("localhost", "127.0.0.1");
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() && service.set_port(given.port()).is_ok() => {
                let forwarded = service.host_str().map(|name| (name.to_owned(), address));
                (service, Self { ca, forwarded })
            }
            _ => (given.clone(), Self::direct(ca)),
        }
    }

    pub(super) fn client(
        &self,
        identity: Option<&(PathBuf, PathBuf)>,
    ) -> Result<reqwest::Client, RemoteError> {
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(self.ca.as_deref(), identity)?)
            .redirect(redirect::Policy::none());
        if let Some((name, address)) = &self.forwarded {
            builder = builder
                .resolve(name, SocketAddr::new(*address, 0))
                .no_proxy();
        }
        builder.build().map_err(RemoteError::Client)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a, Request> {
    kind: String,
    api_version: &'static str,
    #[serde(flatten)]
    request: &'a Request,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    status: String,
    message: String,
}

impl Endpoint {
    pub(super) async fn post<Response: DeserializeOwned>(
        &self,
        client: &reqwest::Client,
        request: &impl Serialize,
    ) -> Result<Response, RemoteError> {
        let request = Envelope {
            kind: format!("{}Request", self.hook),
            api_version: API_VERSION,
            request,
        };
        let body = self
            .exchange(
                client,
                serde_json::to_vec(&request).expect("a request is always valid JSON"),
            )
            .await?;
        let Verdict { status, message } = serde_json::from_slice(&body)
            .map_err(|cause| RemoteError::NoVerdict(self.hook, cause))?;
        match status.as_str() {
            "Success" => serde_json::from_slice(&body)
                .map_err(|cause| RemoteError::Malformed(self.hook, cause)),
            "Failure" => Err(RemoteError::Failed(message)),
            _ => Err(RemoteError::UnknownStatus(status)),
        }
    }

    async fn exchange(
        &self,
        client: &reqwest::Client,
        request: Vec<u8>,
    ) -> Result<Vec<u8>, RemoteError> {
        let (origin, seconds) = (
            || self.url.origin().ascii_serialization(),
            self.timeout.as_secs(),
        );
        let unreachable = |error: reqwest::Error| match error.is_timeout() {
            true => RemoteError::Silent {
                origin: origin(),
                seconds,
            },
            false => RemoteError::Unreachable {
                origin: origin(),
                cause: error.without_url(),
            },
        };
        let request = client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(request);
        let request = request
            .query(&[("timeout", format!("{seconds}s"))])
            .timeout(self.timeout);
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > LARGEST_RESPONSE {
                return Err(RemoteError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        if response.status() != StatusCode::OK {
            let text = String::from_utf8_lossy(&body)
                .trim()
                .chars()
                .take(QUOTED_CHARACTERS)
                .collect();
            return Err(RemoteError::Http(response.status(), text));
        }
        Ok(body)
    }
}
