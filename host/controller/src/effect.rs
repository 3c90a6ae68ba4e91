//! The things that a reconciler can decide to do. They are plain values, which `execute` carries out.

use std::time::Duration;

use capi_management::view::metadata;
use capi_topology::Action;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use serde_json::{Value, json};

use crate::{failure::Failure, lifecycle::HookCall};

/// Every job runs at least this often, because no watch shows a change to a module file or to another extension.
/// Stock Cluster API's period is the same.
pub(crate) const RESYNC: Duration = Duration::from_secs(600);

/// Takes an object as it is at the moment of writing, and gives its merge patch, or `None` if it needs none.
pub(crate) type PatchFor<'a> = Box<dyn Fn(&Value) -> Option<Value> + 'a>;

/// Effects are carried out in order, up to the first that fails.
pub(crate) enum Effect<'a> {
    /// Creates, updates or rotates one object of the topology. If that fails, `on_failure` is applied.
    Write {
        action: &'a Action,
        desired: &'a Value,
        on_failure: Option<Value>,
    },
    /// A server-side apply that is no change to the topology, and gets no Event.
    Apply(Value),
    Delete(&'a Value),
    /// Deletes what nothing uses. If that fails the job does too, but only after its other effects.
    Sweep(&'a Value),
    /// Sends a merge patch. It serves for annotations, finalizers, status and whatever else a later apply must not drop.
    Annotate(&'a Value, PatchFor<'a>),
    /// Calls a lifecycle hook, which counts as a change. If it blocks, the effects that follow are skipped.
    Call(&'a HookCall),
    /// A Warning Event about the job's object.
    Warn(&'a Failure),
    /// Another Event, with its reason and note.
    Event(EventType, &'static str, String),
    Fail(Failure),
    /// If an earlier effect changed anything, this ends the pass and starts a new one, because the effects that follow
    /// were decided on a state that is now outdated.
    StartOverIfChanged,
    /// Runs the job again after this delay. Without it, the job runs again only when a watch wakes it.
    ComeBack(Duration),
}

impl<'a> Effect<'a> {
    pub(crate) fn annotate(
        object: &'a Value,
        patch_for: impl Fn(&Value) -> Option<Value> + 'a,
    ) -> Self {
        Self::Annotate(object, Box::new(patch_for))
    }

    pub(crate) fn remove_finalizer(object: &'a Value, finalizer: &'a str) -> Self {
        Self::annotate(object, move |latest| {
            let others = finalizers_without(latest, finalizer)?;
            Some(json!({"metadata": {"finalizers": others}}))
        })
    }
}

/// Gives the object's other finalizers, or `None` if it does not have this one.
pub(crate) fn finalizers_without<'a>(object: &'a Value, finalizer: &str) -> Option<Vec<&'a str>> {
    let mut finalizers = metadata(object).finalizers();
    if !finalizers.contains(&finalizer) {
        return None;
    }
    finalizers.retain(|other| *other != finalizer);
    Some(finalizers)
}

/// Gives the delay for [`Effect::ComeBack`], which is zero if the deadline has passed.
pub(crate) fn time_until(deadline: Timestamp, now: Timestamp) -> Duration {
    deadline.duration_since(now).try_into().unwrap_or_default()
}
