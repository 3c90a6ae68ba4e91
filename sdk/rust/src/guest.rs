//! The bridge from the WIT world to [`Module`]. Public only for `export!`; not part of the API.

use std::{marker::PhantomData, mem::ManuallyDrop};

use self::bindings::capi_wasm::patch::types as wit;
use crate::{Error, Module, Request, Result, Settings, request::Hook};

#[allow(
    missing_docs,
    unsafe_code,
    clippy::too_many_arguments,
    reason = "generated code, which differs by target"
)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/1.0.0",
        world: "module",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

pub struct Exported<M>(PhantomData<M>);

impl<M: Module> bindings::Guest for Exported<M> {
    fn describe(settings: wit::Settings) -> Result<wit::Description, String> {
        M::describe(&Settings::new(settings))
            .map(crate::Description::into_wit)
            .map_err(with_causes)
    }

    fn generate(request: wit::Request) -> Result<Vec<wit::Patch>, String> {
        // The instance is thrown away after the call, so freeing its JSON would only burn fuel.
        let mut request = ManuallyDrop::new(Request::new::<M>(request, Hook::Generate));
        generate::<M>(&mut request).map_err(with_causes)
    }

    fn validate(request: wit::Request) -> Result<(), String> {
        M::validate(&ManuallyDrop::new(Request::new::<M>(
            request,
            Hook::Validate,
        )))
        .map_err(with_causes)
    }
}

pub(crate) fn generate<M: Module>(request: &mut Request) -> Result<Vec<wit::Patch>> {
    M::generate(request)?;
    request
        .templates
        .iter()
        .filter_map(|template| template.patch().transpose())
        .collect()
}

fn with_causes(error: Error) -> String {
    format!("{error:#}")
}
