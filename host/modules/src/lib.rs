//! Finds the module that a patch names, and keeps it compiled.
//!
//! A patch's settings hold a *reference* (`module`: a file, a ConfigMap or an OCI artifact) and perhaps a *pin*
//! (`sha256`: the digest of the module's bytes). A [`Store`] checks both against its [`Policy`], fetches the bytes,
//! compares them with the pin and the [`Keys`], and only then compiles them. Every command gets its modules this way.

pub mod config_map;
mod directory;
mod in_use;
mod loader;
mod policy;
mod reference;
mod registry;
mod signature;
mod store;

pub use capi_hooks::MODULE_SETTING;
pub use config_map::ConfigMaps;
pub use in_use::InUse;
pub use policy::Policy;
pub use reference::{PIN_SETTING, is_object_name};
pub use registry::{Registries, RegistryOptions};
pub use signature::{Keys, bundle_beside};
pub use store::{Options, Store, Wanted};

fn too_large(limit: u64) -> String {
    format!("it exceeds the module size limit of {limit} bytes (--max-module-size)")
}

/// Reads to the end, but stops as soon as there is more than a module may hold.
pub fn read_within(reader: impl std::io::Read, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut reader = reader.take(limit.saturating_add(1));
    std::io::Read::read_to_end(&mut reader, &mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        Err(too_large(limit))
    } else {
        Ok(bytes)
    }
}
