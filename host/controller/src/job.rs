//! The units of work, why one runs, and how it can end.

use std::{fmt, time::Duration};

use capi_topology::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Job {
    Cluster(Key),
    /// A ClusterClass's status, and its ownership of its templates.
    Class(Key),
    /// Gives out the places of the ClusterClass with this key.
    Rollout(Key),
}

impl Job {
    /// The object that it is about.
    pub(crate) fn key(&self) -> &Key {
        match self {
            Self::Cluster(key) | Self::Class(key) | Self::Rollout(key) => key,
        }
    }

    /// Its name in metrics and logs.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Cluster(_) => "Cluster",
            Self::Class(_) => "ClusterClass",
            Self::Rollout(_) => "Rollout",
        }
    }
}

/// Why a job runs. When several reasons come together, the one that was due first is kept.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    /// This object was created, changed or deleted, or a new leader has listed it for the first time.
    ObjectChanged(Key),
    /// This Cluster was reconciled, so its class's rollout may be able to go on.
    ClusterReconciled(Key),
    LastPassWrote,
    LastPassFailed,
    /// The delay that the last pass asked for is over.
    Timer,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ObjectChanged(key) => write!(f, "{key} changed"),
            Self::ClusterReconciled(key) => write!(f, "{key} was reconciled"),
            Self::LastPassWrote => f.write_str("follow-up"),
            Self::LastPassFailed => f.write_str("retry"),
            Self::Timer => f.write_str("timer"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Nothing is left to write. The job runs again after this delay, unless a watch wakes it sooner.
    Settled(Duration),
    /// It wrote something or called a hook, and runs again at once to see the result.
    Changed,
    /// It failed, and a condition or an Event says why.
    Failed,
    /// There is no such object, or it is none of ours.
    Gone,
}

impl Outcome {
    /// Its name in metrics.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Settled(_) => "settled",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Gone => "gone",
        }
    }
}
