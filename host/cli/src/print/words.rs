//! Phrases that several commands print.

use std::fmt::Display;

/// `3 machines`, `1 machine`.
pub(crate) fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub(crate) fn name(key: &capi_topology::Key) -> String {
    format!("{}/{}", key.namespace, key.name)
}

pub(crate) fn endpoint(endpoint: Option<&capi_topology::Endpoint>) -> String {
    match endpoint {
        Some(endpoint) => endpoint.to_string(),
        None => "none yet; the infrastructure cluster or the control plane will give it".to_owned(),
    }
}
