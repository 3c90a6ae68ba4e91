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
    /// What releases before `classRef` send.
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
        let builtins = request
            .variables
            .iter()
            .rfind(|variable| variable.name == "builtin");
        let builtins = builtins
            .and_then(|variable| serde_json::from_str::<Builtins>(variable.value.get()).ok());
        builtins
            .map(|builtins| builtins.cluster)
            .unwrap_or_default()
    }

    pub(super) fn class_namespace(&self) -> &str {
        let stated = [
            &self.topology.class_ref.namespace,
            &self.topology.class_namespace,
        ];
        stated
            .into_iter()
            .find(|namespace| !namespace.is_empty())
            .unwrap_or(&self.namespace)
    }
}
