//! The OCI distribution protocol, for one repository.
//!
//! Errors reach tenants. So they never hold a URL, nor text from any host but the registry, as both can carry a signed
//! link.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
use capi_management::{on_thread, tls, with_causes};
use futures::{StreamExt, stream};
use oci_spec::distribution::Reference as OciReference;
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode, Url, header};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    artifact::MANIFEST_TYPE,
    credentials::{self, Login},
    options::RegistryOptions,
};

/// The largest manifest that registries must accept. Signatures and tokens are far smaller.
pub(super) const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
/// Ends a list whose pages lead in a circle.
const MAX_PAGES: usize = 100;
/// A registry's error is a line or two of JSON, and its message ends up in a Cluster's conditions.
const MAX_ERROR_BYTES: u64 = 4096;
/// A host that is up accepts a connection well within this, even if a few packets are lost.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause doubles with each retry, so all four take under four seconds unless the server asks for more.
const MAX_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// If a server asks for a longer pause, the transfer fails instead of holding up its owner's other loads.
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// An upload counts as making progress each time the connection takes this much.
const UPLOAD_CHUNK_BYTES: usize = 64 << 10;

const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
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
    reference: OciReference,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    access: Access,
    /// `None` until the registry asks us to log in.
    authorization: Option<Authorization>,
}

enum Authorization {
    Basic(String, String),
    Bearer(String),
}

/// The body of a request.
struct Upload {
    media_type: &'static str,
    bytes: Bytes,
}

/// Where a registry sends us for a token.
struct BearerChallenge {
    realm: Option<String>,
    service: Option<String>,
}

