//! The one choice of cryptography.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The cryptography of every TLS connection. The first call makes it the default, which HTTP clients rely on.
pub fn provider() -> Arc<CryptoProvider> {
    if CryptoProvider::get_default().is_none() {
        // This fails only if another thread was faster.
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
