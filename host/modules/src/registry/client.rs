//! The OCI distribution protocol, for one repository. Its errors reach tenants, so they never hold a URL, nor text from
//! any host but the registry: both can carry a signed link.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
use capi_management::{on_thread, tls, with_causes};
use futures::{StreamExt, stream};
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode, Url, header};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    DOCUMENT_BYTES, Reference, RegistryOptions,
    artifact::MANIFEST_TYPE,
    credentials::{self, Login},
};

const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that asks for more is given up on, for now.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const UPLOAD_CHUNK: usize = 64 << 10;
const REGISTRY: &str = "the registry";
const TOKEN_SERVICE: &str = "the registry's token service";
const REFUSED: &str =
    "the registry refused access; credentials come from Docker's config.json (`docker login`)";

#[derive(Clone, Copy)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) struct Client {
    http: reqwest::Client,
    patience: Duration,
    reference: Reference,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    access: Access,
    pass: Option<Pass>,
}

/// What answered the last challenge.
enum Pass {
    Password(String, String),
    Token(String),
}

impl Client {
    pub(super) async fn new(
        options: &RegistryOptions,
        reference: &Reference,
        access: Access,
    ) -> Result<Self, String> {
        let registry = reference.registry();
        let host = registry
            .rsplit_once(':')
            .map_or(registry, |(host, _port)| host);
        let is_loopback = host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback());
        let is_plain = options.plain_http.iter().any(|plain| plain == registry)
            || (is_loopback && options.ca.is_none());
        let scheme = if is_plain { "http" } else { "https" };
        let base = format!(
            "{scheme}://{}/v2/{}/",
            reference.resolve_registry(),
            reference.repository()
        );
        let base =
            Url::parse(&base).map_err(|error| format!("{registry} is no host name: {error}"))?;

