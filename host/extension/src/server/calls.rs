//! One call, from its parsed request to the body of its response.

use axum::body::Bytes;
use capi_hooks::{DiscoverVariablesResponse, GeneratePatchesResponse, Status, TopologyRequest};
use capi_modules::{Store, Wanted};
use capi_sandbox::{Cause, Module};
use capi_topology::{Key, keys, try_copies};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{caller::Caller, permits::CallPermits, recorder::Recorder, thread_pool::ThreadPool};
use crate::{
    events::Events,
    hook::Hook,
    metrics::{CallMetrics, CallResult},
};

pub(super) struct ModuleRunner {
    pub(super) store: Store,
    pub(super) permits: CallPermits,
    pub(super) threads: ThreadPool,
    pub(super) metrics: CallMetrics,
    pub(super) events: Option<Events>,
    pub(super) recorder: Option<Recorder>,
}

struct CallError {
    result: CallResult,
    message: String,
}

impl ModuleRunner {
    /// The body of the response. Every failure becomes a `Failure` response, so none can pass for "no patches".
    pub(super) async fn answer(
        &self,
        hook: Hook,
        request: TopologyRequest,
        body: Bytes,
        deadline: Instant,
    ) -> Vec<u8> {
        let started = Instant::now();
        let caller = Caller::of(&request);
        self.record(hook, &caller, &request, body).await;
        let module = match Wanted::from_settings(&request.settings, None) {
            Ok(wanted) => wanted.reference.to_owned(),
            Err(_) => String::new(),
        };
        let outcome = self.call(hook, request, &caller, deadline).await;
        let took = started.elapsed();
        match outcome {
            Ok(response) => {
                self.metrics
                    .observe(&module, hook, CallResult::Success, took);
                tracing::debug!(
                    module,
                    hook = hook.name(),
                    namespace = caller.namespace,
                    cluster = caller.name,
                    seconds = took.as_secs_f64(),
                    "call answered"
                );
                response
            }
            Err(error) => {
                self.metrics.observe(&module, hook, error.result, took);
                self.report(hook, &caller, &module, &error);
                to_body(&json!({"status": Status::Failure, "message": error.message}))
            }
        }
    }

    /// Saves the request if `--record` asks for that. Either way the raw body is freed before the module runs.
    async fn record(&self, hook: Hook, caller: &Caller, request: &TopologyRequest, body: Bytes) {
        if let Some(recorder) = &self.recorder {
            recorder.record(hook, caller, &request.settings, body).await;
        }
    }

    /// Logs a failure, and tells the Cluster's owner in an Event.
    fn report(&self, hook: Hook, caller: &Caller, module: &str, error: &CallError) {
        // The failure of a module that has seen variables may quote their values, so it stays out of the shared log.
        // The Event may carry it, as that is in the Cluster's own namespace.
        let has_run = matches!(error.result, CallResult::Failed(_));
        let saw_variables = has_run && hook != Hook::DiscoverVariables;
        let loggable = if saw_variables {
            None
        } else {
            Some(&error.message)
        };
        tracing::warn!(
            module,
            hook = hook.name(),
            namespace = caller.namespace,
            cluster = caller.name,
            outcome = error.result.as_str(),
            error = loggable,
            "call failed"
        );
        if let Some(events) = &self.events {
            let cluster = Key::new(keys::GROUP, "Cluster", &caller.namespace, &caller.name);
            events.report(
                cluster,
                caller.uid.clone(),
                hook.name(),
                module,
                error.message.clone(),
            );
        }
    }

    /// Loads the module, waits for a permit and runs the module, all before the deadline.
    async fn call(
        &self,
        hook: Hook,
        request: TopologyRequest,
        caller: &Caller,
        deadline: Instant,
    ) -> Result<Vec<u8>, CallError> {
        let module = self.load(hook, &request, caller, deadline).await?;
        let failed = |result, why: &str| CallError {
            result,
            message: format!("module {} {why}", module.reference()),
        };
        let timed_out = || {
            failed(
                CallResult::Failed(Cause::Deadline),
                "exceeded the caller's timeout",
            )
        };

        // This waits while the module, the namespace or the whole server has its most calls running.
        let permit = self.permits.acquire(module.digest(), &caller.namespace);
        let Ok(Some(permit)) = timeout_at(deadline, permit).await else {
            let why = "has more calls waiting than it can answer in time";
            return Err(failed(CallResult::Overloaded, why));
        };

        let running = module.tidying_when_dropped();
        let work = move || run(hook, &running, &request, deadline);
        let Ok(finished) = timeout_at(deadline, self.threads.run(permit, work)).await else {
            return Err(timed_out());
        };
        let Some(result) = finished else {
            let why = "could not be run: the host failed";
            return Err(failed(CallResult::Failed(Cause::Host), why));
        };
        result.map_err(|error| {
            // The sandbox watches the same deadline, and which of us notices first must not change the text.
            if error.cause == Cause::Deadline && Instant::now() >= deadline {
                return timed_out();
            }
            CallError {
                result: CallResult::Failed(error.cause),
                message: error.message,
            }
        })
    }

    async fn load(
        &self,
        hook: Hook,
        request: &TopologyRequest,
        caller: &Caller,
        deadline: Instant,
    ) -> Result<Module, CallError> {
        let not_loaded = |message| CallError {
            result: CallResult::NotLoaded,
            message,
        };
        let class_namespace = match hook {
            // This request does not say which class or Cluster it is for.
            Hook::DiscoverVariables => None,
            Hook::GeneratePatches | Hook::ValidateTopology => Some(caller.class_namespace()),
        };
        let wanted = Wanted::from_settings(&request.settings, class_namespace)
            .map_err(|failure| not_loaded(failure.message))?;
        match timeout_at(deadline, self.store.get(wanted)).await {
            Ok(loaded) => loaded.map_err(|failure| not_loaded(failure.message)),
            Err(_elapsed) => Err(not_loaded(format!(
                "module {} is still being fetched or compiled; a later call will find it ready",
                wanted.reference
            ))),
        }
    }
}

/// Calls the module, and returns the body of a `Success` response. It blocks.
fn run(
    hook: Hook,
    module: &Module,
    request: &TopologyRequest,
    deadline: Instant,
) -> Result<Vec<u8>, capi_sandbox::Error> {
    let timeout = Some(deadline.saturating_duration_since(Instant::now()));
    match hook {
        Hook::GeneratePatches => {
            let items = module.generate(request, timeout)?.value;
            // Cluster API applies the patches, and a few `copy` operations could exhaust its memory.
            // So they are tried here first, within the module's own memory limit.
            if try_copies(request, &items, module.memory_limit()).is_err() {
                return Err(copies_too_much(module));
            }
            Ok(to_body(&GeneratePatchesResponse {
                status: Status::Success,
                message: String::new(),
                items,
            }))
        }
        Hook::ValidateTopology => {
            module.validate(request, timeout)?;
            Ok(to_body(&json!({"status": Status::Success})))
        }
        Hook::DiscoverVariables => {
            let description = module.describe(&request.settings)?;
            Ok(to_body(&DiscoverVariablesResponse {
                status: Status::Success,
                message: String::new(),
                variables: description.variables,
            }))
        }
    }
}

fn copies_too_much(module: &Module) -> capi_sandbox::Error {
    capi_sandbox::Error {
        message: format!(
            "module {} returned patches that copy past the limit of --max-memory",
            module.reference()
        ),
        cause: Cause::Output,
        log: String::new(),
    }
}

fn to_body(response: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(response).expect("a response is always valid JSON")
}
