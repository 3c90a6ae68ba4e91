//! Why a job failed.

use capi_management::{ApiError, ConfigError};
use capi_topology::{Diagnostic, Diagnostics, Group, Key, ReadError, Slot};

/// It may quote variable values, so it goes to conditions and Events and never to the log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    #[error("{0} does not exist")]
    NoClass(Box<Key>),
    #[error("the template {0} does not exist")]
    NoTemplate(Box<Key>),
    #[error("cannot {verb} {key}{}: {cause}", .slot.iter().map(|slot| format!(" (the {slot})")).collect::<String>())]
    Write { verb: &'static str, key: Box<Key>, slot: Option<Slot>, cause: Box<Failure> },
    #[error("others keep changing it")]
    Contended,
    #[error("this replica does not hold the lease")]
    NotLeader,
    #[error("the {0} is left as it is: {1}")]
    Left(Group, &'static str),
    #[error(
        "reaching {0} takes a chained upgrade, which this controller does not run; \
         the stock topology controller can take over"
    )]
    Chained(String),
    #[error(
        "this controller calls no lifecycle hooks, but handlers are registered for them: {}; \
         remove their ExtensionConfig or go back to the stock topology controller",
        .0.join(", ")
    )]
    LifecycleHooks(Vec<String>),
}

impl Failure {
    pub(crate) fn to(self, verb: &'static str, key: &Key, slot: Option<&Slot>) -> Self {
        Self::Write { verb, key: Box::new(key.clone()), slot: slot.cloned(), cause: Box::new(self) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}
