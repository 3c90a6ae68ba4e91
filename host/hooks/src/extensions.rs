//! The interface between the pure patch pipeline and whatever runs external patches.

use std::fmt;

use crate::{
    LifecycleHook, LifecycleRequest, LifecycleResponse, Patch, Settings, TopologyRequest,
    VariableDefinition,
};

/// Runs a ClusterClass's external patches: modules in process, other extensions over HTTPS.
///
/// Calls block, and may come from many threads at once.
pub trait Extensions: Sync {
    fn discover_variables(
        &self,
        call: &Call<'_>,
        settings: &Settings,
    ) -> Result<(Vec<VariableDefinition>, Fuel), Failure>;

    fn generate_patches(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Answer, Failure>;

    fn validate_topology(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Fuel, Failure>;

    /// `handler` is `HANDLER.EXTENSION`.
    fn call_lifecycle(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure>;
}

/// The work that a module did to compute an answer. A cached answer reports the same amount as the original call.
/// An extension that is not a module reports 0.
pub type Fuel = u64;

/// Who is calling, and for which handler.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The patch's name in its ClusterClass.
    pub patch: &'a str,
    /// `HANDLER.EXTENSION`, as in `generate.wasm`.
    pub handler: &'a str,
    pub class_namespace: &'a str,
    /// Absent when discovering variables, which is done for a class.
    pub cluster_namespace: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub patches: Vec<Patch>,
    pub provenance: Provenance,
    pub fuel: Fuel,
}

/// The code that produced an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// `digest` is `sha256:` and 64 hex digits.
    Module {
        reference: String,
        digest: String,
    },
    Extension {
        handler: String,
    },
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module { reference, digest } => write!(f, "module {reference} ({digest})"),
            Self::Extension { handler } => write!(f, "extension {handler}"),
        }
    }
}

/// Why a call gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// Names the module or extension and the cause, in the same words each time.
    pub message: String,
    /// What the module printed. It may hold variable values, so it is for the author's terminal only.
    pub log: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            log: String::new(),
        }
    }
}
