//! Cluster API's builtin variables, typed. Text and collections that it leaves out are empty here.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Declares structs that read camelCase JSON, tolerate unknown and missing fields, and can gain fields later.
macro_rules! builtins {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq)]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        $item
    )*};
}

builtins! {
    /// `builtin`.
    pub struct Builtins {
        /// Set for every template.
        pub cluster: Cluster,
        /// Set for the control plane and its machine template.
        pub control_plane: Option<ControlPlane>,
        /// Set for a deployment's templates.
        pub machine_deployment: Option<Worker>,
        /// Set for a pool's templates.
        pub machine_pool: Option<Worker>,
    }

    /// `builtin.cluster`.
    pub struct Cluster {
        /// The Cluster's name.
        pub name: String,
        /// The Cluster's namespace.
        pub namespace: String,
        /// The Cluster's uid, which a Cluster in a file may lack.
        pub uid: String,
        /// The Cluster's labels and annotations.
        pub metadata: Metadata,
        /// From `spec.topology`.
        pub topology: Topology,
        /// From `spec.clusterNetwork`.
        pub network: Network,
    }

    /// `builtin.cluster.topology`.
    pub struct Topology {
        /// The Kubernetes version asked for. In an upgrade it is ahead of the control plane's and the workers'.
        pub version: String,
        /// The ClusterClass.
        pub class_ref: ClassRef,
    }

    /// `builtin.cluster.topology.classRef`.
    pub struct ClassRef {
        /// The ClusterClass's name.
        pub name: String,
        /// The ClusterClass's namespace.
        pub namespace: String,
    }

    /// `builtin.cluster.network`.
    pub struct Network {
        /// The DNS domain of services.
        pub service_domain: Option<String>,
        /// The CIDR blocks of services.
        pub services: Vec<String>,
        /// The CIDR blocks of pods.
        pub pods: Vec<String>,
    }

    /// `builtin.controlPlane`.
    pub struct ControlPlane {
        /// The control plane object's name.
        pub name: String,
        /// The Kubernetes version that the control plane is moving to.
        pub version: String,
        /// Unset if the Cluster gives no size.
        pub replicas: Option<i32>,
        /// The control plane's labels and annotations.
        pub metadata: Metadata,
        /// Unset for a control plane without machines.
        pub machine_template: Option<MachineTemplate>,
    }

    /// `builtin.controlPlane.machineTemplate`.
    pub struct MachineTemplate {
        /// The Cluster's own copy of the machine template.
        pub infrastructure_ref: Reference,
    }

    /// `builtin.machineDeployment` or `builtin.machinePool`.
    pub struct Worker {
        /// The MachineDeployment's or MachinePool's name.
        pub name: String,
        /// Its name in the Cluster's topology.
        pub topology_name: String,
        /// Its class in the ClusterClass.
        pub class: String,
        /// The Kubernetes version that its machines are moving to.
        pub version: String,
        /// Unset if the Cluster gives no size, as with an autoscaler.
        pub replicas: Option<i64>,
        /// Its labels and annotations.
        pub metadata: Metadata,
        /// Its bootstrap configuration.
        pub bootstrap: Option<Bootstrap>,
        /// Its machine template or infrastructure pool.
        pub infrastructure_ref: Option<Reference>,
    }

    /// `bootstrap` of a deployment or pool.
    pub struct Bootstrap {
        /// The Cluster's own bootstrap object.
        pub config_ref: Option<Reference>,
    }

    /// An object that Cluster API made for this Cluster.
    pub struct Reference {
        /// Its generated name.
        pub name: String,
    }

    /// Labels and annotations.
    pub struct Metadata {
        /// The labels.
        pub labels: BTreeMap<String, String>,
        /// The annotations.
        pub annotations: BTreeMap<String, String>,
    }
}

impl Builtins {
    /// The deployment or pool that the template belongs to.
    pub fn worker(&self) -> Option<&Worker> {
        self.machine_deployment
            .as_ref()
            .or(self.machine_pool.as_ref())
    }

    /// The generated name of the machine template, or infrastructure pool, of the template's control plane or worker.
    pub fn infrastructure_name(&self) -> Option<&str> {
        let reference = match &self.control_plane {
            Some(control_plane) => &control_plane.machine_template.as_ref()?.infrastructure_ref,
            None => self.worker()?.infrastructure_ref.as_ref()?,
        };
        Some(&reference.name)
    }
}
