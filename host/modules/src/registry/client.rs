//! The OCI distribution protocol, for one repository.

use std::net::IpAddr;

use bytes::Bytes;
use oci_spec::distribution::Reference as OciReference;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, header};
use serde_json::Value;

use super::{
    artifact::MANIFEST_TYPE,
    login::{self, Access, Authorization, REFUSED},
    options::RegistryOptions,
    transport::{MAX_DOCUMENT_BYTES, REGISTRY, Transport, Upload},
};

/// Ends a list whose pages lead in a circle.
const MAX_PAGES: usize = 100;
/// A registry's error is a line or two of JSON, and its message ends up in a Cluster's conditions.
const MAX_ERROR_BYTES: u64 = 4096;

const ACCEPTED_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub(super) struct Client {
    transport: Transport,
    reference: OciReference,
    /// Ends in `/v2/REPOSITORY/`.
    base: Url,
    access: Access,
    /// `None` until the registry asks us to log in.
    authorization: Option<Authorization>,
}

impl Client {
    pub(super) async fn new(
        options: &RegistryOptions,
        reference: &OciReference,
        access: Access,
    ) -> Result<Self, String> {
        let base = base_url(options, reference)?;
        Ok(Self {
            transport: Transport::new(options).await?,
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
        let manifest = self.transport.read(response, MAX_DOCUMENT_BYTES).await?;
        let is_digest = name.contains(':');
        if is_digest {
            check_digest(&manifest, name)?;
        }
        Ok(manifest)
    }

    pub(super) async fn blob(&mut self, digest: &str, size: u64) -> Result<Bytes, String> {
        let response = self.get("blobs", digest).await?;
        let response = self.require_success(response).await?;
        let blob = self.transport.read(response, size).await?;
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
        let document = self.transport.read(response, MAX_DOCUMENT_BYTES).await?;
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
            let page = self.transport.read(response, room).await?;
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
        let response = self.transport.send(REGISTRY, request, upload).await?;
        if response.status() != StatusCode::UNAUTHORIZED || !self.is_registry(response.url()) {
            return Ok(response);
        }
        let authorization =
            login::log_in(&self.transport, &self.reference, self.access, &response).await?;
        self.authorization = Some(authorization);
        let request = self.request(&method, &url);
        self.transport.send(REGISTRY, request, upload).await
    }

    fn request(&self, method: &Method, url: &Url) -> RequestBuilder {
        let request = self.transport.http.request(method.clone(), url.clone());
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
        let body = self.transport.read(response, MAX_ERROR_BYTES).await;
        let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        match body["errors"][0]["message"].as_str() {
            Some(message) => Err(format!("the registry answered: {message}")),
            None => Err(format!("the registry answered: {status}")),
        }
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
