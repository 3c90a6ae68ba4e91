//! Carries out effects. No job writes to the API server in any other way.

use std::{cell::RefCell, time::Duration};

use capi_management::{
    ApiError, Collection, Event, managers::Managers, update_of, view::metadata, wait,
};
use capi_rollout::CallSummary;
use capi_topology::{Action, Change, Key};
use kube::runtime::events::EventType;
use serde_json::Value;

use crate::{
    comparison::NoOpApplies,
    context::Context,
    effect::{Effect, PatchFor},
    failure::Failure,
    job::Outcome,
    lifecycle::{HookAnswers, HookCall},
};

/// A patch often meets a conflict, because other controllers write a new Cluster's status several times a second.
const PATCH_TRIES: usize = 5;

/// One reconciliation of a job. Its methods block.
pub(crate) struct Pass<'a> {
    pub(crate) context: &'a Context,
    pub(crate) key: &'a Key,
    pub(crate) memory: &'a Memory,
}

/// What one pass hands to the next of the same job. Losing it only repeats a request.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) no_op_applies: NoOpApplies,
    pub(crate) hook_answers: HookAnswers,
    /// The Cluster whose stage was being written when the last pass failed.
    pub(crate) unanswered: RefCell<Option<Value>>,
    /// Beside stock, the call after which the Cluster's groups were last read from the API server.
    pub(crate) refreshed_for: RefCell<Option<CallSummary>>,
    /// The failure that last got an Event in place of a condition.
    pub(crate) last_warning: RefCell<Option<String>>,
}

