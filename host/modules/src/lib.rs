//! Finds the module that a patch names, and keeps it compiled. Every command gets its modules this way.
//!
//! # Data model
//!
//! - [`Wanted`] is a module as a patch's settings name it. It has a *reference* (`module`: a file, a ConfigMap or an
//!   OCI artifact) and perhaps a *pin* (`sha256`: the digest of the module's bytes).
//! - A *source* holds the bytes: a folder, [`ConfigMaps`] or [`Registries`].
//! - The [`Policy`] says which references a class may use, and the [`Keys`] say who must have signed the bytes.
//! - The [`Store`] turns a [`Wanted`] into a compiled module, and remembers the result.
//!
//! ```text
//! Wanted ─▶ policy ─▶ loaded before? ─ no ─▶ fetch ─▶ signature ─▶ pin ─▶ compile
//!           store.rs, on every call          loader.rs, once for all callers
//! ```

pub mod config_map;
mod directory;
mod load_permits;
mod loader;
mod options;
mod policy;
mod provenance;
mod reference;
mod registry;
mod signature;
mod size_limit;
mod store;
mod weak_map;

pub use capi_hooks::MODULE_SETTING;
pub use config_map::ConfigMaps;
pub use options::Options;
pub use policy::Policy;
pub use provenance::{Origin, Provenance};
pub use reference::{PIN_SETTING, Wanted, is_object_name};
pub use registry::{Registries, RegistryOptions};
pub use signature::{Keys, bundle_beside};
pub use size_limit::read_within;
pub use store::Store;
pub use weak_map::WeakMap;
