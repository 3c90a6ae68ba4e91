//! Sends each external patch's calls to a module or to another extension.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Instant};

use capi_hooks::{
    Answer, Call, DiscoverVariablesRequest, DiscoverVariablesResponse, Extensions, Failure, Fuel,
    GeneratePatchesResponse, LifecycleHook, LifecycleRequest, LifecycleResponse, Provenance,
    Settings, TopologyRequest, ValidateTopologyResponse, VariableDefinition,
};
use capi_modules::{Store, Wanted};
use capi_sandbox::Module;

use crate::{
    hook::Hook,
    metrics::{CallMetrics, CallResult},
    operations::Operations,
    remote::{Endpoint, Remotes},
};

/// Another extension does its work elsewhere, so a call to it costs no fuel here.
const NO_FUEL: Fuel = 0;

/// The [`Extensions`] of every command that runs the patch pipeline.
///
/// Its methods block, so call them from ordinary threads and not from async tasks. Clones share their caches.
#[derive(Clone)]
pub struct Router {
    extension_name: String,
    store: Store,
    remotes: Arc<Remotes>,
    /// Modules that answer in place of what the class names, by patch name.
    swaps: BTreeMap<String, Module>,
    metrics: Option<CallMetrics>,
}

/// Who answers a call.
enum Target {
    Module(Module),
    Extension(Endpoint),
}

impl Router {
    /// Handlers that end in `.{extension_name}` run modules from the store; all others go to `remotes`.
    pub fn new(extension_name: impl Into<String>, store: Store, remotes: Remotes) -> Self {
        let extension_name = extension_name.into();
        Self {
            extension_name,
            store,
            remotes: Arc::new(remotes),
            swaps: BTreeMap::new(),
            metrics: None,
        }
    }

    /// Lets `module` answer for the patch of that name, whatever extension, module or pin the class gives.
    pub fn swap(&mut self, patch: &str, module: Module) {
        self.swaps.insert(patch.to_owned(), module);
    }

    /// The same router, with every patch as its class names it.
    pub fn without_swaps(&self) -> Self {
        Self {
            swaps: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// Publishes the same metrics for each module as the server does.
    pub fn measure(&mut self, operations: &Operations) {
        self.metrics = Some(CallMetrics::register(operations, &self.store));
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn extension_name(&self) -> &str {
        &self.extension_name
    }

    /// Whether a module answers this call, and not another extension.
    pub fn runs_module(&self, call: &Call<'_>) -> bool {
        self.swaps.contains_key(call.patch) || self.own_handler(call).is_some()
    }

    /// The module that answers this call.
    pub fn module(&self, call: &Call<'_>, settings: &Settings) -> Result<Module, Failure> {
        if !self.runs_module(call) {
            return Err(Failure::new(format!(
                "{} is another extension's handler, not a module's",
                call.handler
            )));
        }
        let settings = self.own_settings(call, settings)?;
        self.load(call, &settings)
    }

    /// Failures that counted as "no patches" because the handler's failure policy is Ignore.
    pub fn ignored_failures(&self) -> Vec<String> {
        self.remotes.ignored_failures()
    }

    /// The `HANDLER` of `HANDLER.EXTENSION`, if the extension is ours.
    fn own_handler<'a>(&self, call: &Call<'a>) -> Option<&'a str> {
        let (handler, extension) = call.handler.split_once('.')?;
        if extension == self.extension_name {
            Some(handler)
        } else {
            None
        }
    }

    /// Stock Cluster API applies our ExtensionConfig to its calls, so a module must see the same here.
    fn own_settings<'s>(
        &self,
        call: &Call<'_>,
        settings: &'s Settings,
    ) -> Result<Cow<'s, Settings>, Failure> {
        let extension = call
            .handler
            .split_once('.')
            .map_or("", |(_, extension)| extension);
        Ok(match self.remotes.config(extension, call)? {
            Some(config) => config.settings_under(settings),
            None => Cow::Borrowed(settings),
        })
    }

    fn load(&self, call: &Call<'_>, settings: &Settings) -> Result<Module, Failure> {
        if let Some(module) = self.swaps.get(call.patch) {
            return Ok(module.clone());
        }
        let wanted = Wanted::from_settings(settings, Some(call.class_namespace))?;
        self.store.get_blocking(wanted)
    }

    /// Who answers, and the settings that they get.
    fn route<'s>(
        &self,
        hook: Hook,
        call: &Call<'_>,
        settings: &'s Settings,
    ) -> Result<(Target, Cow<'s, Settings>), Failure> {
        if !self.runs_module(call) {
            let (endpoint, settings) = self.remotes.endpoint(hook.name(), call, settings)?;
            return Ok((Target::Extension(endpoint), settings));
        }
        if let Some(handler) = self.own_handler(call)
            && handler != hook.our_handler()
        {
            return Err(Failure::new(format!(
                "{} is no handler of {}; write {}.{}",
                call.handler,
                hook.name(),
                hook.our_handler(),
                self.extension_name
            )));
        }
        let settings = self.own_settings(call, settings)?;
        let started = Instant::now();
        match self.load(call, &settings) {
            Ok(module) => Ok((Target::Module(module), settings)),
            Err(failure) => {
                if let Ok(wanted) = Wanted::from_settings(&settings, None) {
                    self.observe(wanted.reference, hook, CallResult::NotLoaded, started);
                }
                Err(failure)
            }
        }
    }

    /// Makes a call to a module, and counts it in the metrics.
    fn run<T>(
        &self,
        hook: Hook,
        module: &Module,
        call: impl FnOnce() -> Result<T, capi_sandbox::Error>,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        let outcome = call();
        let result = match &outcome {
            Ok(_) => CallResult::Success,
            Err(error) => CallResult::Failed(error.cause),
        };
        self.observe(module.reference(), hook, result, started);
        Ok(outcome?)
    }

    fn observe(&self, reference: &str, hook: Hook, result: CallResult, started: Instant) {
        if let Some(metrics) = &self.metrics {
            metrics.observe(reference, hook, result, started.elapsed());
        }
    }
}

