//! Cluster API's group, labels and annotations.

pub const GROUP: &str = "cluster.x-k8s.io";
pub const API_VERSION: &str = "cluster.x-k8s.io/v1beta2";

/// The stock topology controller's name as the owner of fields. Ours uses it too, so that either can take over.
pub const FIELD_MANAGER: &str = "capi-topology";

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
pub const OWNED: &str = "topology.cluster.x-k8s.io/owned";
pub const DEPLOYMENT_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";
pub const POOL_NAME: &str = "topology.cluster.x-k8s.io/pool-name";
/// The labels that say which Cluster and which worker an object was made for.
pub(crate) const OWNERSHIP_LABELS: [&str; 4] = [CLUSTER_NAME, OWNED, DEPLOYMENT_NAME, POOL_NAME];

pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
pub const CLONED_FROM_GROUP_KIND: &str = "cluster.x-k8s.io/cloned-from-groupkind";
/// The annotations that say which template an object was made from.
pub(crate) const CLONED_FROM_ANNOTATIONS: [&str; 2] = [CLONED_FROM_NAME, CLONED_FROM_GROUP_KIND];

pub const CONVERSION_DATA: &str = "cluster.x-k8s.io/conversion-data";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub const AUTOSCALER_MIN: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub const AUTOSCALER_MAX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

pub const BEFORE_UPGRADE_PREFIX: &str = "before-upgrade.hook.cluster.cluster.x-k8s.io";
pub const DEFER_UPGRADE: &str = "topology.cluster.x-k8s.io/defer-upgrade";
pub const HOLD_UPGRADE_SEQUENCE: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";
pub const OK_TO_DELETE: &str = "runtime.cluster.x-k8s.io/ok-to-delete";
pub const PENDING_HOOKS: &str = "runtime.cluster.x-k8s.io/pending-hooks";
pub const UNSAFE_UPDATE_CLASS: &str =
    "unsafe.topology.cluster.x-k8s.io/disable-update-class-name-check";
pub const UNSAFE_UPDATE_VERSION: &str =
    "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
pub const UPGRADE_CONCURRENCY: &str = "topology.cluster.x-k8s.io/upgrade-concurrency";
pub const UPGRADE_STEP: &str = "topology.internal.cluster.x-k8s.io/upgrade-step";

/// Ours, in a variable's metadata. Each key of ours must also be in the list in `own_keys.rs`.
pub const SENSITIVE: &str = "capi-wasm/sensitive";

// Ours, by which a class asks for staged rollouts.
pub const MAX_ROLLING: &str = "capi-wasm/max-rolling-clusters";
pub const MAX_ROLLING_DEPLOYMENTS: &str = "capi-wasm/max-rolling-deployments";
pub const SOAK: &str = "capi-wasm/soak";
pub const STALL_AFTER: &str = "capi-wasm/stall-after";
// A Cluster can have these too.
pub const WINDOW: &str = "capi-wasm/window";
pub const FREEZE: &str = "capi-wasm/freeze";
pub const APPROVAL: &str = "capi-wasm/approval";

// Ours, which people set on a Cluster. The first is a label.
pub const WAVE: &str = "capi-wasm/wave";
pub const APPROVED: &str = "capi-wasm/approved";
pub const ROLL_NOW: &str = "capi-wasm/roll-now";

// Ours, which we write on a Cluster. Only `host rollouts` writes the last three.
pub const ALLOWED_STEP: &str = "capi-wasm/allowed-step";
pub const ROLLOUT: &str = "capi-wasm/rollout";
pub const ROLLOUT_CALL: &str = "capi-wasm/rollout-call";
pub const ROLLOUT_FAILURE: &str = "capi-wasm/rollout-failure";
pub const ROLLOUT_WAKE: &str = "capi-wasm/rollout-wake";
