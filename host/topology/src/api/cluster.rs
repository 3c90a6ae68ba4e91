//! `Cluster.spec`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Settings, Workers};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClusterSpec {
    pub(crate) topology: TopologySpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TopologySpec {
    pub(crate) version: String,
    pub(crate) control_plane: WorkerTopology,
    pub(crate) workers: Workers<WorkerTopology>,
    pub(crate) variables: Vec<VariableValue>,
}

/// The entry for a deployment or pool. The control plane's entry has the same fields, but no class, name or version.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct WorkerTopology {
    pub(crate) class: String,
    pub(crate) name: Arc<str>,
    pub(crate) version: Option<String>,
    pub(crate) replicas: Option<i64>,
    pub(crate) variables: Overrides,
    #[serde(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Overrides {
    pub(crate) overrides: Vec<VariableValue>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct VariableValue {
    pub(crate) name: String,
    pub(crate) value: Value,
}
