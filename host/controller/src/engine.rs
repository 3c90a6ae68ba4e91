//! What the reconcilers of `host controller` need in order to compute topologies. `host rollouts` has none of it.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_management::ExtensionConfigs;

use crate::{classes::Classes, options::Options};

pub(crate) struct Engine {
    pub(crate) classes: Classes,
    pub(crate) configs: ExtensionConfigs,
    pub(crate) extensions: Arc<dyn Extensions + Send>,
    pub(crate) options: Options,
}
