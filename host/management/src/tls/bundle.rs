//! Verifies a peer against a CA bundle as Go does.
//!
//! Go accepts a peer whose certificate is itself in the bundle, even one marked as a CA, which is what
//! `openssl req -x509` makes. rustls alone refuses it.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        ParsedCertificate, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};

use super::crypto::provider;
use crate::error::Cause;

pub(super) type Certificates = Vec<CertificateDer<'static>>;
type Der<'a> = CertificateDer<'a>;
type Signed = Result<HandshakeSignatureValid, Error>;

#[derive(Debug)]
struct Bundle<Verifier: ?Sized> {
    chains: Arc<Verifier>,
    roots: Certificates,
}

pub(crate) fn for_servers(roots: Certificates) -> Result<Arc<dyn ServerCertVerifier>, Cause> {
    let chains = WebPkiServerVerifier::builder_with_provider(store(&roots), provider()).build()?;
    Ok(beside(chains, roots))
}

/// Gives a verifier that accepts whatever `chains` accepts, and also a server that presents one of `roots` itself.
pub(super) fn beside(
    chains: Arc<dyn ServerCertVerifier>,
    roots: Certificates,
) -> Arc<dyn ServerCertVerifier> {
    Arc::new(Bundle { chains, roots })
}

pub(super) fn for_clients(roots: Certificates) -> Result<Arc<dyn ClientCertVerifier>, Cause> {
    let chains = WebPkiClientVerifier::builder_with_provider(store(&roots), provider()).build()?;
    Ok(Arc::new(Bundle { chains, roots }))
}

pub(crate) fn check_name(certificate: &Der<'_>, name: &ServerName<'_>) -> Result<(), Error> {
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

fn store(roots: &Certificates) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    Arc::new(store)
}

/// Whether the only objection is that a certificate from the bundle is a CA. Its dates are checked before that.
fn is_trusted_as_it_is(error: &Error, presented: &Der<'_>, roots: &[Der<'_>]) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else {
        return false;
    };
    matches!(
        cause.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    ) && roots.contains(presented)
}

impl ServerCertVerifier for Bundle<dyn ServerCertVerifier> {
    fn verify_server_cert(
        &self,
        presented: &Der<'_>,
        intermediates: &[Der<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .chains
            .verify_server_cert(presented, intermediates, name, ocsp, now)
        {
            Err(error) if is_trusted_as_it_is(&error, presented, &self.roots) => {
                check_name(presented, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &Der<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.chains
            .verify_tls12_signature(message, signer, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &Der<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.chains
            .verify_tls13_signature(message, signer, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

impl ClientCertVerifier for Bundle<dyn ClientCertVerifier> {
    fn verify_client_cert(
        &self,
        presented: &Der<'_>,
        intermediates: &[Der<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self
            .chains
            .verify_client_cert(presented, intermediates, now)
        {
            Err(error) if is_trusted_as_it_is(&error, presented, &self.roots) => {
                Ok(ClientCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.chains.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &Der<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.chains
            .verify_tls12_signature(message, signer, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &Der<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.chains
            .verify_tls13_signature(message, signer, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
