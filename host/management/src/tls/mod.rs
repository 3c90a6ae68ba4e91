//! TLS that trusts what Cluster API and kubectl trust.

mod bundle;

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::client::ConfigExt;
use rustls::{
    ClientConfig, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::WebPkiClientVerifier,
};
use rustls_platform_verifier::BuilderVerifierExt;

use self::bundle::{Certificates, check_name};
use crate::with_causes;

const PROTOCOLS: [&[u8]; 2] = [b"h2", b"http/1.1"];

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {0}: {1}")]
    File(PathBuf, Cause),
    #[error("cannot use its CA bundle: {0}")]
    Bundle(Cause),
    #[error("cannot use {0} with {1}: {2}")]
    Identity(PathBuf, PathBuf, rustls::Error),
    #[error(transparent)]
    Setup(#[from] rustls::Error),
    #[error("{}", with_causes(.0))]
    Kube(Box<kube::Error>),
}

/// The cryptography of every TLS connection. The first call makes it the default, which HTTP clients rely on.
pub fn provider() -> Arc<CryptoProvider> {
    if CryptoProvider::get_default().is_none() {
        // Fails only if another thread was faster.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube is built with it")]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
    CryptoProvider::get_default().expect("a provider is installed").clone()
}

/// A client for the API server that `config` describes. Call it from async code.
pub fn kube_client(config: kube::Config) -> Result<kube::Client, TlsError> {
    provider();
    let explain = |error| TlsError::Kube(Box::new(error));
    let roots: Vec<_> = config.root_cert.iter().flatten().cloned().map(CertificateDer::from).collect();
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok();
    let is_direct = config.proxy_url.is_none() && !config.accept_invalid_certs;
    let Some(name) = name.filter(|name| is_direct && roots.iter().any(|root| check_name(root, name).is_ok())) else {
        return kube::Client::try_from(config).map_err(explain);
    };

    let mut tls = config.rustls_client_config().map_err(explain)?;
    tls.dangerous().set_certificate_verifier(bundle::for_servers(roots).map_err(TlsError::Bundle)?);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    let connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name)).enable_http1().build();
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(explain)?)
        .layer(config.extra_headers_layer().map_err(explain)?)
        .map_err(tower::BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build(connector));
    Ok(kube::Client::new(service, config.default_namespace))
}

/// Trusts the PEM bundle, or without one the system's roots. `identity` names a certificate and its key.
pub fn client_config(ca: Option<&[u8]>, identity: Option<&(PathBuf, PathBuf)>) -> Result<ClientConfig, TlsError> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match ca.map(|pem| certificates(pem).and_then(bundle::for_servers)) {
        Some(verifier) => builder.dangerous().with_custom_certificate_verifier(verifier.map_err(TlsError::Bundle)?),
        None => builder.with_platform_verifier()?,
    };
    let mut config = match identity {
        Some((chain, key)) => with_identity(chain, key, |chain, key| builder.with_client_auth_cert(chain, key))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    Ok(config)
}

/// With `client_ca`, callers need a certificate that this PEM bundle vouches for.
pub fn server_config(chain: &Path, key: &Path, client_ca: Option<&Path>) -> Result<ServerConfig, TlsError> {
    let clients = match client_ca {
        Some(path) => read(path, |pem| bundle::for_clients(certificates(pem)?))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = builder.with_client_cert_verifier(clients);
    let mut config = with_identity(chain, key, |chain, key| builder.with_single_cert(chain, key))?;
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    Ok(config)
}

fn with_identity<T>(
    chain: &Path,
    key: &Path,
    build: impl FnOnce(Certificates, PrivateKeyDer<'static>) -> Result<T, rustls::Error>,
) -> Result<T, TlsError> {
    let private = |pem: &[u8]| PrivateKeyDer::from_pem_slice(pem).or(Err("it does not hold a PEM private key".into()));
    let built = build(read(chain, certificates)?, read(key, private)?);
    built.map_err(|cause| TlsError::Identity(chain.into(), key.into(), cause))
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T, TlsError> {
    fs::read(path).map_err(Cause::from).and_then(|pem| parse(&pem)).map_err(|cause| TlsError::File(path.into(), cause))
}

fn certificates(pem: &[u8]) -> Result<Certificates, Cause> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| "it does not hold PEM certificates".into())
}
