//! A compiled module and the three calls to it.

use std::{collections::HashSet, fmt, sync::Arc, time::Duration};

use capi_hooks::{Patch, Provenance, Settings, TopologyRequest};
use parking_lot::Mutex;
use wasmtime::Store;

use crate::{
    answer::{self, Answer, Description},
    answer_cache::Input,
    call::{self, UsedInstance},
    context::CallContext,
    error::{Error, Fault},
    outcome::Outcome,
    request::{self, Variables},
    runaways,
    start_state::StartState,
    wasi::Guest,
    world::{Exports, INTERFACE_VERSION, ModulePre, types},
};

/// Compiled code under a name. Calls block.
#[derive(Clone)]
pub struct Module {
    reference: Arc<str>,
    code: Arc<Code>,
    /// See [`Self::tidying_when_dropped`].
    last_instance: Option<Arc<Mutex<Option<UsedInstance>>>>,
}

/// What all names of a module share.
pub(crate) struct Code {
    pub(crate) context: Arc<CallContext>,
    pub(crate) linked: ModulePre<Guest>,
    pub(crate) start: StartState,
    pub(crate) digest: String,
    pub(crate) file_bytes: u64,
}

impl Module {
    pub(crate) fn new(reference: &str, code: Code) -> Self {
        Self {
            reference: reference.into(),
            code: Arc::new(code),
            last_instance: None,
        }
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
        self.code.file_bytes
    }

    /// The size of the compiled code and its data in bytes: about what keeping the module costs.
    pub fn code_size(&self) -> u64 {
        let image = self.code.linked.instance_pre().component().image_range();
        (image.end.addr() - image.start.addr()) as u64
    }

    /// Whether calls begin from a snapshot in which its runtime has already started.
    pub fn has_snapshot(&self) -> bool {
        self.code.start.has_snapshot()
    }

    /// The value of `--max-memory`.
    pub fn memory_limit(&self) -> u64 {
        self.code.context.limits.memory_bytes
    }

    /// The same code under another name.
    pub fn named(&self, reference: &str) -> Self {
        Self {
            reference: reference.into(),
            code: Arc::clone(&self.code),
            last_instance: None,
        }
    }

    /// A handle that clears an instance's memory when the handle is dropped, and not when the call ends. It is for
    /// one caller, who passes the answer on first. Until the drop, the last call still counts as running.
    ///
    /// Without it, a `serve` call to a Go module takes about 11% longer for a Cluster with two deployments.
    pub fn tidying_when_dropped(&self) -> Self {
        Self {
            last_instance: Some(Arc::default()),
            ..self.clone()
        }
    }

    /// Asks the module what it is. Its variables are followed by those that the class shares with it.
    pub fn describe(&self, settings: &Settings) -> Result<Description, Error> {
        self.guarded(settings, || self.full_description(settings))
    }

    /// Asks for patches. They come in the order of the templates that the module saw, whatever the request's order.
    ///
    /// `timeout` is the caller's; it applies if it is shorter than the deadline.
    pub fn generate(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
    ) -> Result<Outcome<Vec<Patch>>, Error> {
        self.guarded(&request.settings, || self.patches(request, timeout))
    }

    /// What [`Self::generate`] gave, as the patch pipeline takes it.
    pub fn answer(&self, outcome: Outcome<Vec<Patch>>) -> capi_hooks::Answer {
        let provenance = Provenance::Module {
            reference: self.reference().to_owned(),
            digest: self.digest().to_owned(),
        };
        capi_hooks::Answer {
            fuel: outcome.usage.all_fuel(),
            patches: outcome.value,
            provenance,
        }
    }

    /// Asks whether the topology is acceptable; if not, the error's cause is [`Rejected`](crate::Cause::Rejected).
    pub fn validate(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
    ) -> Result<Outcome<()>, Error> {
        self.guarded(&request.settings, || self.validation(request, timeout))
    }

