//! Why a job failed.

use capi_hooks::LifecycleHook;
use capi_management::{ApiError, ConfigError};
use capi_topology::{CannotHold, Diagnostic, Diagnostics, Group, Key, ReadError, Slot};

/// A failure may quote variable values, so it goes to conditions and Events and never to the log.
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
    #[error(transparent)]
    CannotHold(#[from] CannotHold),
    #[error("{0} asks for a staged rollout, which cannot be held back: its class {1}")]
    HoldPatch(Box<Key>, String),
    #[error("{0} does not exist")]
    NoClass(Box<Key>),
    #[error("the template {0} does not exist")]
    NoTemplate(Box<Key>),
    #[error("cannot {verb} {key}{}: {cause}", in_brackets(.slot.as_ref()))]
    Write {
        verb: &'static str,
        key: Box<Key>,
        slot: Option<Slot>,
        cause: Box<Failure>,
    },
    #[error("others keep changing it")]
    Contended,
    #[error("the controller has a bug, and its log has the details")]
    Panicked,
    #[error("the {0} is left as it is: {1}")]
    Left(Group, &'static str),
    #[error("the hook {0} failed: {1}")]
    Hook(LifecycleHook, capi_hooks::Failure),
}

impl Failure {
    /// Whether a write certainly did not happen. After a timeout or a server's error, it may have.
    pub(crate) fn is_refusal(&self) -> bool {
        match self {
            Self::Api(error) => matches!(error.code(), Some(400..=499)),
            Self::Write { cause, .. } => cause.is_refusal(),
            Self::Contended => true,
            _ => false,
        }
    }

    /// Says which write this failure belongs to.
    pub(crate) fn in_write(self, verb: &'static str, key: &Key, slot: Option<&Slot>) -> Self {
        Self::Write {
            verb,
            key: Box::new(key.clone()),
            slot: slot.cloned(),
            cause: Box::new(self),
        }
    }
}

fn in_brackets(slot: Option<&Slot>) -> String {
    match slot {
        Some(slot) => format!(" (the {slot})"),
        None => String::new(),
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic.into())
    }
}
