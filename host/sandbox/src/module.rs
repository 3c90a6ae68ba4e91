//! A compiled module and the three calls to it.

use std::{fmt, sync::Arc, time::Duration};

use capi_hooks::{Patch, Settings, TopologyRequest};
use wasmtime::Store;

use crate::{
    Description, Error, INTERFACE_VERSION, Outcome, Sandbox,
    answer::{self, Answer},
    answer_cache::Question,
    call,
    error::Fault,
    request::{self, Prepared, Variables},
    wasi::Guest,
    world::{Exports, ModulePre, types},
};

/// Compiled code under a name. Calls block.
#[derive(Clone)]
pub struct Module {
    reference: Arc<str>,
    code: Arc<Code>,
}

struct Code {
    sandbox: Sandbox,
    linked: ModulePre<Guest>,
    digest: String,
    size: u64,
}

impl Module {
    pub(crate) fn new(sandbox: Sandbox, reference: &str, linked: ModulePre<Guest>, digest: String, size: u64) -> Self {
        let code = Code { sandbox, linked, digest, size };
        Self { reference: reference.into(), code: Arc::new(code) }
    }

    /// How errors name the module.
    pub fn reference(&self) -> &str {
        &self.reference
    }

    /// The digest of the `.wasm` file.
    pub fn digest(&self) -> &str {
        &self.code.digest
    }

    /// The version of the WIT package that the module was built for.
    pub fn interface_version(&self) -> &str {
        INTERFACE_VERSION
    }

    /// The size of the `.wasm` file in bytes.
    pub fn size(&self) -> u64 {
        self.code.size
    }

    /// The size of the compiled code and its data in bytes: about what keeping the module costs.
    pub fn code_size(&self) -> u64 {
        let image = self.code.linked.instance_pre().component().image_range();
        (image.end.addr() - image.start.addr()) as u64
    }

    /// The same code under another name.
    pub fn named(&self, reference: &str) -> Self {
        Self { reference: reference.into(), code: Arc::clone(&self.code) }
    }

    pub fn describe(&self, settings: &Settings) -> Result<Description, Error> {
        let describe = || {
            let found = self.description(settings, None)?;
            let variables = answer::variables(&found)?;
            Ok(Description { name: found.name, version: found.version, variables, kinds: found.kinds })
        };
        describe().map_err(|fault: Fault| fault.of(&self.reference))
    }

    /// Asks for patches. They come in the order of the templates that the module saw, whatever the request's order.
    ///
    /// `timeout` is the caller's; it applies if it is shorter than the deadline.
    pub fn generate(&self, request: &TopologyRequest, timeout: Option<Duration>) -> Result<Outcome<Vec<Patch>>, Error> {
        let generate = || {
            let Prepared { request, items } = self.prepare(request, Variables::Shown, timeout)?;
            self.ask(
                Question::Generate(&request),
                timeout,
                async |exports, store| exports.call_generate(store, &request).await,
                |patches| answer::check_patches(patches, items.len()),
            )?
            .check(|patches| Ok(answer::addressed(patches, &items)))
        };
        generate().map_err(|fault: Fault| fault.of(&self.reference))
    }

    /// Asks whether the topology is acceptable; if not, the error's cause is [`Rejected`](crate::Cause::Rejected).
    pub fn validate(&self, request: &TopologyRequest, timeout: Option<Duration>) -> Result<Outcome<()>, Error> {
        let validate = || {
            let Prepared { request, .. } = self.prepare(request, Variables::Hidden, timeout)?;
            self.ask(
                Question::Validate(&request),
                timeout,
                async |exports, store| exports.call_validate(store, &request).await,
                |()| Ok(()),
            )
        };
        validate().map_err(|fault| fault.of(&self.reference))
    }

    fn prepare<'a>(
        &self,
        request: &'a TopologyRequest,
        variables: Variables,
        timeout: Option<Duration>,
    ) -> Result<Prepared<'a>, Fault> {
        let description = self.description(&request.settings, timeout)?;
        request::prepare(request, &description.kinds, variables, self.code.sandbox.limits())
    }

    fn description(&self, settings: &Settings, timeout: Option<Duration>) -> Result<types::Description, Fault> {
        let settings = request::settings(settings);
        self.ask(
            Question::Describe(&settings),
            timeout,
            async |exports, store| exports.call_describe(store, &settings).await,
            |description| answer::variables(description).map(drop),
        )
        .map(|outcome| outcome.value)
    }

    /// The one way to a module's answer: from the cache, or else from a fresh instance.
    fn ask<T: Answer>(
        &self,
        question: Question<'_>,
        timeout: Option<Duration>,
        export: impl AsyncFnOnce(&Exports, &mut Store<Guest>) -> wasmtime::Result<Result<T, String>>,
        check: impl FnOnce(&T) -> Result<(), Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let Code { sandbox, linked, digest, .. } = &*self.code;
        sandbox.answers().get_or_call(digest, sandbox.limits(), question, || {
            call::run(sandbox, linked, timeout, export)?.check(|result| {
                let answer = answer::accept(result, sandbox.limits())?;
                check(&answer).map(|()| answer)
            })
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("reference", &self.reference).field("digest", &self.digest()).finish()
    }
}
