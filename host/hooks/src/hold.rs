//! The interface between the server of `host rollouts` and what decides its answers.

use serde_json::Value;

use crate::{Failure, LifecycleResponse, Patch, TopologyRequest};

/// The name of its ExtensionConfig.
pub const ROLLOUTS_EXTENSION: &str = "rollouts";
/// Its handler of GeneratePatches, as a class names it.
pub const HOLD_HANDLER: &str = "hold.rollouts";
/// Its handler of BeforeClusterUpgrade.
pub const HOLD_UPGRADE_HANDLER: &str = "hold-upgrade.rollouts";

/// Calls block, and may come from many threads at once.
pub trait Holder: Send + Sync {
    /// Gives the patches that put back the applied spec of each template whose change must wait.
    fn hold(&self, request: &TopologyRequest) -> Result<Vec<Patch>, Failure>;

    /// Says whether the Cluster may start its upgrade to the version in its topology.
    fn hold_upgrade(&self, cluster: &Value) -> Result<LifecycleResponse, Failure>;
}
