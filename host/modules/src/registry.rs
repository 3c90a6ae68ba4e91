//! Modules as OCI artifacts, in the layout of the CNCF Wasm working group: one `application/wasm` layer.

use std::{env, fs, io, net::IpAddr, path::PathBuf, time::Duration};

use capi_management::{on_thread, tls, with_causes};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::TryStreamExt;
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, Config, ImageLayer},
    errors::OciDistributionError,
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest},
    secrets::RegistryAuth,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

use crate::too_large;

const LAYER_TYPE: &str = "application/wasm";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a registry may stay silent.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct RegistryOptions {
    /// PEM certificates to trust besides the system's.
    pub ca: Option<Vec<u8>>,
    /// Registries (`HOST[:PORT]`) that speak plain HTTP. Loopback ones are taken to, unless `ca` is given.
    pub plain_http: Vec<String>,
}

/// Pulls and pushes modules. Nothing is set up before the first use.
#[derive(Clone, Debug, Default)]
pub struct Registries(RegistryOptions);

impl Registries {
    pub fn new(options: RegistryOptions) -> Self {
        Self(options)
    }

    /// Uploads a module to `[oci://]REPOSITORY[:TAG]` and returns the reference that names it by digest.
    pub async fn push(&self, target: &str, module: Vec<u8>) -> Result<String, String> {
        let target = parse(target.strip_prefix("oci://").unwrap_or(target))?;
        if target.digest().is_some() {
            return Err("the digest follows from the module: name a repository, with a tag if you like".to_owned());
        }
        let (client, credentials) = self.connect(&target).await?;
        let layers = [ImageLayer::new(module, LAYER_TYPE.to_owned(), None)];
        // No creation time, so that the same module always gets the same reference.
        let config = json!({"architecture": "wasm", "os": "wasip2", "layerDigests": [layers[0].sha256_digest()], "component": {}});
        let config = Config::new(config.to_string(), CONFIG_TYPE.to_owned(), None);
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
        // Computed here and not asked of the registry, where the tag may already have moved.
        let body = serde_json::to_vec(&manifest).map_err(|error| error.to_string())?;
        let digest = capi_sandbox::digest(&body);

        client.store_auth_if_needed(target.resolve_registry(), &credentials).await;
        client.push_blob(&target, layers[0].data.clone(), &manifest.layers[0].digest).await.map_err(explain)?;
        client.push_blob(&target, config.data, &manifest.config.digest).await.map_err(explain)?;
        let content_type = OCI_IMAGE_MEDIA_TYPE.parse().expect("a media type is a valid header");
        client.push_manifest_raw(&target, body, content_type).await.map_err(explain)?;
        Ok(format!("oci://{}/{}@{digest}", target.registry(), target.repository()))
    }

    /// The client checks the manifest against the reference's digest, and the layer against the manifest.
    pub(crate) async fn pull(&self, artifact: &Reference, limit: u64) -> Result<Vec<u8>, String> {
        let (client, credentials) = self.connect(artifact).await?;
        let (OciManifest::Image(manifest), _) = client.pull_manifest(artifact, &credentials).await.map_err(explain)?
        else {
            return Err("the reference names an index of images, not a module".to_owned());
        };
        let [layer] = manifest.layers.iter().filter(|layer| layer.media_type == LAYER_TYPE).collect::<Vec<_>>()[..]
        else {
            return Err(format!("the artifact must have exactly one {LAYER_TYPE} layer, as `host push` writes it"));
        };
        if !u64::try_from(layer.size).is_ok_and(|size| size <= limit) {
            return Err(too_large(limit));
        }
        // Given the whole descriptor, the client would follow its `urls` to hosts that nobody allowed.
        let mut chunks = client.pull_blob_stream(artifact, layer.digest.as_str()).await.map_err(explain)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| explain(error.into()))? {
            if (bytes.len() + chunk.len()) as u64 > limit {
                return Err(too_large(limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// A client for each transfer: they are rare, and rotated credentials then need no restart.
    async fn connect(&self, artifact: &Reference) -> Result<(Client, RegistryAuth), String> {
        let (options, registry) = (self.0.clone(), artifact.registry().to_owned());
        let connect = move || Ok((client(&options, &registry)?, credentials(&registry)?));
        on_thread(connect).await.map_err(|error| format!("cannot set up HTTPS: {error}"))?
    }
}

pub(crate) fn parse(artifact: &str) -> Result<Reference, String> {
    artifact.parse().map_err(|error| format!("{error}; write oci://REGISTRY/REPOSITORY@sha256:DIGEST"))
}

fn client(options: &RegistryOptions, registry: &str) -> Result<Client, String> {
    tls::provider();
    let host = registry.rsplit_once(':').map_or(registry, |(host, _port)| host);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let is_plain = options.plain_http.iter().any(|plain| plain == registry) || (is_loopback && options.ca.is_none());
    let extra_root_certificates = CertificateDer::pem_slice_iter(options.ca.as_deref().unwrap_or_default())
        .map(|der| der.map(|der| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() }))
        .collect::<Result<_, _>>()
        .map_err(|error| format!("--registry-ca is not PEM: {error}"))?;
    Client::try_from(ClientConfig {
        protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates,
        use_monolithic_push: true,
        connect_timeout: Some(CONNECT_TIMEOUT),
        read_timeout: Some(READ_TIMEOUT),
        user_agent: concat!("capi-wasm/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })
    .map_err(explain)
}

/// What `docker login` saved for the registry, in the file or with a credential helper.
fn credentials(registry: &str) -> Result<RegistryAuth, String> {
    let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else { return Ok(RegistryAuth::Anonymous) };
    let unusable = |why: &dyn std::fmt::Display| format!("cannot use the credentials in {}: {why}", path.display());
    let config = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(RegistryAuth::Anonymous),
        config => config.map_err(|error| unusable(&error))?,
    };
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential_from_reader(config.trim_start_matches('\u{feff}').as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(_)) => {
            Err(unusable(&"identity tokens are not supported; log in with a user name and a password or access token"))
        }
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(RegistryAuth::Anonymous),
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(RegistryAuth::Anonymous)
        }
        // What a helper prints may be secret, and this text reaches tenants.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => Err(unusable(&format!("{helper} failed"))),
        Err(error) => Err(unusable(&error)),
    }
}

fn explain(error: OciDistributionError) -> String {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401 | 403, .. } => {
            "the registry refused access; credentials come from Docker's config.json (`docker login`)".to_owned()
        }
        OciDistributionError::RegistryError { envelope, .. } => {
            let messages: Vec<_> = envelope.errors.into_iter().map(|error| error.message).collect();
            format!("the registry answered: {}", messages.join("; "))
        }
        // The URL may be a signed redirect: secret, and different each time.
        OciDistributionError::RequestError(error) => {
            format!("cannot reach the registry: {}", with_causes(&error.without_url()))
        }
        other => with_causes(&other),
    }
}
