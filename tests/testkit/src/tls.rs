//! Throwaway certificates, and clients that trust them.

use std::{fs, path::Path, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::blocking::{Client, ClientBuilder};
use rustls::crypto::CryptoProvider;

/// A certificate authority, which is also valid for loopback itself only if made by [`Authority::self_serving`].
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

const LOOPBACK: [&str; 3] = ["127.0.0.1", "::1", "localhost"];

impl Default for Authority {
    fn default() -> Self {
        Self::named(&[])
    }
}

impl Authority {
    /// One certificate that is both the CA and the server's, as `openssl req -x509` makes it.
    pub fn self_serving() -> (Self, Identity) {
        let authority = Self::named(&LOOPBACK);
        let identity = Identity {
            certificate: authority.pem(),
            key: authority.0.key().serialize_pem(),
        };
        (authority, identity)
    }

    fn named(names: &[&str]) -> Self {
        let mut parameters = parameters(names);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(
            CertifiedIssuer::self_signed(parameters, KeyPair::generate().expect("a key"))
                .expect("a certificate"),
        )
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// As a `caBundle` field holds it.
    pub fn bundle(&self) -> String {
        STANDARD.encode(self.pem())
    }

    pub fn issue(&self, names: &[&str]) -> Identity {
        let key = KeyPair::generate().expect("a key");
        let certificate = parameters(names)
            .signed_by(&key, &self.0)
            .expect("a certificate");
        Identity {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        }
    }

    pub fn issue_for_loopback(&self) -> Identity {
        self.issue(&LOOPBACK)
    }

    /// A client that trusts this authority alone.
    pub fn client(&self) -> ClientBuilder {
        client_trusting(&self.pem())
    }
}

impl Identity {
    /// Writes `tls.crt` and `tls.key`.
    pub fn write(&self, folder: &Path) {
        fs::write(folder.join("tls.crt"), &self.certificate).expect("the folder is writable");
        fs::write(folder.join("tls.key"), &self.key).expect("the folder is writable");
    }
}

/// A client that trusts a PEM bundle alone, and uses no proxy.
pub fn client_trusting(bundle: &str) -> ClientBuilder {
    provider();
    let roots = reqwest::Certificate::from_pem_bundle(bundle.as_bytes()).expect("PEM certificates");
    Client::builder()
        .tls_certs_only(roots)
        .no_proxy()
        .timeout(Duration::from_secs(120))
}

/// The first call makes it the default, which clients rely on.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    // Fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default()
        .expect("a provider is installed")
        .clone()
}

fn parameters(names: &[&str]) -> CertificateParams {
    let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
    let mut parameters = CertificateParams::new(names).expect("valid names");
    parameters
        .distinguished_name
        .push(DnType::CommonName, format!("test {}", fastrand::u64(..)));
    parameters
}
