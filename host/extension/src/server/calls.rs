//! One call, from its parsed request to the body of its response.

use axum::body::Bytes;
use capi_hooks::{DiscoverVariablesResponse, GeneratePatchesResponse, Status, TopologyRequest};
use capi_modules::{Store, Wanted};
use capi_sandbox::{Cause, Module};
use capi_topology::{Key, keys, try_copies};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{caller::Caller, record::Recorder, shares::Slots, workers::Workers};
use crate::{
    events::Events,
    hook::Hook,
    metrics::{CallMetrics, Verdict},
};

pub(super) struct Calls {
    pub(super) store: Store,
    pub(super) slots: Slots,
    pub(super) workers: Workers,
    pub(super) metrics: CallMetrics,
    pub(super) events: Option<Events>,
    pub(super) recorder: Option<Recorder>,
}

struct Failed {
    verdict: Verdict,
    message: String,
}

impl Calls {
    /// Every failure becomes a `Failure` response; none can pass for "no patches".
    pub(super) async fn answer(
        &self,
        hook: Hook,
        request: TopologyRequest,
        body: Bytes,
        deadline: Instant,
    ) -> Vec<u8> {
        let (started, caller) = (Instant::now(), Caller::of(&request));
        if let Some(recorder) = &self.recorder {
            recorder
                .record(hook, &caller, &request.settings, body.clone())
                .await;
        }
        drop(body);
        let module = Wanted::from_settings(&request.settings, None)
            .map_or("", |wanted| wanted.reference)
            .to_owned();
        let outcome = self.call(hook, request, &caller, deadline).await;

        let verdict = outcome
            .as_ref()
            .map_or_else(|failed| failed.verdict, |_| Verdict::Success);
        self.metrics
            .observe(&module, hook, verdict, started.elapsed());
        let (hook_name, namespace, cluster) = (hook.name(), &caller.namespace, &caller.name);
        match outcome {
            Ok(response) => {
                let seconds = started.elapsed().as_secs_f64();
                tracing::debug!(
                    module,
                    hook = hook_name,
                    namespace,
                    cluster,
                    seconds,
                    "call answered"
                );
                response
            }
            Err(Failed { message, .. }) => {
                // Once a module has seen variables, the text of its failure may hold their values.
                let saw_variables =
                    matches!(verdict, Verdict::Failed(_)) && hook != Hook::DiscoverVariables;
                let error = (!saw_variables).then_some(&message);
                let outcome = verdict.as_str();
                tracing::warn!(
                    module,
                    hook = hook_name,
                    namespace,
                    cluster,
                    outcome,
                    error,
                    "call failed"
                );
                if let Some(events) = &self.events {
                    let about = Key::new(keys::GROUP, "Cluster", namespace, cluster);
                    events.report(
                        about,
                        caller.uid.clone(),
                        hook_name,
                        &module,
                        message.clone(),
                    );
                }
                json!({"status": Status::Failure, "message": message})
                    .to_string()
                    .into_bytes()
            }
        }
    }

    async fn call(
        &self,
        hook: Hook,
        request: TopologyRequest,
        caller: &Caller,
        deadline: Instant,
    ) -> Result<Vec<u8>, Failed> {
        let module = self.load(hook, &request, caller, deadline).await?;
        let failed = |verdict, why: &str| Failed {
            verdict,
            message: format!("module {} {why}", module.reference()),
        };
        let Ok(Some(slot)) = timeout_at(
            deadline,
            self.slots.take(module.digest(), &caller.namespace),
        )
        .await
        else {
            return Err(failed(
                Verdict::Overloaded,
                "has more calls waiting than it can answer in time",
            ));
        };
        let running = module.tidying_when_dropped();
        let answer = self
            .workers
            .run(slot, move || run(hook, &running, &request, deadline));
        match timeout_at(deadline, answer).await {
            Ok(Some(Ok(response))) => Ok(response),
            // The sandbox notices the same deadline; which of us is first must not change the text.
            Ok(Some(Err(error))) if error.cause != Cause::Deadline || Instant::now() < deadline => {
                Err(Failed {
                    verdict: Verdict::Failed(error.cause),
                    message: error.message,
                })
            }
            Ok(Some(Err(_))) | Err(_) => Err(failed(
                Verdict::Failed(Cause::Deadline),
                "exceeded the caller's timeout",
            )),
            Ok(None) => Err(failed(
                Verdict::Failed(Cause::Host),
                "could not be run: the host failed",
            )),
        }
    }

    async fn load(
        &self,
        hook: Hook,
        request: &TopologyRequest,
        caller: &Caller,
        deadline: Instant,
    ) -> Result<Module, Failed> {
        let not_loaded = |message| Failed {
            verdict: Verdict::NotLoaded,
            message,
        };
        let class_namespace = (hook != Hook::DiscoverVariables).then(|| caller.class_namespace());
        let wanted = Wanted::from_settings(&request.settings, class_namespace);
        let wanted = wanted.map_err(|failure| not_loaded(failure.message))?;
        match timeout_at(deadline, self.store.get(wanted)).await {
            Ok(loaded) => loaded.map_err(|failure| not_loaded(failure.message)),
            Err(_) => Err(not_loaded(format!(
                "module {} is still being fetched or compiled; a later call will find it ready",
                wanted.reference
            ))),
        }
    }
}

fn run(
    hook: Hook,
    module: &Module,
    request: &TopologyRequest,
    deadline: Instant,
) -> Result<Vec<u8>, capi_sandbox::Error> {
    let timeout = Some(deadline.saturating_duration_since(Instant::now()));
    let (status, message) = (Status::Success, String::new());
    Ok(match hook {
        Hook::GeneratePatches => {
            let items = module.generate(request, timeout)?.value;
            try_copies(request, &items, module.memory_limit()).map_err(|_| {
                capi_sandbox::Error {
                    message: format!(
                        "module {} returned patches that copy past the limit of --max-memory",
                        module.reference()
                    ),
                    cause: Cause::Output,
                    log: String::new(),
                }
            })?;
            body(&GeneratePatchesResponse {
                status,
                message,
                items,
            })
        }
        Hook::ValidateTopology => module
            .validate(request, timeout)
            .map(|_| body(&json!({"status": status})))?,
        Hook::DiscoverVariables => body(&DiscoverVariablesResponse {
            status,
            message,
            variables: module.describe(&request.settings)?.variables,
        }),
    })
}

fn body(response: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(response).expect("a response is always valid JSON")
}
