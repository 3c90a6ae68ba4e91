//! A compiled module and the three calls to it.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use capi_hooks::{Patch, Provenance, Settings, TopologyRequest};
use wasmtime::Store;

use crate::{
    Description, Error, INTERFACE_VERSION, Outcome, Sandbox,
    answer::{self, Answer},
    answer_cache::Question,
    call::{self, Spent},
    error::Fault,
    request::{self, Prepared, Variables},
    runaways,
    wasi::{Guest, Start},
    world::{Exports, ModulePre, types},
};

/// Compiled code under a name. Calls block.
#[derive(Clone)]
pub struct Module {
    reference: Arc<str>,
    code: Arc<Code>,
    /// See [`Self::tidying_when_dropped`].
    last_instance: Option<Arc<Mutex<Option<Spent>>>>,
}

struct Code {
    sandbox: Sandbox,
    linked: ModulePre<Guest>,
    start: Start,
    digest: String,
    size: u64,
}

impl Module {
    pub(crate) fn new(
        sandbox: Sandbox,
        reference: &str,
        (linked, start): (ModulePre<Guest>, Start),
        digest: String,
        size: u64,
    ) -> Self {
        let code = Code {
            sandbox,
            linked,
            start,
            digest,
            size,
        };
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
        self.code.size
    }

    /// The size of the compiled code and its data in bytes: about what keeping the module costs.
    pub fn code_size(&self) -> u64 {
        let image = self.code.linked.instance_pre().component().image_range();
        (image.end.addr() - image.start.addr()) as u64
    }

    /// Whether calls begin from a snapshot in which its runtime has already started.
    pub fn has_snapshot(&self) -> bool {
        self.code.start.fuel > 0
    }

    /// `--max-memory`.
    pub fn memory_limit(&self) -> u64 {
        self.code.sandbox.limits().memory_bytes
    }

    /// The same code under another name.
    pub fn named(&self, reference: &str) -> Self {
        Self {
            reference: reference.into(),
            code: Arc::clone(&self.code),
            last_instance: None,
        }
    }

    /// For one caller, who passes an answer on and then drops this. Clearing a Go module's memory takes a tenth of its
    /// call, and need not delay the answer. Until the drop, the last call still counts as running.
    pub fn tidying_when_dropped(&self) -> Self {
        Self {
            last_instance: Some(Arc::default()),
            ..self.clone()
        }
    }

    pub fn describe(&self, settings: &Settings) -> Result<Description, Error> {
        let describe = || {
            let Outcome {
                value: found,
                usage,
                ..
            } = self.description(settings, None)?;
            let mut variables = answer::variables(&found, self.code.sandbox.limits())?;
            let own: HashSet<String> = variables
                .iter()
                .map(|variable| variable.name.clone())
                .collect();
            variables.extend(
                request::shared_variables(settings)?
                    .into_iter()
                    .filter(|shared| !own.contains(&shared.name)),
            );
            Ok(Description {
                name: found.name,
                version: found.version,
                variables,
                kinds: found.kinds,
                fuel: usage.fuel,
            })
        };
        self.call(settings, describe)
    }

    /// Asks for patches. They come in the order of the templates that the module saw, whatever the request's order.
    ///
    /// `timeout` is the caller's; it applies if it is shorter than the deadline.
    pub fn generate(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
    ) -> Result<Outcome<Vec<Patch>>, Error> {
        let generate = || {
            let (Prepared { request, items }, describing_fuel) =
                self.prepare(request, Variables::Shown, timeout)?;
            self.ask(
                Question::Generate(&request),
                timeout,
                async |exports, store| exports.call_generate(store, &request).await,
                |patches| answer::check_patches(patches, items.len()),
            )?
            .check(|patches| Ok(answer::addressed(patches, &items)))
            .map(|outcome| outcome.after(describing_fuel))
        };
        self.call(&request.settings, generate)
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
        let validate = || {
            let (Prepared { request, .. }, describing_fuel) =
                self.prepare(request, Variables::Hidden, timeout)?;
            self.ask(
                Question::Validate(&request),
                timeout,
                async |exports, store| exports.call_validate(store, &request).await,
                |()| Ok(()),
            )
            .map(|outcome| outcome.after(describing_fuel))
        };
        self.call(&request.settings, validate)
    }

    fn call<T>(
        &self,
        settings: &Settings,
        call: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Error> {
        runaways::unless_given_up(self.digest(), settings, call)
            .map_err(|fault| fault.of(&self.reference))
    }

    fn prepare<'a>(
        &self,
        request: &'a TopologyRequest,
        variables: Variables,
        timeout: Option<Duration>,
    ) -> Result<(Prepared<'a>, u64), Fault> {
        let description = self.description(&request.settings, timeout)?;
        Ok((
            request::prepare(
                request,
                &description.value.kinds,
                variables,
                self.code.sandbox.limits(),
            )?,
            description.usage.fuel,
        ))
    }

    fn description(
        &self,
        settings: &Settings,
        timeout: Option<Duration>,
    ) -> Result<Outcome<types::Description>, Fault> {
        let settings = request::settings(settings)?;
        self.ask(
            Question::Describe(&settings),
            timeout,
            async |exports, store| exports.call_describe(store, &settings).await,
            |description| answer::variables(description, self.code.sandbox.limits()).map(drop),
        )
    }

    /// The one way to a module's answer: from the cache, or else from a fresh instance.
    fn ask<T: Answer>(
        &self,
        question: Question<'_>,
        timeout: Option<Duration>,
        export: impl AsyncFnOnce(&Exports, &mut Store<Guest>) -> wasmtime::Result<Result<T, String>>,
        check: impl FnOnce(&T) -> Result<(), Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let Code {
            sandbox,
            linked,
            start,
            digest,
            ..
        } = &*self.code;
        sandbox
            .answers()
            .get_or_call(digest, sandbox.limits(), question, || {
                self.keep(None);
                let (outcome, instance) = call::run(sandbox, linked, *start, timeout, export);
                self.keep(Some(instance));
                outcome?.check(|result| {
                    let answer = answer::accept(result, sandbox.limits())?;
                    check(&answer).map(|()| answer)
                })
            })
    }

    fn keep(&self, instance: Option<Spent>) {
        if let Some(last) = &self.last_instance {
            *last.lock().unwrap_or_else(PoisonError::into_inner) = instance;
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