impl Extensions for Router {
    fn discover_variables(
        &self,
        call: &Call<'_>,
        settings: &Settings,
    ) -> Result<(Vec<VariableDefinition>, Fuel), Failure> {
        let hook = Hook::DiscoverVariables;
        let (target, settings) = self.route(hook, call, settings)?;
        match target {
            Target::Module(module) => {
                let description = self.run(hook, &module, || module.describe(&settings))?;
                Ok((description.variables, description.fuel))
            }
            Target::Extension(endpoint) => {
                let request = DiscoverVariablesRequest {
                    settings: settings.into_owned(),
                };
                let response: Option<DiscoverVariablesResponse> =
                    self.remotes.call(&endpoint, &request)?;
                let variables = response.map(|response| response.variables);
                Ok((variables.unwrap_or_default(), NO_FUEL))
            }
        }
    }

    fn generate_patches(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Answer, Failure> {
        let hook = Hook::GeneratePatches;
        let (target, settings) = self.route(hook, call, &request.settings)?;
        let request = with_settings(request, settings);
        match target {
            Target::Module(module) => {
                let outcome = self.run(hook, &module, || module.generate(&request, None))?;
                Ok(module.answer(outcome))
            }
            Target::Extension(endpoint) => {
                let response: Option<GeneratePatchesResponse> =
                    self.remotes.call(&endpoint, &*request)?;
                Ok(Answer {
                    patches: response.map(|response| response.items).unwrap_or_default(),
                    provenance: Provenance::Extension {
                        handler: call.handler.to_owned(),
                    },
                    fuel: NO_FUEL,
                })
            }
        }
    }

    fn validate_topology(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Fuel, Failure> {
        let hook = Hook::ValidateTopology;
        let (target, settings) = self.route(hook, call, &request.settings)?;
        let request = with_settings(request, settings);
        match target {
            Target::Module(module) => {
                let outcome = self.run(hook, &module, || module.validate(&request, None))?;
                Ok(outcome.usage.all_fuel())
            }
            Target::Extension(endpoint) => {
                self.remotes
                    .call::<ValidateTopologyResponse>(&endpoint, &*request)?;
                Ok(NO_FUEL)
            }
        }
    }

    fn call_lifecycle(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        self.remotes.call_lifecycle(hook, handler, request)
    }
}

/// Copies the request only if an ExtensionConfig added to its settings.
fn with_settings<'r>(
    request: &'r TopologyRequest,
    settings: Cow<'_, Settings>,
) -> Cow<'r, TopologyRequest> {
    match settings {
        Cow::Borrowed(_) => Cow::Borrowed(request),
        Cow::Owned(settings) => Cow::Owned(TopologyRequest {
            settings,
            ..request.clone()
        }),
    }
}
