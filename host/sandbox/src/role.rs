//! What a template is for, told from the field that holds it.

use std::fmt;

use capi_hooks::Item;

use crate::world::types;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    InfrastructureCluster,
    ControlPlane,
    ControlPlaneMachine,
    DeploymentBootstrap,
    DeploymentInfrastructure,
    PoolBootstrap,
    PoolInfrastructure,
}

/// `None` for a holder that Cluster API does not use.
pub fn role(item: &Item) -> Option<Role> {
    let holder = &item.holder_reference;
    Some(match (holder.kind.as_str(), holder.field_path.as_str()) {
        ("Cluster", "spec.infrastructureRef") => Role::InfrastructureCluster,
        ("Cluster", "spec.controlPlaneRef") => Role::ControlPlane,
        // The v1beta1 and v1beta2 contracts. The holder is the control plane, of any kind.
        (
            _,
            "spec.machineTemplate.infrastructureRef"
            | "spec.machineTemplate.spec.infrastructureRef",
        ) => Role::ControlPlaneMachine,
        ("MachineDeployment", "spec.template.spec.bootstrap.configRef") => {
            Role::DeploymentBootstrap
        }
        ("MachineDeployment", "spec.template.spec.infrastructureRef") => {
            Role::DeploymentInfrastructure
        }
        ("MachinePool", "spec.template.spec.bootstrap.configRef") => Role::PoolBootstrap,
        ("MachinePool", "spec.template.spec.infrastructureRef") => Role::PoolInfrastructure,
        _ => return None,
    })
}

impl Role {
    /// The name in the WIT world.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InfrastructureCluster => "infrastructure-cluster",
            Self::ControlPlane => "control-plane",
            Self::ControlPlaneMachine => "control-plane-machine",
            Self::DeploymentBootstrap => "deployment-bootstrap",
            Self::DeploymentInfrastructure => "deployment-infrastructure",
            Self::PoolBootstrap => "pool-bootstrap",
            Self::PoolInfrastructure => "pool-infrastructure",
        }
    }

    /// For a worker's template, the builtin that describes the worker.
    pub(crate) fn worker_builtin(self) -> Option<&'static str> {
        match self {
            Self::InfrastructureCluster | Self::ControlPlane | Self::ControlPlaneMachine => None,
            Self::DeploymentBootstrap | Self::DeploymentInfrastructure => Some("machineDeployment"),
            Self::PoolBootstrap | Self::PoolInfrastructure => Some("machinePool"),
        }
    }

    pub(crate) fn to_wit(self) -> types::Role {
        match self {
            Self::InfrastructureCluster => types::Role::InfrastructureCluster,
            Self::ControlPlane => types::Role::ControlPlane,
            Self::ControlPlaneMachine => types::Role::ControlPlaneMachine,
            Self::DeploymentBootstrap => types::Role::DeploymentBootstrap,
            Self::DeploymentInfrastructure => types::Role::DeploymentInfrastructure,
            Self::PoolBootstrap => types::Role::PoolBootstrap,
            Self::PoolInfrastructure => types::Role::PoolInfrastructure,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