        let ca = options.ca.clone();
        let trust = on_thread(move || tls::system_and(ca.as_deref()))
            .await
            .map_err(|error| error.to_string())?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(
                trust.map_err(|error| format!("cannot set up HTTPS (--registry-ca): {error}"))?,
            )
            .connect_timeout(CONNECT_TIMEOUT)
            .referer(false)
            .user_agent(concat!("capi-wasm/", env!("CARGO_PKG_VERSION")));
        let http = http.build().map_err(|error| with_causes(&error))?;
        Ok(Self {
            http,
            patience: options.patience,
            reference: reference.clone(),
            base,
            access,
            pass: None,
        })
    }

    /// By tag or digest.
    pub(super) async fn manifest(&mut self, name: &str) -> Result<Bytes, String> {
        let response = self
            .get(&format!("manifests/{}", path_segment(name)?))
            .await?;
        let manifest = self
            .read(self.success(response).await?, DOCUMENT_BYTES)
            .await?;
        if name.contains(':') {
            matching(manifest, name)
        } else {
            Ok(manifest)
        }
    }

    pub(super) async fn blob(&mut self, digest: &str, size: u64) -> Result<Bytes, String> {
        let response = self
            .get(&format!("blobs/{}", path_segment(digest)?))
            .await?;
        matching(
            self.read(self.success(response).await?, size).await?,
            digest,
        )
    }

    /// A document that may not exist, at `KIND/NAME`.
    pub(super) async fn find(&mut self, path: &str) -> Result<Option<Bytes>, String> {
        path_segment(path.split_once('/').map_or(path, |(_, name)| name))?;
        let response = self.get(path).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.read(self.success(response).await?, DOCUMENT_BYTES)
            .await
            .map(Some)
    }

    pub(super) async fn put_blob(&mut self, blob: Bytes) -> Result<(), String> {
        let digest = capi_sandbox::digest(&blob);
        if self
            .send(Method::HEAD, self.url(&format!("blobs/{digest}")), None)
            .await?
            .status()
            .is_success()
        {
            return Ok(());
        }
        let started = self
            .send(
                Method::POST,
                self.url("blobs/uploads/"),
                Some(("text/plain", Bytes::new())),
            )
            .await?;
        let started = self.success(started).await?;
        let location = started
            .headers()
            .get(header::LOCATION)
            .and_then(|it| started.url().join(it.to_str().ok()?).ok());
        let mut location = location.ok_or("the registry did not say where to upload")?;
        location.query_pairs_mut().append_pair("digest", &digest);
        let finished = self
            .send(
                Method::PUT,
                location,
                Some(("application/octet-stream", blob)),
            )
            .await?;
        self.success(finished).await.map(drop)
    }

    pub(super) async fn put_manifest(&mut self, tag: &str, manifest: Bytes) -> Result<(), String> {
        let response = self
            .send(
                Method::PUT,
                self.url(&format!("manifests/{tag}")),
                Some((MANIFEST_TYPE, manifest)),
            )
            .await?;
        self.success(response).await.map(drop)
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).expect("a relative path")
    }

    fn is_registry(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    async fn get(&mut self, path: &str) -> Result<Response, String> {
        self.send(Method::GET, self.url(path), None).await
    }

    /// Answers a challenge wherever it comes: some registries are open at `/v2/`, and tokens run out.
    async fn send(
        &mut self,
        method: Method,
        url: Url,
        body: Option<(&str, Bytes)>,
    ) -> Result<Response, String> {
        let mut may_log_in = true;
        loop {
            let request = self
                .http
                .request(method.clone(), url.clone())
                .header(header::ACCEPT, ACCEPTED);
            let request = match self.pass.as_ref().filter(|_| self.is_registry(&url)) {
                Some(Pass::Password(user, password)) => request.basic_auth(user, Some(password)),
                Some(Pass::Token(token)) => request.bearer_auth(token),
                None => request,
            };
            let response = self.persist(REGISTRY, request, body.as_ref()).await?;
            if !(may_log_in
                && response.status() == StatusCode::UNAUTHORIZED
                && self.is_registry(response.url()))
            {
                return Ok(response);
            }
            (self.pass, may_log_in) = (Some(self.log_in(&response).await?), false);
        }
    }

    /// Tries again while the server is busy or failing.
    async fn persist(
        &self,
        server: &str,
        request: RequestBuilder,
        body: Option<&(&str, Bytes)>,
    ) -> Result<Response, String> {
        for attempt in 0.. {
            let response = self
                .attempt(
                    server,
                    request.try_clone().expect("it has no stream yet"),
                    body,
                )
                .await?;
            let status = response.status();
            if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                return Ok(response);
            }
            match retry_after(&response).unwrap_or(FIRST_PAUSE * 2u32.pow(attempt)) {
                pause if attempt < RETRIES && pause <= LONGEST_PAUSE => sleep(pause).await,
                _ => {
                    return Err(format!(
                        "{server} is unavailable: it keeps answering {status}"
                    ));
                }
            }
        }
        unreachable!("the attempts are counted")
    }

    async fn attempt(
        &self,
        server: &str,
        mut request: RequestBuilder,
        body: Option<&(&str, Bytes)>,
    ) -> Result<Response, String> {
        let progress = Arc::new(Notify::new());
        if let Some((media_type, bytes)) = body {
            let (all, taken) = (bytes.clone(), progress.clone());
            let chunks = stream::iter((0..all.len()).step_by(UPLOAD_CHUNK)).map(move |start| {
                taken.notify_one();
                Ok::<_, Infallible>(all.slice(start..all.len().min(start + UPLOAD_CHUNK)))
            });
            request = request
                .header(header::CONTENT_TYPE, *media_type)
                .header(header::CONTENT_LENGTH, bytes.len());
            request = request.body(Body::wrap_stream(chunks));
        }
        let stalled = async { while timeout(self.patience, progress.notified()).await.is_ok() {} };
        tokio::select! {
            response = request.send() => response.map_err(|error| unreachable_because(server, error)),
            () = stalled => Err(self.stalled(server)),
        }
    }

    async fn log_in(&self, refusal: &Response) -> Result<Pass, String> {
        let reference = self.reference.clone();
        let login = on_thread(move || credentials::find(&reference))
            .await
            .map_err(|error| error.to_string())??;
        let headers = refusal
            .headers()
            .get_all(header::WWW_AUTHENTICATE)
            .iter()
            .filter_map(|it| it.to_str().ok());
        let mut challenges =
            headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default());
        let Some(challenge) =
            challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            let Some(Login::Password(user, password)) = login else {
                return Err(REFUSED.to_owned());
            };
            return Ok(Pass::Password(user, password));
        };
        let parameter = |name: &str| {
            challenge
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.filter(|realm| [self.base.scheme(), "https"].contains(&realm.scheme()));
        let realm =
            realm.ok_or("the registry names no token service that it is safe to log in to")?;
        let actions = if matches!(self.access, Access::Push) {
            "pull,push"
        } else {
            "pull"
        };
        let mut asked = vec![(
            "scope",
            format!("repository:{}:{actions}", self.reference.repository()),
        )];
        asked.extend(parameter("service").map(|service| ("service", service)));

        let request = match login {
            Some(Login::RegistryToken(token)) => return Ok(Pass::Token(token)),
            Some(Login::IdentityToken(token)) => {
                asked.extend([
                    ("grant_type", "refresh_token".into()),
                    ("client_id", "capi-wasm".into()),
                    ("refresh_token", token),
                ]);
                self.http.post(realm).form(&asked)
            }
            Some(Login::Password(user, password)) => self
                .http
                .get(realm)
                .query(&asked)
                .basic_auth(user, Some(password)),
            None => self.http.get(realm).query(&asked),
        };
        let response = self.persist(TOKEN_SERVICE, request, None).await?;
        match response.status().as_u16() {
            200 => {}
            // OAuth refuses a refresh token with 400.
            400 | 401 | 403 => return Err(REFUSED.to_owned()),
            _ => return Err(format!("{TOKEN_SERVICE} answered {}", response.status())),
        }
        let answer: Value =
            serde_json::from_slice(&self.read(response, DOCUMENT_BYTES).await?).unwrap_or_default();
        let token = ["token", "access_token"]
            .iter()
            .find_map(|key| answer[key].as_str().filter(|it| !it.is_empty()));
        token
            .map(|token| Pass::Token(token.to_owned()))
            .ok_or_else(|| format!("{TOKEN_SERVICE} answered with no token"))
    }

    async fn success(&self, response: Response) -> Result<Response, String> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        } else if !self.is_registry(response.url())
            || response.url().query().is_some() && status != StatusCode::UNAUTHORIZED
        {
            return Err(format!("the registry's storage answered {status}"));
        } else if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(REFUSED.to_owned());
        }
        let body = self.read(response, 4096).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(format!(
            "the registry answered: {}",
            body["errors"][0]["message"]
                .as_str()
                .unwrap_or(&status.to_string())
        ))
    }

    async fn read(&self, mut response: Response, limit: u64) -> Result<Bytes, String> {
        let mut bytes = BytesMut::new();
        loop {
            let chunk = timeout(self.patience, response.chunk())
                .await
                .map_err(|_| self.stalled(REGISTRY))?;
            match chunk.map_err(|error| unreachable_because(REGISTRY, error))? {
                None => return Ok(bytes.freeze()),
                Some(chunk) if (bytes.len() + chunk.len()) as u64 <= limit => bytes.extend(chunk),
                Some(_) => {
                    return Err(format!(
                        "the registry sent more than the {limit} bytes that were due"
                    ));
                }
            }
        }
    }

    fn stalled(&self, server: &str) -> String {
        format!(
            "{server} made no progress for {:?} (--registry-timeout)",
            self.patience
        )
    }
}

fn unreachable_because(server: &str, error: reqwest::Error) -> String {
    format!(
        "cannot reach {server}: {}",
        with_causes(&error.without_url())
    )
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    value
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| httpdate::parse_http_date(value).map(until))
        .ok()
}

/// A manifest is a tenant's text, and must not lead a request, with our credentials, out of its repository.
fn path_segment(name: &str) -> Result<&str, String> {
    let is_plain = !name.starts_with('.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    if is_plain {
        Ok(name)
    } else {
        Err("a manifest holds something that is no digest".to_owned())
    }
}

fn matching(content: Bytes, digest: &str) -> Result<Bytes, String> {
    match capi_sandbox::digest(&content) {
        actual if actual == digest => Ok(content),
        actual => Err(format!(
            "invalid digest: asked for {digest}, the registry sent {actual}"
        )),
    }
}
