//! Why a request failed.

use std::{error::Error, sync::Arc};

use capi_topology::{ReadError, keys};

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// No request was made, or no answer could be read.
    #[error("{}", with_causes(.0))]
    Client(Arc<dyn Error + Send + Sync>),
    #[error("the API server did not answer in time")]
    Silent,
    #[error("this replica does not hold the lease")]
    NotLeader,
    #[error("the API server does not serve {0}")]
    Unserved(String),
    #[error("the CRD of {0} has no contract label, such as {label}", label = keys::API_VERSION)]
    NoContract(String),
    #[error("cannot list {kind} objects: {cause}")]
    List { kind: String, cause: Box<ApiError> },
    #[error(
        "capi-wasm may not read the API group {0}; add it beside infrastructure.cluster.x-k8s.io in its ClusterRole \
         and in its admission rules"
    )]
    GroupForbidden(String),
}

impl ApiError {
    /// The HTTP status, if the API server gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::GroupForbidden(_) => Some(403),
            Self::Unserved(_) => Some(404),
            Self::List { cause, .. } => cause.code(),
            Self::Client(_) | Self::Silent | Self::NotLeader | Self::NoContract(_) => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                message: status.message,
            },
            other => Self::Client(Arc::new(other)),
        }
    }
}

impl From<ApiError> for ReadError {
    fn from(error: ApiError) -> Self {
        Self(error.to_string())
    }
}

/// Puts an error and its causes on one line, because HTTP clients keep the useful part in the innermost cause.
pub fn with_causes(error: &dyn Error) -> String {
    let mut line = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let message = cause.to_string();
        if !line.contains(&message) {
            line = format!("{line}: {message}");
        }
        next = cause.source();
    }
    line
}
