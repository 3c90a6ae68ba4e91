//! The server's certificate and client CA, reloaded when their files change.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capi_modules::tls_provider;
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    pki_types::{CertificateDer, UnixTime},
    server::{
        WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use tokio::sync::watch;

use crate::tls::{self, read_pem};

/// Comparing content is cheap, and works however the files are replaced: the kubelet swaps a symbolic link.
const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) type Current = watch::Receiver<Arc<ServerConfig>>;

pub(super) struct Certificates {
    files: Files,
    content: Vec<Option<Vec<u8>>>,
    config: Arc<ServerConfig>,
}

struct Files {
    chain: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

impl Certificates {
    pub(super) fn load(folder: &Path, client_ca: Option<PathBuf>) -> Result<Self, String> {
        let files = Files { chain: folder.join("tls.crt"), key: folder.join("tls.key"), client_ca };
        Ok(Self { content: files.content(), config: files.config()?, files })
    }

    /// The configuration for new connections, and the endless work that keeps it current.
    pub(super) fn follow(self) -> (Current, impl Future<Output = ()>) {
        let Self { files, mut content, config } = self;
        let (publish, current) = watch::channel(config);
        let reload = async move {
            loop {
                tokio::time::sleep(CHECK_EVERY).await;
                let latest = files.content();
                if latest == content {
                    continue;
                }
                content = latest;
                match files.config() {
                    Ok(config) => {
                        publish.send_replace(config);
                        tracing::info!("certificate reloaded");
                    }
                    // As when the certificate has been written but not yet its key.
                    Err(error) => tracing::warn!(error, "keeping the previous certificate"),
                }
            }
        };
        (current, reload)
    }
}

impl Files {
    fn content(&self) -> Vec<Option<Vec<u8>>> {
        [&self.chain, &self.key].into_iter().chain(&self.client_ca).map(|path| fs::read(path).ok()).collect()
    }

    fn config(&self) -> Result<Arc<ServerConfig>, String> {
        let clients = match &self.client_ca {
            Some(path) => read_pem(path, BundleVerifier::parse)?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_client_cert_verifier(clients)
            .with_single_cert(read_pem(&self.chain, tls::certificates)?, read_pem(&self.key, tls::private_key)?)
            .map_err(|error| format!("cannot use {} with {}: {error}", self.chain.display(), self.key.display()))?;
        config.alpn_protocols = tls::protocols();
        Ok(Arc::new(config))
    }
}

/// Accepts the client certificates that Go accepts; see [`crate::tls`].
#[derive(Debug)]
struct BundleVerifier {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<dyn ClientCertVerifier>,
}

impl BundleVerifier {
    fn parse(pem: &[u8]) -> Result<Arc<dyn ClientCertVerifier>, String> {
        let roots = tls::certificates(pem)?;
        let chains = WebPkiClientVerifier::builder_with_provider(tls::root_store(&roots), tls_provider()).build();
        Ok(Arc::new(Self { roots, chains: chains.map_err(|error| error.to_string())? }))
    }
}

impl ClientCertVerifier for BundleVerifier {
    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self.chains.verify_client_cert(presented, intermediates, now) {
            Err(error) if tls::is_trusted_as_it_is(&error, presented, &self.roots) => {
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
