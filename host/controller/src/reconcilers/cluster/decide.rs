//! Turns a snapshot into the effects that must follow, in order. It makes no request.

use std::time::Duration;

use capi_management::view::metadata;
use capi_topology::{Action, Change, Due, Group, Part, Release, Slot, WorkerKind, keys};
use serde_json::{Value, json};

use super::{
    cluster_patch, report,
    snapshot::{CREATING, HeldByStock, Situation, Snapshot, Work},
};
use crate::{
    effect::{Effect, RESYNC},
    staging::{self, Staging},
    view::ClusterView,
};

/// While a pool upgrades, the Cluster is reconciled this often, because no watch covers its Nodes.
const NODE_POLL: Duration = Duration::from_secs(10);

pub(super) fn decide(snapshot: &Snapshot, release: Release) -> Vec<Effect<'_>> {
    let Snapshot {
        stored,
        situation,
        held_by_stock,
        unused,
    } = snapshot;
    let mut effects = remove_stock_finalizers(held_by_stock);
    match situation {
        Situation::Failed(failure, staging) => {
            if let Some(staging) = staging {
                effects.extend(staging.effects(stored));
            }
            effects.push(Effect::Fail(failure.clone()));
        }
        Situation::Paused(cause) => effects.push(report::not_reconciled(stored, "Paused", cause)),
        Situation::ClassPaused(class) => {
            let message = format!("{class} changed while paused");
            effects.push(report::not_reconciled(
                stored,
                "ClusterClassNotReconciled",
                &message,
            ));
        }
        Situation::HookDue(call) => {
            effects.push(Effect::Call(call));
            effects.push(Effect::annotate(stored, |latest| {
                cluster_patch::hook_passed(latest, stored, &call.due)
            }));
            effects.push(Effect::StartOverIfChanged);
        }
        Situation::Creating(block) => effects.push(report::creating(stored, block)),
        Situation::Deleting(Some(block)) => effects.push(report::deleting(stored, Some(block))),
        Situation::Deleting(None) => {
            effects.extend(unused.iter().map(Effect::Delete));
            effects.push(Effect::remove_finalizer(stored, CREATING));
            effects.push(report::deleting(stored, None));
        }
        Situation::Planned(work) => {
            match &work.staging {
                Some(staging) => effects.extend(staging.effects(stored)),
                None => effects.extend(staging::remove_record(stored)),
            }
            // What `host rollouts` has noted would be out of date by the time that stock takes over again.
            effects.push(staging::remove_annotations(
                stored,
                &[
                    keys::ROLLOUT_CALL,
                    keys::ROLLOUT_FAILURE,
                    keys::ROLLOUT_WAKE,
                ],
            ));
            effects.extend(unused.iter().map(Effect::Sweep));
            effects.extend(writes(stored, work));
            effects.push(Effect::annotate(stored, |latest| {
                cluster_patch::patch(latest, stored, work)
            }));
            effects.push(Effect::StartOverIfChanged);
            if release >= Release::V1_14 {
                effects.push(report::upgrade_plan(stored, work));
            }
            effects.push(report::progress(stored, work));
        }
    }
    effects.push(Effect::ComeBack(next_run(situation)));
    effects
}

fn next_run(situation: &Situation) -> Duration {
    let mut delays = vec![RESYNC];
    match situation {
        Situation::Creating(block) | Situation::Deleting(Some(block)) => delays.push(block.delay),
        Situation::Planned(work) => {
            let is_pool = |group: &Group| matches!(group, Group::Worker(WorkerKind::Pool, _));
            if work.plan.progress.upgrading.iter().any(is_pool) {
                delays.push(NODE_POLL);
            }
            if let Some(block) = &work.block {
                delays.push(block.delay);
            }
            if let Some(time_left) = work.staging.as_ref().and_then(Staging::time_left) {
                delays.push(time_left);
            }
        }
        _ => {}
    }
    delays.into_iter().min().unwrap_or(RESYNC)
}

pub(super) fn remove_stock_finalizers(held: &HeldByStock) -> Vec<Effect<'_>> {
    let mut effects = Vec::new();
    for (worker, finalizer) in held {
        effects.push(Effect::remove_finalizer(worker, finalizer));
    }
    effects
}

fn writes<'a>(stored: &'a Value, work: &'a Work) -> Vec<Effect<'a>> {
    let mut effects = Vec::new();
    let linking = linking_action(&work.plan.actions);
    if let Some(linking) = linking
        && !metadata(stored).has_finalizer(CREATING)
    {
        effects.push(Effect::Apply(with_creating_finalizer(linking)));
    }

    for action in &work.plan.actions {
        if let Some(desired) = &action.desired {
            let mut on_failure = None;
            if action.slot.group == Group::ControlPlane {
                on_failure = linking.and_then(with_infrastructure_ref);
            }
            effects.push(Effect::Write {
                action,
                desired,
                on_failure,
            });
            if action.slot == Group::ControlPlane.main() {
                effects.extend(mark_step(stored, work, desired));
            }
        } else if let Some(current) = &action.current {
            // Templates are not deleted here. A later pass sweeps them, once nothing refers to them.
            if matches!(action.slot.part, Part::Main | Part::HealthCheck) {
                effects.push(Effect::Delete(current));
            }
        }
    }
    effects
}

/// Marks the hooks that follow the version which the control plane has just been given. As under stock, that happens
/// before any extension is called again.
fn mark_step<'a>(stored: &'a Value, work: &Work, control_plane: &Value) -> Vec<Effect<'a>> {
    let steps = &work.plan.progress.steps;
    let Some(due) = Due::marked_after_write(&work.cluster, control_plane, steps) else {
        return Vec::new();
    };
    let mark = Effect::annotate(stored, move |latest| {
        cluster_patch::hook_passed(latest, stored, &due)
    });
    // The rest of the plan was made without these marks, and must not write `upgrade-step` if they were not written.
    vec![mark, Effect::StartOverIfChanged]
}

/// If the plan creates the infrastructure cluster or the control plane, this gives the later action on the Cluster that
/// sets the references to them.
fn linking_action(actions: &[Action]) -> Option<&Action> {
    let creates = |slot: Slot| {
        actions
            .iter()
            .any(|action| action.slot == slot && action.change == Change::Create)
    };
    if !creates(Group::Infrastructure.main()) && !creates(Group::ControlPlane.main()) {
        return None;
    }
    actions
        .iter()
        .find(|action| action.slot.group == Group::Cluster)
}

/// Gives a body with the Cluster's fields as they are, and with the finalizer [`CREATING`].
fn with_creating_finalizer(linking: &Action) -> Value {
    let mut body = linking.current.as_deref().cloned().unwrap_or_default();
    body["metadata"]["finalizers"] = json!([CREATING]);
    body
}

/// Gives the body to apply if the control plane cannot be created: one that at least refers to the infrastructure
/// cluster. If the stock controller took over without that reference, it would create a second infrastructure cluster.
fn with_infrastructure_ref(linking: &Action) -> Option<Value> {
    let reference = ClusterView(linking.desired.as_ref()?).infrastructure_ref();
    let mut body = with_creating_finalizer(linking);
    if ClusterView(&body).infrastructure_ref() == reference {
        return None;
    }
    body["spec"]["infrastructureRef"] = reference.clone();
    Some(body)
}
