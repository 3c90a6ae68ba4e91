//! The places that objects take in a topology.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::keys;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkerKind {
    Deployment,
    Pool,
}

impl WorkerKind {
    pub const ALL: [Self; 2] = [Self::Deployment, Self::Pool];

    /// The Kubernetes kind of its main object.
    pub fn kind(self) -> &'static str {
        self.pick("MachineDeployment", "MachinePool")
    }

    /// The label that holds a worker's topology name.
    pub fn name_label(self) -> &'static str {
        self.pick(keys::DEPLOYMENT_NAME, keys::POOL_NAME)
    }

    /// Its key in the builtin variables.
    pub(crate) fn singular(self) -> &'static str {
        self.pick("machineDeployment", "machinePool")
    }

    /// The name of its list under `workers`, in a Cluster or ClusterClass.
    pub fn plural(self) -> &'static str {
        self.pick("machineDeployments", "machinePools")
    }

    /// Returns the first argument for a deployment, and the second for a pool.
    pub(crate) fn pick<T>(self, deployment: T, pool: T) -> T {
        match self {
            Self::Deployment => deployment,
            Self::Pool => pool,
        }
    }
}

/// A set of objects that change together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Cluster,
    Infrastructure,
    ControlPlane,
    /// A deployment or pool, with its name in the Cluster's topology.
    Worker(WorkerKind, Arc<str>),
}

/// One of a group's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The object that the group is named for. It holds the references to the next two.
    Main,
    /// A deployment's bootstrap config template, or a pool's bootstrap config.
    Bootstrap,
    /// The infrastructure machine template of a control plane or deployment, or a pool's infrastructure machine pool.
    Machine,
    HealthCheck,
}

/// Where an object sits. Current and desired state are both maps from slots, so they compare slot by slot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub group: Group,
    pub part: Part,
}

impl Group {
    pub fn slot(&self, part: Part) -> Slot {
        Slot {
            group: self.clone(),
            part,
        }
    }

    pub fn main(&self) -> Slot {
        self.slot(Part::Main)
    }

    pub(crate) fn is_worker_of(&self, kind: WorkerKind) -> bool {
        matches!(self, Self::Worker(own_kind, _) if *own_kind == kind)
    }
}

impl Slot {
    /// Whether the object is itself a template, which is replaced under a new name and never edited.
    pub fn rotates(&self) -> bool {
        matches!(self.part, Part::Bootstrap | Part::Machine)
            && !self.group.is_worker_of(WorkerKind::Pool)
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("Cluster"),
            Self::Infrastructure => f.write_str("infrastructure cluster"),
            Self::ControlPlane => f.write_str("control plane"),
            Self::Worker(kind, name) => write!(f, "{} {name}", kind.pick("deployment", "pool")),
        }
    }
}

/// Rollout records store a group as people read it, so its words must not change.
impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Group {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.split_once(' ') {
            Some(("infrastructure", "cluster")) => Ok(Self::Infrastructure),
            Some(("control", "plane")) => Ok(Self::ControlPlane),
            Some(("deployment", name)) => Ok(Self::Worker(WorkerKind::Deployment, name.into())),
            Some(("pool", name)) => Ok(Self::Worker(WorkerKind::Pool, name.into())),
            _ => Err(D::Error::custom(format!("{text:?} is no group"))),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = match self.part {
            Part::Main => "",
            Part::Bootstrap => " bootstrap",
            Part::Machine => " machine",
            Part::HealthCheck => " health check",
        };
        write!(f, "{}{part}", self.group)
    }
}
