//! The Cluster that a request is for, as its builtin variables tell.

use capi_hooks::TopologyRequest;
use serde::Deserialize;

/// Tenants cannot forge this: Cluster API reserves the variable name `builtin`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Caller {
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) uid: Option<String>,
    topology: Topology,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    class_ref: ClassRef,
    /// Older releases of Cluster API send this instead of `classRef`.
    class_namespace: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ClassRef {
    namespace: String,
}

impl Caller {
    /// Empty if the request does not say.
    pub(super) fn of(request: &TopologyRequest) -> Self {
        #[derive(Deserialize)]
        struct Builtins {
            cluster: Caller,
        }
        let mut variables = request.variables.iter();
        let Some(variable) = variables.rfind(|variable| variable.name == "builtin") else {
            return Self::default();
        };
        match serde_json::from_str::<Builtins>(variable.value.get()) {
            Ok(builtins) => builtins.cluster,
            Err(_) => Self::default(),
        }
    }

    /// A class is in the Cluster's own namespace unless the topology names another.
    pub(super) fn class_namespace(&self) -> &str {
        let topology = &self.topology;
        if !topology.class_ref.namespace.is_empty() {
            return &topology.class_ref.namespace;
        }
        if !topology.class_namespace.is_empty() {
            return &topology.class_namespace;
        }
        &self.namespace
    }
}
