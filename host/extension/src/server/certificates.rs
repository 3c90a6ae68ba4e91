//! The server's certificate and client CA, reloaded when their files change.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capi_management::tls::{TlsError, server_config};
use rustls::ServerConfig;

/// Reading three small files is cheap, so a renewed certificate can be in use almost at once.
pub(super) const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Certificates {
    files: Files,
    /// We compare content, which works however the files are replaced. The kubelet swaps a symbolic link.
    content: Vec<Option<Vec<u8>>>,
    /// What new connections use.
    pub(super) config: Arc<ServerConfig>,
}

struct Files {
    chain: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

impl Certificates {
    pub(super) fn load(folder: &Path, client_ca: Option<PathBuf>) -> Result<Self, TlsError> {
        let files = Files {
            chain: folder.join("tls.crt"),
            key: folder.join("tls.key"),
            client_ca,
        };
        Ok(Self {
            content: files.content(),
            config: files.config()?,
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

    fn config(&self) -> Result<Arc<ServerConfig>, TlsError> {
        server_config(&self.chain, &self.key, self.client_ca.as_deref()).map(Arc::new)
    }
}
