//! The name of a module's bytes, as pins and registries write it.

use sha2::{Digest, Sha256};

/// `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
