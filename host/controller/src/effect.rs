//! What a decision can ask for.

use std::time::Duration;

use capi_topology::Action;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use serde_json::Value;

use crate::{failure::Failure, lifecycle::Round};

/// For changes that no watch shows, in module files and other extensions. Stock Cluster API's period is the same.
pub(crate) const RESYNC: Duration = Duration::from_secs(600);

/// The merge patch for an object as it is at the moment of writing, if it needs one.
pub(crate) type PatchFor<'a> = Box<dyn Fn(&Value) -> Option<Value> + 'a>;

/// They are carried out in order, up to the first that fails.
pub(crate) enum Effect<'a> {
    /// Creates, updates or rotates one object of the topology. If that is refused, `otherwise` is applied.
    Write {
        action: &'a Action,
        desired: &'a Value,
        otherwise: Option<Value>,
    },
    /// A server-side apply that is no change to the topology, and gets no Event.
    Apply(Value),
    Delete(&'a Value),
    /// Deletes what nothing uses. If that fails the job does too, but only after its other effects.
    Sweep(&'a Value),
    /// Changes annotations, finalizers, status and whatever else no later apply must drop.
    Annotate(&'a Value, PatchFor<'a>),
    /// Calls a lifecycle hook, which counts as a change. If it blocks, the effects that follow are skipped.
    Call(&'a Round),
    /// A Warning Event about the job's object.
    Warn(&'a Failure),
    /// Another Event, with its reason and note.
    Tell(EventType, &'static str, String),
    Fail(Failure),
    /// If anything has changed by now, the effects that follow rest on old news: skip them and start over.
    StartOverIfChanged,
    /// Without it, the job runs again only when a watch wakes it.
    ComeBack(Duration),
}

impl<'a> Effect<'a> {
    pub(crate) fn annotate(
        object: &'a Value,
        patch_for: impl Fn(&Value) -> Option<Value> + 'a,
    ) -> Self {
        Self::Annotate(object, Box::new(patch_for))
    }
}

/// For [`Effect::ComeBack`].
pub(crate) fn time_until(deadline: Timestamp, now: Timestamp) -> Duration {
    deadline.duration_since(now).try_into().unwrap_or_default()
}
