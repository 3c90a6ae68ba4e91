//! How to reach registries.

use std::time::Duration;

/// The default of `--registry-timeout`.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct RegistryOptions {
    /// PEM certificates to trust besides the system's.
    pub ca: Option<Vec<u8>>,
    /// Registries (`HOST[:PORT]`) that speak plain HTTP. One on loopback is assumed to, unless `ca` is given.
    pub plain_http: Vec<String>,
    /// How long a transfer may make no progress.
    pub patience: Duration,
}

impl Default for RegistryOptions {
    fn default() -> Self {
        Self {
            ca: None,
            plain_http: Vec::new(),
            patience: DEFAULT_PATIENCE,
        }
    }
}
