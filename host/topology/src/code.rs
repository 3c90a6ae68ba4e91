//! The kinds of errors and warnings.

use serde::Serialize;

use crate::{Diagnostic, Severity};

/// What a [`Diagnostic`] is about, whatever its wording. A code is written in kebab case, and is never renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Unreadable,
    NotFound,
    InvalidClass,
    InvalidTemplate,
    InvalidPatch,
    InvalidDefinition,
    InvalidCluster,
    InvalidVariable,
    /// Sound by itself, but not as an update.
    ForbiddenChange,
    /// An external patch cannot declare its variables.
    DiscoveryFailed,
    PatchFailed,
    /// An external patch's validation says no.
    TopologyRefused,
    /// What the patches leave cannot be applied.
    InvalidObject,
    UnknownField,
    /// A provider's schema asks for a check that only an API server can make.
    Unchecked,
    IgnoredTemplatePart,
    IgnoredCondition,
    ConditionNotBoolean,
    CollectionPrinted,
    NoValue,
    ListInList,
    DroppedValues,
    OwnedField,
    /// A worker's own webhook would refuse it.
    WorkerRefused,
    CannotName,
    ImpossibleUpgrade,
    /// An extension answers differently each time.
    Unrepeatable,
    /// The API server refuses a dry run.
    Refused,
    DoubleWrite,
    ControlPlaneCanHang,
    EndlessRotation,
    ApiVersionMoves,
    ImmutableTemplate,
    /// A class drops a variable whose default Clusters have stored.
    StoredDefault,
    Duplicate,
    /// A patch was left out, or a side of a change does not render.
    Incomplete,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, self, message.into())
    }

    pub fn warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, self, message.into())
    }
}
