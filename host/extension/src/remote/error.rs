//! Why another extension gave no answer.

use capi_management::{tls::TlsError, with_causes};
use reqwest::StatusCode;

use super::endpoint::LARGEST_RESPONSE;

#[derive(Debug, thiserror::Error)]
pub(super) enum RemoteError {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("{}", with_causes(.0))]
    Client(reqwest::Error),
    #[error("cannot reach {origin}: {}", with_causes(.cause))]
    Unreachable {
        origin: String,
        cause: reqwest::Error,
    },
    #[error("{origin} did not answer within {seconds} s")]
    Silent { origin: String, seconds: u64 },
    #[error("its answer is larger than {LARGEST_RESPONSE} bytes")]
    TooLarge,
    #[error("it answered {0}: {1:?}")]
    Http(StatusCode, String),
    #[error("its answer is no {0}Response: {1}")]
    NoVerdict(&'static str, serde_json::Error),
    #[error("its answer is no {0}Response: {1}")]
    Malformed(&'static str, serde_json::Error),
    #[error("it failed: {0}")]
    Failed(String),
    #[error("it answered with the unknown status {0:?}")]
    UnknownStatus(String),
}

impl RemoteError {
    /// A failure policy excuses only a call that got no verdict.
    pub(super) fn is_verdict(&self) -> bool {
        matches!(
            self,
            Self::Malformed(..) | Self::Failed(_) | Self::UnknownStatus(_)
        )
    }
}
