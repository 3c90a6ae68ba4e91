//! Runtime SDK messages (`hooks.runtime.cluster.x-k8s.io/v1alpha1`), and the trait through which the patch
//! pipeline calls whatever answers them.
//!
//! # Data model
//!
//! - A [`TopologyRequest`] has the Cluster's [`Variable`]s and one [`Item`] for each template. GeneratePatches answers
//!   it with [`Patch`]es, and ValidateTopology with only a [`Status`].
//! - DiscoverVariables answers a patch's [`Settings`] with [`VariableDefinition`]s.
//! - A [`LifecycleRequest`] tells of a [`LifecycleHook`], and its [`LifecycleResponse`] may block the Cluster.
//! - [`Extensions`] makes these calls. A [`Call`] says who is asking, and the result is an [`Answer`] or a [`Failure`].
//! - A [`Holder`] answers the two hooks by which `host rollouts` makes stock Cluster API wait.
//!
//! Templates and variable values stay JSON text, so that code which only passes them on does not have to parse them.

mod extensions;
mod hold;
mod lifecycle;
mod messages;

pub use extensions::{Answer, Call, Extensions, Failure, Fuel, Provenance};
pub use hold::{HOLD_HANDLER, HOLD_UPGRADE_HANDLER, Holder, ROLLOUTS_EXTENSION};
pub use lifecycle::{LifecycleHook, LifecycleRequest, LifecycleResponse, UpgradeStep};
pub use messages::{
    API_VERSION, DiscoverVariablesRequest, DiscoverVariablesResponse, GeneratePatchesResponse,
    HolderReference, Item, Patch, PatchType, Settings, Status, TopologyRequest,
    ValidateTopologyResponse, Variable, VariableDefinition, VariableSchema,
};

/// The patch setting that names a module.
pub const MODULE_SETTING: &str = "module";
/// The patch setting with copies of the class's variable definitions, which the host declares on a module's behalf.
pub const VARIABLES_SETTING: &str = "capi-wasm/variables";
/// A ConfigMap without this label is never read as a module.
pub const MODULE_LABEL: &str = "capi-wasm/module";
/// The setting of our ExtensionConfigs by which Cluster API's manager proves that a call is its own.
pub const TOKEN_SETTING: &str = "capi-wasm/token";

/// The annotations of a Cluster that change as its staged rollout goes on. Patches are not shown them, because one that
/// copied them into a template would change with each step of the rollout, which would then never finish.
pub const ROLLOUT_ANNOTATIONS: [&str; 6] = [
    "capi-wasm/approved",
    "capi-wasm/roll-now",
    "capi-wasm/rollout",
    "capi-wasm/rollout-call",
    "capi-wasm/rollout-failure",
    "capi-wasm/rollout-wake",
];
