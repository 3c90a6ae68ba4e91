//! What a store is made from.

use std::path::PathBuf;

use capi_sandbox::Sandbox;

use crate::{config_map::ConfigMaps, policy::Policy, registry::Registries, signature::Keys};

pub struct Options {
    pub sandbox: Sandbox,
    pub policy: Policy,
    pub keys: Keys,
    /// The folder in which references to files are looked up.
    pub directory: Option<PathBuf>,
    pub config_maps: ConfigMaps,
    pub registries: Registries,
    /// How much compiled code to keep. The module that was used longest ago goes first.
    pub cache_bytes: u64,
    /// Where to keep the modules that were pulled by digest, so that a restart needs no registry.
    pub cache_dir: Option<PathBuf>,
}
