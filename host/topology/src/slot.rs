//! The places that objects take in a topology.

use std::{fmt, sync::Arc};

use crate::keys;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkerKind {
    Deployment,
    Pool,
}

impl WorkerKind {
    pub const ALL: [Self; 2] = [Self::Deployment, Self::Pool];

    pub fn kind(self) -> &'static str {
        self.pick("MachineDeployment", "MachinePool")
    }

    /// The label that holds a worker's topology name.
    pub fn name_label(self) -> &'static str {
        self.pick(keys::DEPLOYMENT_NAME, keys::POOL_NAME)
    }

    /// The key of its builtins.
    pub(crate) fn singular(self) -> &'static str {
        self.pick("machineDeployment", "machinePool")
    }

    /// Its list under `workers`.
    pub fn plural(self) -> &'static str {
        self.pick("machineDeployments", "machinePools")
    }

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
    /// With its topology name, which every copy of a slot shares.
    Worker(WorkerKind, Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The object that the group is named for. It holds the references to the next two.
    Main,
    Bootstrap,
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
}

impl Slot {
    /// Whether the object is itself a template, which is replaced under a new name and never edited.
    pub fn rotates(&self) -> bool {
        matches!(self.part, Part::Bootstrap | Part::Machine)
            && !matches!(self.group, Group::Worker(WorkerKind::Pool, _))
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
