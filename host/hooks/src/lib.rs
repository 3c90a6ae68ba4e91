//! Runtime SDK messages (`hooks.runtime.cluster.x-k8s.io/v1alpha1`), and the trait through which the patch
//! pipeline calls whatever answers them.
//!
//! A request is a list of [`Item`]s, one for each template, with the Cluster's variables. Templates and variable
//! values stay JSON text, so nobody parses what they do not read.

mod extensions;
mod lifecycle;
mod messages;

pub use extensions::{Answer, Call, Extensions, Failure, Fuel, Provenance};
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
