//! TLS that trusts what Cluster API and kubectl trust.

pub(crate) mod bundle;
mod crypto;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use rustls_platform_verifier::{BuilderVerifierExt, Verifier};

use self::bundle::Certificates;
pub use self::crypto::provider;
use crate::{error::Cause, with_causes};

const PROTOCOLS: [&[u8]; 2] = [b"h2", b"http/1.1"];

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

/// Trusts the system's roots and the PEM bundle.
pub fn system_and(ca: Option<&[u8]>) -> Result<ClientConfig, TlsError> {
    let roots = match ca {
        Some(pem) => certificates(pem).map_err(TlsError::Bundle)?,
        None => Vec::new(),
    };
    let system = Verifier::new_with_extra_roots(roots.clone(), provider())?;
    let verifier = bundle::beside(Arc::new(system), roots);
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
    let builder = match ca {
        Some(pem) => {
            let roots = certificates(pem).map_err(TlsError::Bundle)?;
            let verifier = bundle::for_servers(roots).map_err(TlsError::Bundle)?;
            builder
                .dangerous()
                .with_custom_certificate_verifier(verifier)
        }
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
    let built = build(read(chain, certificates)?, read(key, private_key)?);
    built.map_err(|cause| TlsError::Identity(chain.into(), key.into(), cause))
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T, TlsError> {
    let parsed = match fs::read(path) {
        Ok(pem) => parse(&pem),
        Err(error) => Err(error.into()),
    };
    parsed.map_err(|cause| TlsError::File(path.into(), cause))
}

fn certificates(pem: &[u8]) -> Result<Certificates, Cause> {
    let parsed: Result<Certificates, _> = CertificateDer::pem_slice_iter(pem).collect();
    match parsed {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err("it does not hold PEM certificates".into()),
    }
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, Cause> {
    PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it does not hold a PEM private key".into())
}
