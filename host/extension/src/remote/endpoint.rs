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

use super::error::{MAX_RESPONSE_BYTES, RemoteError};

/// How much of an HTTP error's body goes into our message. A proxy may send a whole web page.
const MAX_QUOTED_CHARACTERS: usize = 300;

/// A handler of another extension, and how to call it.
pub(crate) struct Endpoint {
    pub(super) hook: &'static str,
    /// `HANDLER.EXTENSION`.
    pub(super) name: String,
    pub(super) url: Url,
    pub(super) transport: Transport,
    pub(super) timeout: Duration,
    /// Whether the failure policy is Ignore.
    pub(super) ignores_failures: bool,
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
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        if let Ok(address) = address
            && address.is_loopback()
            && service.set_port(given.port()).is_ok()
        {
            let forwarded = service.host_str().map(|name| (name.to_owned(), address));
            return (service, Self { ca, forwarded });
        }
        (given.clone(), Self::direct(ca))
    }

    pub(super) fn client(
        &self,
        identity: Option<&(PathBuf, PathBuf)>,
    ) -> Result<reqwest::Client, RemoteError> {
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(self.ca.as_deref(), identity)?)
            .redirect(redirect::Policy::none());
        if let Some((name, address)) = &self.forwarded {
            // With port 0, the URL's own port is used.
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

/// The fields that every hook's response has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonResponse {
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
        let request = serde_json::to_vec(&request).expect("a request is always valid JSON");
        let body = self.exchange(client, request).await?;
        let common: CommonResponse = serde_json::from_slice(&body)
            .map_err(|cause| RemoteError::NoStatus(self.hook, cause))?;
        match common.status.as_str() {
            "Success" => serde_json::from_slice(&body)
                .map_err(|cause| RemoteError::Malformed(self.hook, cause)),
            "Failure" => Err(RemoteError::Failed(common.message)),
            _ => Err(RemoteError::UnknownStatus(common.status)),
        }
    }

    /// Sends a request's body, and returns the body of a response with the HTTP status 200.
    async fn exchange(
        &self,
        client: &reqwest::Client,
        request: Vec<u8>,
    ) -> Result<Vec<u8>, RemoteError> {
        let request = client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .query(&[("timeout", format!("{}s", self.timeout.as_secs()))])
            .timeout(self.timeout)
            .body(request);
        let mut response = request.send().await.map_err(|error| self.explain(error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| self.explain(error))?
        {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(RemoteError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        if response.status() != StatusCode::OK {
            let text = String::from_utf8_lossy(&body);
            let quoted = text.trim().chars().take(MAX_QUOTED_CHARACTERS).collect();
            return Err(RemoteError::Http(response.status(), quoted));
        }
        Ok(body)
    }

    fn explain(&self, error: reqwest::Error) -> RemoteError {
        let origin = self.url.origin().ascii_serialization();
        if error.is_timeout() {
            let seconds = self.timeout.as_secs();
            return RemoteError::TimedOut { origin, seconds };
        }
        let cause = error.without_url();
        RemoteError::Unreachable { origin, cause }
    }
}
