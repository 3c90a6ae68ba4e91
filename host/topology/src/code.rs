//! The kinds of errors and warnings.

use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use crate::{Diagnostic, Severity};

/// What a [`Diagnostic`] is about, whatever its wording. A code is written in kebab case, and is never renamed.
/// docs/diagnostics.md explains each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    Unreadable,
    NotFound,
    InvalidClass,
    InvalidTemplate,
    InvalidPatch,
    InvalidDefinition,
    InvalidCluster,
    InvalidVariable,
    ForbiddenChange,
    FailsLater,
    DiscoveryFailed,
    PatchFailed,
    TopologyRefused,
    InvalidObject,
    UnknownField,
    Unchecked,
    IgnoredTemplatePart,
    IgnoredCondition,
    ConditionNotBoolean,
    CollectionPrinted,
    NoValue,
    ListInList,
    DroppedValues,
    OwnedField,
    WorkerRefused,
    CannotName,
    ImpossibleUpgrade,
    Unrepeatable,
    Refused,
    DoubleWrite,
    ControlPlaneCanHang,
    EndlessRotation,
    ApiVersionMoves,
    ImmutableTemplate,
    RefusedUpdate,
    StoredDefault,
    Duplicate,
    DuplicateKey,
    UnknownKey,
    UnreadOverride,
    UnsharedVariable,
    RollNowInFile,
    Incomplete,
    NeverSet,
    IgnoredEdit,
    Kubeadm,
    TooLarge,
    UnknownCode,
    HelmChart,
    UnsetVariable,
    StillUsed,
    SameModule,
    FailsForSome,
    NoTrials,
    TrialsLeftOut,
    NotCompared,
    NotPlanned,
    OverBudget,
    InvalidStaging,
    StagingIgnored,
    RemovedFlag,
    RefusedLabel,
    InitOnlyFlag,
    OldVersion,
    ReplicasManagedTwice,
    IgnoredVersion,
    NewerCluster,
}

impl Code {
    pub const ALL: &[&str] = Self::VARIANTS;

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, self, message.into())
    }

    pub fn warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, self, message.into())
    }
}
