//! TLS clients that trust what Cluster API and kubectl trust.
//!
//! Go accepts a server whose certificate is itself in the CA bundle, even one marked as a CA, which is what
//! `openssl req -x509` makes. rustls alone refuses it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use capi_modules::{tls_provider, with_causes};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::client::ConfigExt;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use rustls_platform_verifier::BuilderVerifierExt;

/// A client for the API server that `config` describes.
pub fn kube_client(config: kube::Config) -> Result<kube::Client, String> {
    tls_provider();
    let explain = |error: kube::Error| with_causes(&error);
    let roots: Vec<_> = config.root_cert.iter().flatten().cloned().map(CertificateDer::from).collect();
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok();
    let is_direct = config.proxy_url.is_none() && !config.accept_invalid_certs;
    let Some(name) = name.filter(|name| is_direct && roots.iter().any(|root| check_name(root, name).is_ok())) else {
        return kube::Client::try_from(config).map_err(explain);
    };

    let mut tls = config.rustls_client_config().map_err(explain)?;
    tls.dangerous().set_certificate_verifier(BundleVerifier::new(roots)?);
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

/// Trusts the PEM bundle, or without one the system's roots.
pub(crate) fn client_config(ca: Option<&[u8]>, identity: Option<&(PathBuf, PathBuf)>) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = match ca {
        Some(pem) => {
            let roots = certificates(pem).map_err(|why| format!("cannot use its CA bundle: {why}"))?;
            builder.dangerous().with_custom_certificate_verifier(BundleVerifier::new(roots)?)
        }
        None => builder.with_platform_verifier().map_err(|error| error.to_string())?,
    };
    let mut config = match identity {
        Some((chain, key)) => builder
            .with_client_auth_cert(read_pem(chain, certificates)?, read_pem(key, private_key)?)
            .map_err(|error| format!("cannot use the client certificate {}: {error}", chain.display()))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = protocols();
    Ok(config)
}

pub(crate) fn protocols() -> Vec<Vec<u8>> {
    vec![b"h2".to_vec(), b"http/1.1".to_vec()]
}

pub(crate) fn read_pem<T>(path: &Path, parse: fn(&[u8]) -> Result<T, String>) -> Result<T, String> {
    let parsed = fs::read(path).map_err(|error| error.to_string()).and_then(|pem| parse(&pem));
    parsed.map_err(|why| format!("cannot read {}: {why}", path.display()))
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err("it does not hold PEM certificates".to_owned()),
    }
}

pub(crate) fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it does not hold a PEM private key".to_owned())
}

pub(crate) fn root_store(roots: &[CertificateDer<'static>]) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    Arc::new(store)
}

/// Whether the only objection is that a certificate from the bundle is a CA. Its dates are checked before that.
pub(crate) fn is_trusted_as_it_is(error: &Error, presented: &CertificateDer<'_>, roots: &[CertificateDer<'_>]) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return false };
    matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) && roots.contains(presented)
}

fn check_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> Result<(), Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

#[derive(Debug)]
struct BundleVerifier {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl BundleVerifier {
    fn new(roots: Vec<CertificateDer<'static>>) -> Result<Arc<Self>, String> {
        let chains = WebPkiServerVerifier::builder_with_provider(root_store(&roots), tls_provider()).build();
        Ok(Arc::new(Self { roots, chains: chains.map_err(|error| format!("cannot use its CA bundle: {error}"))? }))
    }
}

impl ServerCertVerifier for BundleVerifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(presented, intermediates, name, ocsp, now) {
            Err(error) if is_trusted_as_it_is(&error, presented, &self.roots) => {
                check_name(presented, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
