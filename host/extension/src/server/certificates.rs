//! The server's certificate and client CA, reloaded when their files change.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capi_management::tls::{TlsError, server_config};
use rustls::ServerConfig;

/// Comparing content is cheap, and works however the files are replaced: the kubelet swaps a symbolic link.
pub(super) const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Certificates {
    /// The chain, its key, and the client CA if there is one.
    files: Vec<PathBuf>,
    content: Vec<Option<Vec<u8>>>,
    /// For new connections.
    pub(super) config: Arc<ServerConfig>,
}

impl Certificates {
    pub(super) fn load(folder: &Path, client_ca: Option<PathBuf>) -> Result<Self, TlsError> {
        let files: Vec<_> = [folder.join("tls.crt"), folder.join("tls.key")]
            .into_iter()
            .chain(client_ca)
            .collect();
        Ok(Self {
            content: content(&files),
            config: config(&files)?,
            files,
        })
    }

    pub(super) fn reload_if_changed(&mut self) {
        if std::mem::replace(&mut self.content, content(&self.files)) == self.content {
            return;
        }
        match config(&self.files) {
            Ok(config) => {
                self.config = config;
                tracing::info!("certificate reloaded");
            }
            // As when the certificate has been written but not yet its key.
            Err(error) => tracing::warn!(%error, "keeping the previous certificate"),
        }
    }
}

fn content(files: &[PathBuf]) -> Vec<Option<Vec<u8>>> {
    files.iter().map(|path| fs::read(path).ok()).collect()
}

fn config(files: &[PathBuf]) -> Result<Arc<ServerConfig>, TlsError> {
    server_config(&files[0], &files[1], files.get(2).map(PathBuf::as_path)).map(Arc::new)
}
