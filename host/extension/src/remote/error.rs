//! Why another extension gave no answer.

use capi_management::{tls::TlsError, with_causes};
use reqwest::StatusCode;

/// Real answers are a small fraction of this. It only keeps a faulty extension from filling our memory.
pub(super) const MAX_RESPONSE_BYTES: usize = 64 << 20;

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
    TimedOut { origin: String, seconds: u64 },
    #[error("its answer is larger than {MAX_RESPONSE_BYTES} bytes")]
    TooLarge,
    #[error("it answered {0}: {1:?}")]
    Http(StatusCode, String),
    #[error("its answer is no {0}Response: {1}")]
    NoStatus(&'static str, serde_json::Error),
    #[error("its answer is no {0}Response: {1}")]
    Malformed(&'static str, serde_json::Error),
    #[error("it failed: {0}")]
    Failed(String),
    #[error("it answered with the unknown status {0:?}")]
    UnknownStatus(String),
}

impl RemoteError {
    /// Whether the extension answered with a status. The failure policy Ignore excuses only a call that got none.
    pub(super) fn has_status(&self) -> bool {
        matches!(
            self,
            Self::Malformed(..) | Self::Failed(_) | Self::UnknownStatus(_)
        )
    }
}
