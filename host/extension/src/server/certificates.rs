//! The server's certificate and client CA, reloaded when their files change.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capi_management::tls::{TlsError, server_config};
use prometheus_client::{metrics::gauge::Gauge, registry::Unit};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, pem::PemObject},
};
use x509_cert::{Certificate, der::Decode};

use crate::operations::Operations;

/// Reading three small files is cheap, so a renewed certificate can be in use almost at once.
pub(super) const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Certificates {
    files: Files,
    /// We compare content, which works however the files are replaced. The kubelet swaps a symbolic link.
    content: Vec<Option<Vec<u8>>>,
    /// What new connections use.
    pub(super) config: Arc<ServerConfig>,
    /// When the certificate in `config` expires.
    expiration: Gauge,
}

struct Files {
    chain: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

impl Certificates {
    pub(super) fn load(
        folder: &Path,
        client_ca: Option<PathBuf>,
        operations: &Operations,
    ) -> Result<Self, TlsError> {
        let files = Files {
            chain: folder.join("tls.crt"),
            key: folder.join("tls.key"),
            client_ca,
        };
        let content = files.content();
        let config = files.config()?;
        let expiration: Gauge = Gauge::default();
        expiration.set(files.expiration().unwrap_or_default());
        operations.register(|registry| {
            registry.register_with_unit(
                "certificate_expiration_timestamp",
                "When the certificate that is being served expires",
                Unit::Seconds,
                expiration.clone(),
            );
        });
        Ok(Self {
            content,
            config,
            expiration,
            files,
        })
    }

    pub(super) fn reload_if_changed(&mut self) {
        let content = self.files.content();
        if content == self.content {
            return;
        }
        self.content = content;
        match self.files.config() {
            Ok(config) => {
                self.config = config;
                self.expiration
                    .set(self.files.expiration().unwrap_or_default());
                tracing::info!("certificate reloaded");
            }
            // This happens when the certificate has been written but its key has not yet.
            Err(error) => tracing::warn!(%error, "keeping the previous certificate"),
        }
    }
}

impl Files {
    fn content(&self) -> Vec<Option<Vec<u8>>> {
        let mut content = vec![fs::read(&self.chain).ok(), fs::read(&self.key).ok()];
        if let Some(client_ca) = &self.client_ca {
            content.push(fs::read(client_ca).ok());
        }
        content
    }

    /// In seconds since 1970.
    fn expiration(&self) -> Option<i64> {
        let first = CertificateDer::from_pem_file(&self.chain).ok()?;
        let validity = Certificate::from_der(&first).ok()?.tbs_certificate.validity;
        i64::try_from(validity.not_after.to_unix_duration().as_secs()).ok()
    }

    fn config(&self) -> Result<Arc<ServerConfig>, TlsError> {
        server_config(&self.chain, &self.key, self.client_ca.as_deref()).map(Arc::new)
    }
}
