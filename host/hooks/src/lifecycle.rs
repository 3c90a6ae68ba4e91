//! The lifecycle hooks, which are about a Cluster and not its templates. Modules never answer them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr};

use crate::{Settings, messages::null_as_empty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoStaticStr)]
pub enum LifecycleHook {
    BeforeClusterCreate,
    AfterControlPlaneInitialized,
    BeforeClusterUpgrade,
    BeforeControlPlaneUpgrade,
    AfterControlPlaneUpgrade,
    BeforeWorkersUpgrade,
    AfterWorkersUpgrade,
    AfterClusterUpgrade,
    BeforeClusterDelete,
    GenerateUpgradePlan,
}

/// The request of any lifecycle hook, without `apiVersion` and `kind`. Each hook sets the fields that it has.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LifecycleRequest {
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
    pub cluster: Value,
    /// The Kubernetes versions by field name, such as `toKubernetesVersion`. The names differ from hook to hook.
    #[serde(flatten)]
    pub versions: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub control_plane_upgrades: Vec<UpgradeStep>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workers_upgrades: Vec<UpgradeStep>,
}

/// The default is a plain success.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LifecycleResponse {
    #[serde(deserialize_with = "null_as_empty")]
    pub message: String,
    /// Any value but 0 blocks the operation that the hook is about.
    #[serde(deserialize_with = "null_as_empty")]
    pub retry_after_seconds: i32,
    #[serde(deserialize_with = "null_as_empty")]
    pub control_plane_upgrades: Vec<UpgradeStep>,
    #[serde(deserialize_with = "null_as_empty")]
    pub workers_upgrades: Vec<UpgradeStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct UpgradeStep {
    pub version: String,
}
