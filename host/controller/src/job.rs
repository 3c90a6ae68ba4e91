//! The units of work, and how one can end.

use std::time::Duration;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// With the time until the next look.
    Settled(Duration),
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