impl Pass<'_> {
    /// `subject` is the object that Events are about, if it exists.
    pub(crate) fn execute(
        &self,
        subject: Option<&Value>,
        effects: Vec<Effect<'_>>,
    ) -> Result<Outcome, Failure> {
        let mut has_changed = false;
        let mut sweep_failure: Option<Failure> = None;
        let mut next_run: Option<Duration> = None;
        for effect in effects {
            match effect {
                Effect::Write {
                    action,
                    desired,
                    on_failure,
                } => {
                    let written = self.write(subject, action, desired);
                    if written.is_err()
                        && let Some(body) = on_failure
                    {
                        self.apply(&body)?;
                    }
                    has_changed |= written?;
                }
                Effect::Apply(body) => {
                    self.apply(&body)
                        .map_err(|cause| cause.in_write("update", &Key::of(&body), None))?;
                }
                Effect::Delete(object) => {
                    self.delete(subject, object)?;
                    has_changed = true;
                }
                Effect::Sweep(object) => {
                    if let Err(failure) = self.delete(subject, object) {
                        sweep_failure.get_or_insert(failure);
                    }
                }
                Effect::Annotate(object, patch_for) => {
                    has_changed |= self
                        .patch(object, &patch_for)
                        .map_err(|cause| cause.in_write("patch", &Key::of(object), None))?;
                }
                Effect::Call(call) => {
                    let has_passed = self.call_hook(call)?;
                    if !has_passed {
                        return Ok(Outcome::Changed);
                    }
                    has_changed = true;
                }
                Effect::Warn(failure) => self.warn(subject, "ReconcileFailed", failure.to_string()),
                Effect::Event(type_, reason, note) => {
                    self.publish_event(subject, type_, reason, note)
                }
                Effect::Fail(failure) => return Err(failure),
                Effect::StartOverIfChanged => {
                    if let Some(failure) = sweep_failure {
                        return Err(failure);
                    }
                    if has_changed {
                        return Ok(Outcome::Changed);
                    }
                }
                Effect::ComeBack(delay) => next_run = Some(delay),
            }
        }
        if let Some(failure) = sweep_failure {
            return Err(failure);
        }
        match next_run {
            Some(delay) => Ok(Outcome::Settled(delay)),
            None => Ok(Outcome::Gone),
        }
    }

    /// Says whether anything changed. Nothing does if an earlier attempt has made the same write.
    fn write(
        &self,
        subject: Option<&Value>,
        action: &Action,
        desired: &Value,
    ) -> Result<bool, Failure> {
        let key = Key::of(desired);
        let cache = &self.context.cache;
        let version_before = cache.resource_version(Collection::of(desired), &key)?;
        let slot = Some(&action.slot);
        let applied = match &action.current {
            Some(current) if action.change == Change::Update => self
                .update(current, desired)
                .map_err(|cause| cause.in_write("update", &key, slot))?,
            _ => self
                .apply(desired)
                .map_err(|cause| cause.in_write("create", &key, slot))?,
        };
        // After a move to another API version, the same apply can change the object once more.
        let current = action.current.as_deref();
        if !current.is_some_and(Managers::show_other_version) {
            self.memory.no_op_applies.insert(&applied, desired);
        }
        if version_before == Some(metadata(&applied).resource_version()) {
            return Ok(false);
        }

        let object = format!("{} {:?}", key.kind, key.name);
        if action.change == Change::Update {
            self.announce(subject, "TopologyUpdate", format!("Updated {object}"));
        } else if let Some(replaced) = &action.current {
            let note = format!(
                "Created {object} to replace {:?}",
                metadata(replaced).name()
            );
            self.announce(subject, "TopologyCreate", note);
        } else {
            self.announce(subject, "TopologyCreate", format!("Created {object}"));
        }
        Ok(true)
    }

    /// Says whether the hook has passed. After an error no further handler is called, but after one that blocks the
    /// others still are.
    fn call_hook(&self, call: &HookCall) -> Result<bool, Failure> {
        let hook = call.due.hook;
        let mut answers = Vec::new();
        for handler in &call.handlers {
            self.context.api.lease_guard.check()?;
            tracing::info!(
                namespace = self.key.namespace,
                cluster = self.key.name,
                handler,
                "calling {hook}"
            );
            let answer = call
                .extensions
                .call_lifecycle(hook, handler, &call.due.request)
                .map_err(|failure| Failure::Hook(hook, failure))?;
            answers.push(answer);
        }
        self.memory.hook_answers.insert(&call.due, &answers);
        Ok(self.memory.hook_answers.has_passed(&call.due))
    }

    fn update(&self, current: &Value, desired: &Value) -> Result<Value, Failure> {
        if Managers::of(current) == Some(Managers::Lost) {
            let mended = self.send("patch", || self.context.api.mend_managers(current))?;
            self.context.cache.record_write(mended);
        }
        self.apply(&update_of(current, desired))
    }

    fn apply(&self, body: &Value) -> Result<Value, Failure> {
        let applied = self.send("apply", || self.context.api.apply(body, false))?;
        self.context.cache.record_write(applied.clone());
        Ok(applied)
    }

    fn delete(&self, subject: Option<&Value>, object: &Value) -> Result<(), Failure> {
        let key = Key::of(object);
        let held_by_finalizers = self
            .send("delete", || self.context.api.delete(object))
            .map_err(|cause| cause.in_write("delete", &key, None))?;
        match held_by_finalizers {
            Some(held) => self.context.cache.record_write(held),
            None => self.context.cache.record_deletion(object),
        }
        let note = format!("Deleted {} {:?}", key.kind, key.name);
        self.announce(subject, "TopologyDelete", note);
        Ok(())
    }

    /// Says whether it sent a patch. If someone else writes first, it reads the object again and asks for a new patch.
    /// If the object has gone, or another has taken its name, there is nothing to patch.
    fn patch(&self, object: &Value, patch_for: &PatchFor<'_>) -> Result<bool, Failure> {
        let cache = &self.context.cache;
        for _ in 0..PATCH_TRIES {
            let Some(latest) = cache.latest(object)? else {
                return Ok(false);
            };
            let Some(patch) = patch_for(&latest) else {
                return Ok(false);
            };
            match self.send("patch", || self.context.api.patch(&latest, patch)) {
                Ok(patched) => {
                    cache.record_write(patched);
                    return Ok(true);
                }
                Err(Failure::Api(error)) if shows_stale_read(&error) => cache.refresh(object)?,
                Err(failure) => {
                    tracing::warn!(object = %Key::of(object), "a patch failed");
                    return Err(failure);
                }
            }
        }
        Err(Failure::Contended)
    }

    /// Sends one write if this replica still leads, and counts it in the metrics.
    fn send<T>(
        &self,
        verb: &'static str,
        request: impl FnOnce() -> Result<T, ApiError>,
    ) -> Result<T, Failure> {
        self.context.api.lease_guard.check()?;
        self.context.metrics.wrote(verb);
        let answer = request();
        if let Err(error) = &answer
            && !shows_stale_read(error)
        {
            self.context.metrics.write_failed(verb);
        }
        Ok(answer?)
    }

    pub(crate) fn warn(&self, subject: Option<&Value>, reason: &'static str, note: String) {
        self.publish_event(subject, EventType::Warning, reason, note);
    }

    /// Tells of a write to the topology, both in the log and in an Event.
    fn announce(&self, subject: Option<&Value>, reason: &'static str, note: String) {
        tracing::info!(
            namespace = self.key.namespace,
            cluster = self.key.name,
            "{note}"
        );
        self.publish_event(subject, EventType::Normal, reason, note);
    }

    fn publish_event(
        &self,
        subject: Option<&Value>,
        type_: EventType,
        reason: &'static str,
        note: String,
    ) {
        let uid = subject.and_then(|subject| metadata(subject).uid());
        let event = Event {
            about: subject.map_or_else(|| self.key.clone(), Key::of),
            uid: uid.map(str::to_owned),
            type_,
            reason,
            action: "Reconcile",
            note,
        };
        let api = &self.context.api;
        let publishing = event.publish(api.client.clone());
        // The only possible error is that this replica no longer leads, and then it must not write the Event.
        let _ = wait(api.lease_guard.bound(publishing));
    }
}

/// Whether the object has changed or gone since it was read.
fn shows_stale_read(error: &ApiError) -> bool {
    matches!(error.code(), Some(404 | 409))
}