impl Client {
    pub(super) async fn new(
        options: &RegistryOptions,
        reference: &OciReference,
        access: Access,
    ) -> Result<Self, String> {
        let base = base_url(options, reference)?;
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
            reference: reference.clone(),
            base,
            access,
            authorization: None,
        })
    }

    /// `name` is a tag or a digest.
    pub(super) async fn manifest(&mut self, name: &str) -> Result<Bytes, String> {
        let response = self.get("manifests", name).await?;
        let response = self.require_success(response).await?;
        let manifest = self.read(response, MAX_DOCUMENT_BYTES).await?;
        let is_digest = name.contains(':');
        if is_digest {
            check_digest(&manifest, name)?;
        }
        Ok(manifest)
    }

    pub(super) async fn blob(&mut self, digest: &str, size: u64) -> Result<Bytes, String> {
        let response = self.get("blobs", digest).await?;
        let response = self.require_success(response).await?;
        let blob = self.read(response, size).await?;
        check_digest(&blob, digest)?;
        Ok(blob)
    }

    /// The document at `COLLECTION/NAME`, or `None` if there is none.
    pub(super) async fn find(
        &mut self,
        collection: &str,
        name: &str,
    ) -> Result<Option<Bytes>, String> {
        let response = self.get(collection, name).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let response = self.require_success(response).await?;
        let document = self.read(response, MAX_DOCUMENT_BYTES).await?;
        Ok(Some(document))
    }

    /// The pages of the list of a manifest's referrers, or `None` if the registry has no such API.
    pub(super) async fn referrers(&mut self, digest: &str) -> Result<Option<Vec<Bytes>>, String> {
        let first = self.get("referrers", digest).await?;
        // Registries without the API give each of these.
        if matches!(first.status().as_u16(), 400 | 404 | 406) {
            return Ok(None);
        }
        let mut response = first;
        let mut pages = Vec::new();
        let mut room = MAX_DOCUMENT_BYTES;
        for _ in 0..MAX_PAGES {
            response = self.require_success(response).await?;
            let next = next_page(&response);
            // After a redirect, the registry's next page is on the host that gave this one.
            let origin = response.url().origin();
            let page = self.read(response, room).await?;
            room -= page.len() as u64;
            pages.push(page);
            let Some(next) = next else {
                return Ok(Some(pages));
            };
            if next.origin() != origin {
                return Err("the registry's list of referrers goes on at another host".to_owned());
            }
            response = self.send(Method::GET, next, None).await?;
        }
        Err(format!(
            "the registry's list of referrers has more than {MAX_PAGES} pages"
        ))
    }

    pub(super) async fn put_blob(&mut self, blob: Bytes) -> Result<(), String> {
        let digest = capi_sandbox::digest(&blob);
        let url = self.url(&format!("blobs/{digest}"));
        let existing = self.send(Method::HEAD, url, None).await?;
        if existing.status().is_success() {
            return Ok(());
        }
        let mut url = self.start_upload().await?;
        url.query_pairs_mut().append_pair("digest", &digest);
        self.put(url, "application/octet-stream", blob).await
    }

    pub(super) async fn put_manifest(&mut self, tag: &str, manifest: Bytes) -> Result<(), String> {
        let url = self.url(&format!("manifests/{tag}"));
        self.put(url, MANIFEST_TYPE, manifest).await
    }

    /// Asks the registry where to put a new blob.
    async fn start_upload(&mut self) -> Result<Url, String> {
        let url = self.url("blobs/uploads/");
        let empty = Upload {
            media_type: "text/plain",
            bytes: Bytes::new(),
        };
        let response = self.send(Method::POST, url, Some(&empty)).await?;
        let response = self.require_success(response).await?;
        location(&response).ok_or_else(|| "the registry did not say where to upload".to_owned())
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).expect("a relative path")
    }

    /// Redirects and uploads can lead to other hosts, which must not get our credentials.
    fn is_registry(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    async fn get(&mut self, collection: &str, name: &str) -> Result<Response, String> {
        check_path_segment(name)?;
        let url = self.url(&format!("{collection}/{name}"));
        self.send(Method::GET, url, None).await
    }

    async fn put(
        &mut self,
        url: Url,
        media_type: &'static str,
        bytes: Bytes,
    ) -> Result<(), String> {
        let upload = Upload { media_type, bytes };
        let response = self.send(Method::PUT, url, Some(&upload)).await?;
        self.require_success(response).await?;
        Ok(())
    }

    /// Sends a request, and sends it once more after logging in if the registry demands that. It may do so for any
    /// request, because some registries are open at `/v2/` and tokens run out.
    async fn send(
        &mut self,
        method: Method,
        url: Url,
        upload: Option<&Upload>,
    ) -> Result<Response, String> {
        let request = self.request(&method, &url);
        let response = self.send_with_retries(REGISTRY, request, upload).await?;
        if response.status() != StatusCode::UNAUTHORIZED || !self.is_registry(response.url()) {
            return Ok(response);
        }
        self.authorization = Some(self.log_in(response).await?);
        let request = self.request(&method, &url);
        self.send_with_retries(REGISTRY, request, upload).await
    }

    fn request(&self, method: &Method, url: &Url) -> RequestBuilder {
        let request = self.http.request(method.clone(), url.clone());
        let request = request.header(header::ACCEPT, ACCEPTED_TYPES);
        if !self.is_registry(url) {
            return request;
        }
        match &self.authorization {
            Some(Authorization::Basic(user, password)) => request.basic_auth(user, Some(password)),
            Some(Authorization::Bearer(token)) => request.bearer_auth(token),
            None => request,
        }
    }

    /// Tries again while the server is busy or failing. `server` is what errors call it.
    async fn send_with_retries(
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

    /// Answers the challenge in a response with the status 401.
    async fn log_in(&self, unauthorized: Response) -> Result<Authorization, String> {
        let reference = self.reference.clone();
        let login = on_thread(move || credentials::find(&reference))
            .await
            .map_err(|error| error.to_string())??;
        if let Some(challenge) = bearer_challenge(&unauthorized) {
            let token = self.token(challenge, login).await?;
            return Ok(Authorization::Bearer(token));
        }
        match login {
            Some(Login::Password(user, password)) => Ok(Authorization::Basic(user, password)),
            _ => Err(REFUSED.to_owned()),
        }
    }

    /// Without a login this asks for an anonymous token, which public repositories need too.
    async fn token(
        &self,
        challenge: BearerChallenge,
        login: Option<Login>,
    ) -> Result<String, String> {
        let realm = challenge.realm.and_then(|realm| Url::parse(&realm).ok());
        // Credentials go over plain HTTP only if the registry itself is reached that way.
        let is_safe =
            |realm: &Url| realm.scheme() == "https" || realm.scheme() == self.base.scheme();
        let Some(realm) = realm.filter(is_safe) else {
            return Err(
                "the registry names no token service that it is safe to log in to".to_owned(),
            );
        };
        let actions = match self.access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", self.reference.repository());
        let mut parameters = vec![("scope", scope)];
        if let Some(service) = challenge.service {
            parameters.push(("service", service));
        }
        let request = match login {
            Some(Login::RegistryToken(token)) => return Ok(token),
            Some(Login::IdentityToken(token)) => {
                parameters.push(("grant_type", "refresh_token".into()));
                parameters.push(("client_id", "capi-wasm".into()));
                parameters.push(("refresh_token", token));
                self.http.post(realm).form(&parameters)
            }
            Some(Login::Password(user, password)) => {
                let request = self.http.get(realm).query(&parameters);
                request.basic_auth(user, Some(password))
            }
            None => self.http.get(realm).query(&parameters),
        };
        let response = self.send_with_retries(TOKEN_SERVICE, request, None).await?;
        self.read_token(response).await
    }

    async fn read_token(&self, response: Response) -> Result<String, String> {
        match response.status().as_u16() {
            200 => {}
            // OAuth refuses a refresh token with 400.
            400 | 401 | 403 => return Err(REFUSED.to_owned()),
            _ => return Err(format!("{TOKEN_SERVICE} answered {}", response.status())),
        }
        let body = self.read(response, MAX_DOCUMENT_BYTES).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        for key in ["token", "access_token"] {
            if let Some(token) = answer[key].as_str()
                && !token.is_empty()
            {
                return Ok(token.to_owned());
            }
        }
        Err(format!("{TOKEN_SERVICE} answered with no token"))
    }

    async fn require_success(&self, response: Response) -> Result<Response, String> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        // A URL with a query may be a signed link even on the registry's own host, and the body may repeat it.
        let may_be_signed_link =
            response.url().query().is_some() && status != StatusCode::UNAUTHORIZED;
        if !self.is_registry(response.url()) || may_be_signed_link {
            return Err(format!("the registry's storage answered {status}"));
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(REFUSED.to_owned());
        }
        let body = self.read(response, MAX_ERROR_BYTES).await;
        let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        match body["errors"][0]["message"].as_str() {
            Some(message) => Err(format!("the registry answered: {message}")),
            None => Err(format!("the registry answered: {status}")),
        }
    }

    async fn read(&self, mut response: Response, limit: u64) -> Result<Bytes, String> {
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

fn base_url(options: &RegistryOptions, reference: &OciReference) -> Result<Url, String> {
    let registry = reference.registry();
    let is_listed = options.plain_http.iter().any(|plain| plain == registry);
    let is_plain = is_listed || (is_loopback(registry) && options.ca.is_none());
    let scheme = if is_plain { "http" } else { "https" };
    let host = reference.resolve_registry();
    let url = format!("{scheme}://{host}/v2/{}/", reference.repository());
    Url::parse(&url).map_err(|error| format!("{registry} is no host name: {error}"))
}

fn is_loopback(registry: &str) -> bool {
    let host = registry
        .rsplit_once(':')
        .map_or(registry, |(host, _port)| host);
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host == "localhost",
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

fn bearer_challenge(response: &Response) -> Option<BearerChallenge> {
    for value in response.headers().get_all(header::WWW_AUTHENTICATE) {
        let Ok(text) = value.to_str() else { continue };
        for challenge in http_auth::parse_challenges(text).unwrap_or_default() {
            if challenge.scheme.eq_ignore_ascii_case("bearer") {
                return Some(BearerChallenge {
                    realm: parameter(&challenge, "realm"),
                    service: parameter(&challenge, "service"),
                });
            }
        }
    }
    None
}

fn parameter(challenge: &http_auth::ChallengeRef<'_>, name: &str) -> Option<String> {
    let mut parameters = challenge.params.iter();
    let (_, value) = parameters.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}

fn location(response: &Response) -> Option<Url> {
    let value = response.headers().get(header::LOCATION)?.to_str().ok()?;
    response.url().join(value).ok()
}

/// Where a header such as `Link: </v2/a/referrers/sha256:0?last=9>; rel="next"` leads.
fn next_page(response: &Response) -> Option<Url> {
    for value in response.headers().get_all(header::LINK) {
        let Ok(text) = value.to_str() else { continue };
        for link in text.split('<').skip(1) {
            let (target, parameters) = link.split_once('>')?;
            let parameters = parameters.replace(['"', ' '], "");
            let mut parameters = parameters.split([';', ',']);
            if parameters.any(|parameter| parameter.eq_ignore_ascii_case("rel=next")) {
                return response.url().join(target).ok();
            }
        }
    }
    None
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

/// A tenant writes the digests in a manifest. They must not lead a request, with our credentials, out of its repository.
fn check_path_segment(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
    if name.starts_with('.') || !name.chars().all(is_plain) {
        return Err("a manifest holds something that is no digest".to_owned());
    }
    Ok(())
}

fn check_digest(content: &[u8], digest: &str) -> Result<(), String> {
    let actual = capi_sandbox::digest(content);
    if actual != digest {
        return Err(format!(
            "invalid digest: asked for {digest}, the registry sent {actual}"
        ));
    }
    Ok(())
}
