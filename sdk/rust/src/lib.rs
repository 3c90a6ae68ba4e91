//! Write a capi-wasm patch module in Rust.
//!
//! A [`Module`] is given a [`Request`]: the patch's [`Settings`] and one Cluster's [`Template`]s. Each template has a
//! [`Role`], its own variables and [`Builtins`], and a JSON object that the module changes in place through an
//! [`Editor`]. The SDK turns the changes into JSON patches. Nothing is parsed until it is asked for.
//!
//! ```
//! use capi_wasm_sdk::{Description, Module, Request, Result, Settings, json};
//!
//! struct Motd;
//!
//! impl Module for Motd {
//!     fn describe(_: &Settings) -> Result<Description> {
//!         Ok(Description::new("motd", "1.0.0").kubeadm_kinds())
//!     }
//!
//!     fn generate(request: &mut Request) -> Result<()> {
//!         for template in &mut request.templates {
//!             let file = json!({"path": "/etc/motd", "content": template.builtins()?.cluster.name});
//!             template.edit_kubeadm()?.upsert("/files", "path", file)?;
//!         }
//!         Ok(())
//!     }
//! }
//!
//! capi_wasm_sdk::export!(Motd);
//! ```
//!
//! Build it as a `cdylib` for `wasm32-wasip2`, and test it natively with [`testing`].

pub mod builtins;
mod description;
mod diff;
mod edit;
#[doc(hidden)]
pub mod guest;
mod pointer;
mod request;
mod template;
pub mod testing;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use serde_json::{Value, json};

pub use crate::{
    builtins::Builtins,
    description::Description,
    edit::Editor,
    request::{Request, Settings},
    template::{Role, Template},
};

/// A patch module. Every call runs in a fresh instance, so a module has no state.
///
/// An error stops the Cluster's reconciliation, and its text is shown to the Cluster's owner.
pub trait Module {
    /// Says what the module is called, which variables it defines and which templates it wants.
    fn describe(settings: &Settings) -> Result<Description>;

    /// Edits the templates.
    fn generate(_request: &mut Request) -> Result<()> {
        Ok(())
    }

    /// Accepts or rejects the topology after every patch has run. It is given no variables.
    fn validate(_request: &Request) -> Result<()> {
        Ok(())
    }
}

/// Makes a [`Module`] the one that this crate's `.wasm` file exports.
#[macro_export]
macro_rules! export {
    ($module:ty) => {
        const _: () = {
            type Exported = $crate::guest::Exported<$module>;
            #[cfg(target_family = "wasm")]
    $crate::guest::bindings::export_world!(Exported with_types_in $crate::guest::bindings);
            // Native builds export nothing, and would call the module dead code.
            let _ = <Exported as $crate::guest::bindings::Guest>::describe;
        };
    };
}
