//! Carries out effects. Nothing else in this crate writes, the lease aside.

use std::cell::RefCell;

use capi_management::{ApiError, Collection, Event, managers::Managers, revision, update_of, wait};
use capi_topology::{Action, Change, Key};
use kube::runtime::events::EventType;
use serde_json::Value;

use crate::{
    context::Context,
    effect::{Effect, PatchFor},
    failure::Failure,
    job::Outcome,
    lifecycle::{Answers, Round},
    settled::Settled,
};

/// Other controllers write a new Cluster's status several times a second.
const PATCH_TRIES: usize = 5;

/// One run of a job. Its methods block.
pub(crate) struct Pass<'a> {
    pub(crate) context: &'a Context,
    pub(crate) key: &'a Key,
    pub(crate) memory: &'a Memory,
}

/// What one pass hands to the next of the same job. Losing it only repeats a request.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) settled: Settled,
    pub(crate) answers: Answers,
    /// The Cluster whose stage was being written when the last pass failed.
    pub(crate) unanswered: RefCell<Option<Value>>,
    /// The failure that last got an Event in place of a condition.
    pub(crate) last_told: RefCell<Option<String>>,
}

impl Pass<'_> {
    /// `subject` is the object that Events are about, if it exists.
    pub(crate) fn execute(
        &self,
        subject: Option<&Value>,
        effects: Vec<Effect<'_>>,
    ) -> Result<Outcome, Failure> {
        let (mut outcome, mut has_changed, mut swept) = (Outcome::Gone, false, Ok(()));
        for effect in effects {
            match effect {
                Effect::Write {
                    action,
                    desired,
                    otherwise,
                } => match (self.write(subject, action, desired), otherwise) {
                    (Err(failure), Some(body)) => return self.apply(&body).and(Err(failure)),
                    (is_change, _) => has_changed |= is_change?,
                },
                Effect::Apply(body) => drop(
                    self.apply(&body)
                        .map_err(|why| why.to("update", &Key::of(&body), None))?,
                ),
                Effect::Delete(object) => {
                    has_changed |= self.delete(subject, object).map(|()| true)?
                }
                Effect::Sweep(object) => swept = swept.and(self.delete(subject, object)),
                Effect::Annotate(object, patch_for) => {
                    has_changed |= self
                        .patch(object, &patch_for)
                        .map_err(|why| why.to("patch", &Key::of(object), None))?;
                }
                Effect::Call(round) if self.call(round)? => has_changed = true,
                Effect::Call(_) => return Ok(Outcome::Changed),
                Effect::Warn(failure) => self.warn(subject, "ReconcileFailed", failure.to_string()),
                Effect::Tell(type_, reason, note) => self.record(subject, type_, reason, note),
                Effect::Fail(failure) => return Err(failure),
                Effect::StartOverIfChanged if has_changed || swept.is_err() => {
                    return swept.map(|()| Outcome::Changed);
                }
                Effect::StartOverIfChanged => {}
                Effect::ComeBack(delay) => outcome = Outcome::Settled(delay),
            }
        }
        swept.map(|()| outcome)
    }

    /// Says whether anything changed: an earlier attempt may have done the same.
    fn write(
        &self,
        subject: Option<&Value>,
        action: &Action,
        desired: &Value,
    ) -> Result<bool, Failure> {
        let key = Key::of(desired);
        let before = self.context.cache.revision(Collection::of(desired), &key)?;
        let (verb, applied) = match action
            .current
            .as_deref()
            .filter(|_| action.change == Change::Update)
        {
            Some(current) => (
                "update",
                self.mend(current)
                    .and_then(|()| self.apply(&update_of(current, desired))),
            ),
            None => ("create", self.apply(desired)),
        };
        let applied = applied.map_err(|why| why.to(verb, &key, Some(&action.slot)))?;
        self.memory.settled.note(&applied, desired);
        if before == Some(revision(&applied)) {
            return Ok(false);
        }
        let object = format!("{} {:?}", key.kind, key.name);
        let (reason, note) = match (action.change, action.current.as_deref().map(Key::of)) {
            (Change::Update, _) => ("TopologyUpdate", format!("Updated {object}")),
            (_, Some(old)) => (
                "TopologyCreate",
                format!("Created {object} to replace {:?}", old.name),
            ),
            (_, None) => ("TopologyCreate", format!("Created {object}")),
        };
        self.announce(subject, reason, note);
        Ok(true)
    }

    /// Says whether the hook has passed. An error ends the round, and a handler that blocks does not.
    fn call(&self, Round { due, handlers }: &Round) -> Result<bool, Failure> {
        let ask = |handler: &String| {
            self.context.api.lease_guard.check()?;
            tracing::info!(
                namespace = self.key.namespace,
                cluster = self.key.name,
                handler,
                "calling {}",
                due.hook
            );
            let answer = self
                .context
                .extensions
                .call_lifecycle(due.hook, handler, &due.request);
            answer.map_err(|failure| Failure::Hook(due.hook, failure))
        };
        Ok(self.memory.answers.note(
            due,
            &handlers.iter().map(ask).collect::<Result<Vec<_>, _>>()?,
        ))
    }

    fn apply(&self, body: &Value) -> Result<Value, Failure> {
        let applied = self.send("apply", || self.context.api.apply(body, false))?;
        self.context.cache.learn(applied.clone());
        Ok(applied)
    }

    fn mend(&self, object: &Value) -> Result<(), Failure> {
        if Managers::of(object) == Some(Managers::Lost) {
            self.context
                .cache
                .learn(self.send("patch", || self.context.api.mend_managers(object))?);
        }
        Ok(())
    }

    fn delete(&self, subject: Option<&Value>, object: &Value) -> Result<(), Failure> {
        let key = Key::of(object);
        match self
            .send("delete", || self.context.api.delete(object))
            .map_err(|why| why.to("delete", &key, None))?
        {
            Some(held_back) => self.context.cache.learn(held_back),
            None => self.context.cache.learn_deletion(object),
        }
        self.announce(
            subject,
            "TopologyDelete",
            format!("Deleted {} {:?}", key.kind, key.name),
        );
        Ok(())
    }

    /// Says whether there was a patch. It is asked for again if someone else writes first, but not of a namesake.
    fn patch(&self, object: &Value, patch_for: &PatchFor<'_>) -> Result<bool, Failure> {
        let Context { api, cache, .. } = self.context;
        for _ in 0..PATCH_TRIES {
            let Some(latest) = cache.latest(object)? else {
                return Ok(false);
            };
            let Some(patch) = patch_for(&latest) else {
                return Ok(false);
            };
            match self.send("patch", || api.patch(&latest, patch)) {
                Ok(patched) => {
                    cache.learn(patched);
                    return Ok(true);
                }
                Err(Failure::Api(error)) if matches!(error.code(), Some(404 | 409)) => {
                    cache.refresh(object)?
                }
                Err(failure) => {
                    tracing::warn!(object = %Key::of(object), "a patch failed");
                    return Err(failure);
                }
            }
        }
        Err(Failure::Contended)
    }

    fn send<T>(
        &self,
        verb: &'static str,
        request: impl FnOnce() -> Result<T, ApiError>,
    ) -> Result<T, Failure> {
        self.context.api.lease_guard.check()?;
        self.context.metrics.wrote(verb);
        let answer = request();
        if let Err(error) = &answer
            && !matches!(error.code(), Some(404 | 409))
        {
            self.context.metrics.write_failed(verb);
        }
        Ok(answer?)
    }

    pub(crate) fn warn(&self, subject: Option<&Value>, reason: &'static str, note: String) {
        self.record(subject, EventType::Warning, reason, note);
    }

    fn announce(&self, subject: Option<&Value>, reason: &'static str, note: String) {
        tracing::info!(
            namespace = self.key.namespace,
            cluster = self.key.name,
            "{note}"
        );
        self.record(subject, EventType::Normal, reason, note);
    }

    fn record(
        &self,
        subject: Option<&Value>,
        type_: EventType,
        reason: &'static str,
        note: String,
    ) {
        let uid = subject
            .and_then(|subject| subject["metadata"]["uid"].as_str())
            .map(str::to_owned);
        let event = Event {
            about: subject.map_or_else(|| self.key.clone(), Key::of),
            uid,
            type_,
            reason,
            action: "Reconcile",
            note,
        };
        drop(wait(
            self.context
                .api
                .lease_guard
                .bound(event.publish(self.context.api.client.clone())),
        ));
    }
}
