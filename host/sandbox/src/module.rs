//! A compiled module and the three calls to it.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use capi_hooks::{Patch, Settings, TopologyRequest};

use crate::{
    Description, Error, INTERFACE_VERSION, Outcome, RecentAnswers, Sandbox, answer,
    call::Call,
    error::Fault,
    request::{self, Prepared, Variables},
    wasi::Guest,
    world::{ModulePre, types},
};

// Settings come from callers, so what is remembered for them is bounded.
const MAX_DESCRIPTIONS: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

/// Compiled code under a name. Calls block, and each gets a fresh instance.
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
    descriptions: Mutex<Descriptions>,
}

#[derive(Default)]
struct Descriptions {
    by_settings: HashMap<types::Settings, Arc<Description>>,
    bytes: usize,
}

impl Module {
    pub(crate) fn new(sandbox: Sandbox, reference: &str, linked: ModulePre<Guest>, digest: String, size: u64) -> Self {
        let code = Code { sandbox, linked, digest, size, descriptions: Mutex::default() };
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
        self.description(settings, None).map(Arc::unwrap_or_clone).map_err(|fault| fault.of(&self.reference))
    }

    /// Asks for patches. They come in the order of the templates that the module saw, whatever the request's order.
    ///
    /// `timeout` is the caller's; it applies if it is shorter than the deadline.
    pub fn generate(&self, request: &TopologyRequest, timeout: Option<Duration>) -> Result<Outcome<Vec<Patch>>, Error> {
        self.patches(request, timeout, None, &mut None)
    }

    /// Hands the outcome over before the instance is wiped, so that a server can answer in the meantime.
    pub fn generate_then(
        &self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
        then: impl FnOnce(Result<Outcome<Vec<Patch>>, Error>),
    ) {
        let mut call = None;
        then(self.patches(request, timeout, None, &mut call));
    }

    /// As [`Self::generate`], but with no call if the module would see exactly what it saw in a `recent` one.
    pub fn generate_or_recall(
        &self,
        request: &TopologyRequest,
        recent: &RecentAnswers,
    ) -> Result<Outcome<Vec<Patch>>, Error> {
        self.patches(request, None, Some(recent), &mut None)
    }

    /// Leaves the instance in `call`, to be wiped when the caller sees fit.
    fn patches<'a>(
        &'a self,
        request: &TopologyRequest,
        timeout: Option<Duration>,
        recent: Option<&RecentAnswers>,
        call: &mut Option<Call<'a>>,
    ) -> Result<Outcome<Vec<Patch>>, Error> {
        let Code { sandbox, linked, digest, .. } = &*self.code;
        let mut ask = |request: &types::Request| {
            call.insert(Call::new(sandbox, linked, timeout))
                .run(async |exports, store| exports.call_generate(store, request).await)?
                .check(|result| result.map_err(|message| answer::rejected("returned an error", &message)))
        };
        let mut generate = || {
            let Prepared { request, items } = self.prepare(request, Variables::Shown, timeout)?;
            let outcome = match recent {
                Some(recent) => recent.recall_or(digest, request, &mut ask),
                None => ask(&request),
            };
            outcome?.check(|patches| answer::patches(patches, &items, sandbox.limits()))
        };
        generate().map_err(|fault| fault.of(&self.reference))
    }

    /// Asks whether the topology is acceptable; if not, the error's cause is [`Rejected`](crate::Cause::Rejected).
    pub fn validate(&self, request: &TopologyRequest, timeout: Option<Duration>) -> Result<Outcome<()>, Error> {
        let Code { sandbox, linked, .. } = &*self.code;
        let validate = || {
            let Prepared { request, .. } = self.prepare(request, Variables::Hidden, timeout)?;
            Call::new(sandbox, linked, timeout)
                .run(async |exports, store| exports.call_validate(store, &request).await)?
                .check(|result| result.map_err(|message| answer::rejected("rejected the topology", &message)))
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

    fn description(&self, settings: &Settings, timeout: Option<Duration>) -> Result<Arc<Description>, Fault> {
        let Code { sandbox, linked, .. } = &*self.code;
        let settings = request::settings(settings);
        if let Some(known) = self.descriptions().by_settings.get(&settings) {
            return Ok(Arc::clone(known));
        }
        let outcome = Call::new(sandbox, linked, timeout)
            .run(async |exports, store| exports.call_describe(store, &settings).await)?;
        let checked = outcome.check(|result| {
            let description = result.map_err(|message| answer::rejected("could not describe itself", &message))?;
            answer::description(description, sandbox.limits())
        });
        let (description, bytes) = checked?.value;
        let description = Arc::new(description);
        self.descriptions().remember(settings, Arc::clone(&description), bytes);
        Ok(description)
    }

    fn descriptions(&self) -> MutexGuard<'_, Descriptions> {
        self.code.descriptions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Descriptions {
    /// Starts again when full: a forgotten description costs one short call.
    fn remember(&mut self, settings: types::Settings, description: Arc<Description>, description_bytes: usize) {
        let bytes = description_bytes + settings.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
        if self.by_settings.len() >= MAX_DESCRIPTIONS || self.bytes + bytes > MAX_DESCRIPTION_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.by_settings.insert(settings, description);
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("reference", &self.reference).field("digest", &self.digest()).finish()
    }
}
