//! TLS that trusts what Cluster API and kubectl trust.

pub(crate) mod bundle;

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use rustls_platform_verifier::{BuilderVerifierExt, Verifier};

use self::bundle::Certificates;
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
    #[error("{0}")]
    Plugin(String),
}

impl From<kube::Error> for TlsError {
    fn from(error: kube::Error) -> Self {
        Self::Kube(Box::new(error))
    }
}

/// The cryptography of every TLS connection. The first call makes it the default, which HTTP clients rely on.
pub fn provider() -> Arc<CryptoProvider> {
    if CryptoProvider::get_default().is_none() {
        // Fails only if another thread was faster.
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but kube is built with it"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
    CryptoProvider::get_default()
        .expect("a provider is installed")
        .clone()
}

/// Trusts the system's roots and the PEM bundle.
pub fn system_and(ca: Option<&[u8]>) -> Result<ClientConfig, TlsError> {
    let roots = ca
        .map(certificates)
        .transpose()
        .map_err(TlsError::Bundle)?
        .unwrap_or_default();
    let verifier = bundle::beside(
        Arc::new(Verifier::new_with_extra_roots(roots.clone(), provider())?),
        roots,
    );
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

/// Trusts the PEM bundle, or without one the system's roots. `identity` names a certificate and its key.
pub fn client_config(
    ca: Option<&[u8]>,
    identity: Option<&(PathBuf, PathBuf)>,
) -> Result<ClientConfig, TlsError> {
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match ca.map(|pem| certificates(pem).and_then(bundle::for_servers)) {
        Some(verifier) => builder
            .dangerous()
            .with_custom_certificate_verifier(verifier.map_err(TlsError::Bundle)?),
        None => builder.with_platform_verifier()?,
    };
    let mut config = match identity {
        Some((chain, key)) => with_identity(chain, key, |chain, key| {
            builder.with_client_auth_cert(chain, key)
        })?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    Ok(config)
}

/// With `client_ca`, callers need a certificate that this PEM bundle vouches for.
pub fn server_config(
    chain: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> Result<ServerConfig, TlsError> {
    let clients = match client_ca {
        Some(path) => read(path, |pem| bundle::for_clients(certificates(pem)?))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = builder.with_client_cert_verifier(clients);
    let mut config = with_identity(chain, key, |chain, key| {
        builder.with_single_cert(chain, key)
    })?;
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    Ok(config)
}

fn with_identity<T>(
    chain: &Path,
    key: &Path,
    build: impl FnOnce(Certificates, PrivateKeyDer<'static>) -> Result<T, rustls::Error>,
) -> Result<T, TlsError> {
    let private = |pem: &[u8]| {
        PrivateKeyDer::from_pem_slice(pem).or(Err("it does not hold a PEM private key".into()))
    };
    let built = build(read(chain, certificates)?, read(key, private)?);
    built.map_err(|cause| TlsError::Identity(chain.into(), key.into(), cause))
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T, TlsError> {
    fs::read(path)
        .map_err(Cause::from)
        .and_then(|pem| parse(&pem))
        .map_err(|cause| TlsError::File(path.into(), cause))
}

fn certificates(pem: &[u8]) -> Result<Certificates, Cause> {
    let found = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<Vec<_>, _>>()
        .ok();
    found
        .filter(|found| !found.is_empty())
        .ok_or_else(|| "it does not hold PEM certificates".into())
}