    /// Makes a call unless we have given up on the module, and puts the module's name into any error.
    fn guarded<T>(
        &self,
        settings: &Settings,
        call: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Error> {
        runaways::unless_given_up(self.digest(), settings, call)
            .map_err(|fault| fault.into_error(&self.reference))
    }

    fn full_description(&self, settings: &Settings) -> Result<Description, Fault> {
        let own = self.own_description(settings, None)?;
        let mut variables = answer::variables(&own.value, &self.code.context.limits)?;
        let own_names: HashSet<String> = variables.iter().map(|it| it.name.clone()).collect();
        for shared in request::shared_variables(settings)? {
            if !own_names.contains(&shared.name) {
                variables.push(shared);
            }
        }
        Ok(Description {
            name: own.value.name,
            version: own.value.version,
            variables,
            kinds: own.value.kinds,
            fuel: own.usage.fuel,
        })
    }

    fn own_description(
        &self,
        settings: &Settings,
        timeout: Option<Duration>,
    ) -> Result<Outcome<types::Description>, Fault> {
        let settings = request::settings(settings)?;
        self.ask(
            Input::Describe(&settings),
            timeout,
            async |exports, store| exports.call_describe(store, &settings).await,
            |description| {
                answer::variables(description, &self.code.context.limits)?;
                Ok(())
            },
        )
    }

    fn patches(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
    ) -> Result<Outcome<Vec<Patch>>, Fault> {
        let description = self.own_description(&request.settings, timeout)?;
        let kinds = &description.value.kinds;
        let prepared =
            request::prepare(request, kinds, Variables::Shown, &self.code.context.limits)?;
        let mut outcome = self.ask(
            Input::Generate(&prepared.request),
            timeout,
            async |exports, store| exports.call_generate(store, &prepared.request).await,
            |patches| answer::check_patches(patches, prepared.items.len()),
        )?;
        outcome.usage.describing_fuel = description.usage.fuel;
        Ok(Outcome {
            value: answer::with_item_ids(outcome.value, &prepared.items),
            usage: outcome.usage,
            log: outcome.log,
        })
    }

    fn validation(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
    ) -> Result<Outcome<()>, Fault> {
        let description = self.own_description(&request.settings, timeout)?;
        let kinds = &description.value.kinds;
        let prepared =
            request::prepare(request, kinds, Variables::Hidden, &self.code.context.limits)?;
        let mut outcome = self.ask(
            Input::Validate(&prepared.request),
            timeout,
            async |exports, store| exports.call_validate(store, &prepared.request).await,
            |()| Ok(()),
        )?;
        outcome.usage.describing_fuel = description.usage.fuel;
        Ok(outcome)
    }

    /// The one way to a module's answer: from the cache, or else from `export` in a fresh instance. `check` runs before
    /// an answer is cached, so it need not run again.
    fn ask<T: Answer>(
        &self,
        input: Input<'_>,
        timeout: Option<Duration>,
        export: impl AsyncFnOnce(&Exports, &mut Store<Guest>) -> wasmtime::Result<Result<T, String>>,
        check: impl FnOnce(&T) -> Result<(), Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let code = &self.code;
        let context = &code.context;
        let run = || {
            // The last instance must go first, or this call could wait for its permit for ever.
            self.keep(None);
            let (outcome, instance) = call::run(context, &code.linked, code.start, timeout, export);
            self.keep(Some(instance));
            let Outcome { value, usage, log } = outcome?;
            let value = answer::accept(value, &context.limits)
                .map_err(|fault| fault.with_log(log.clone()))?;
            check(&value).map_err(|fault| fault.with_log(log.clone()))?;
            Ok(Outcome { value, usage, log })
        };
        context
            .answers
            .get_or_call(&code.digest, &context.limits, input, run)
    }

    fn keep(&self, instance: Option<UsedInstance>) {
        if let Some(last) = &self.last_instance {
            *last.lock() = instance;
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("reference", &self.reference)
            .field("digest", &self.digest())
            .finish()
    }
}
