//! The SDK, as a module's author uses it.

mod edits;
mod inputs;
mod patches;

use std::cell::RefCell;

use capi_wasm_sdk::{
    Description, Module, Request, Result, Settings, Template, json, testing::TestRequest,
};

type Body = Box<dyn FnMut(&mut Request) -> Result<()>>;

thread_local!(static BODY: RefCell<Option<Body>> = const { RefCell::new(None) });

/// A module whose `generate` is whatever the test last gave to [`generate`].
struct Scripted;

impl Module for Scripted {
    fn describe(settings: &Settings) -> Result<Description> {
        let description =
            Description::new("scripted", "1").optional_variable("size", json!({"type": "integer"}));
        Ok(description.kinds(settings.get("kind")))
    }

    fn generate(request: &mut Request) -> Result<()> {
        BODY.with_borrow_mut(|body| body.as_mut().expect("the test set a body")(request))
    }

    fn validate(request: &Request) -> Result<()> {
        request.templates[0].variable::<u32>("size").map(drop)
    }
}

fn generate(
    request: TestRequest,
    body: impl FnMut(&mut Request) -> Result<()> + 'static,
) -> Result<Vec<Template>> {
    BODY.set(Some(Box::new(body)));
    request.generate::<Scripted>()
}
