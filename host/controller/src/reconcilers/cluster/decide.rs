//! From a snapshot to what must happen, in order. Pure.

use std::time::Duration;

use capi_topology::{Action, Change, Group, Part, Release, Slot, WorkerKind};
use serde_json::{Value, json};

use super::{
    cluster_patch, report,
    snapshot::{CREATING, HeldByStock, Situation, Snapshot, Work},
    staging::{self, Staging},
};
use crate::{
    effect::{Effect, RESYNC},
    object::{has_finalizer, without_finalizer},
};

/// No watch covers the Nodes of a pool.
const NODE_POLL: Duration = Duration::from_secs(10);

pub(super) fn decide(snapshot: &Snapshot, release: Release) -> Vec<Effect<'_>> {
    let Snapshot {
        stored,
        situation,
        held_by_stock,
        unused,
    } = snapshot;
    let mut effects = self::release(held_by_stock);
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
        Situation::HookDue(round) => {
            effects.push(Effect::Call(round));
            effects.push(Effect::annotate(stored, |latest| {
                cluster_patch::marks(latest, stored, &round.due)
            }));
            effects.push(Effect::StartOverIfChanged);
        }
        Situation::Creating(block) => effects.push(report::creating(stored, block)),
        Situation::Deleting(Some(block)) => effects.push(report::deleting(stored, Some(block))),
        Situation::Deleting(None) => {
            effects.extend(unused.iter().map(Effect::Delete));
            effects.push(Effect::annotate(stored, |latest| {
                without_finalizer(latest, CREATING)
            }));
            effects.push(report::deleting(stored, None));
        }
        Situation::Planned(work) => {
            match &work.staging {
                Some(staging) => effects.extend(staging.effects(stored)),
                None => effects.push(staging::remove_record(stored)),
            }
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
    effects.push(Effect::ComeBack(next_look(situation)));
    effects
}

fn next_look(situation: &Situation) -> Duration {
    let mut delays = Vec::new();
    match situation {
        Situation::Creating(block) | Situation::Deleting(Some(block)) => delays.push(block.delay),
        Situation::Planned(work) => {
            let is_pool = |group: &Group| matches!(group, Group::Worker(WorkerKind::Pool, _));
            if work.plan.progress.upgrading.iter().any(is_pool) {
                delays.push(NODE_POLL);
            }
            delays.extend(work.block.as_ref().map(|block| block.delay));
            delays.extend(work.staging.as_ref().and_then(Staging::time_left));
        }
        _ => {}
    }
    delays.into_iter().fold(RESYNC, Duration::min)
}

pub(super) fn release(held: &HeldByStock) -> Vec<Effect<'_>> {
    held.iter()
        .map(|(worker, finalizer)| {
            Effect::annotate(worker, |latest| without_finalizer(latest, finalizer))
        })
        .collect()
}

fn writes<'a>(stored: &Value, work: &'a Work) -> Vec<Effect<'a>> {
    let actions = &work.plan.actions;
    let creates = |slot: Slot| {
        actions
            .iter()
            .any(|action| action.slot == slot && action.change == Change::Create)
    };
    let is_creation = creates(Group::Infrastructure.main()) || creates(Group::ControlPlane.main());
    let on_cluster = actions
        .iter()
        .find(|action| is_creation && action.slot.group == Group::Cluster);

    let hold = on_cluster
        .filter(|_| !has_finalizer(stored, CREATING))
        .map(held);
    let effects = actions.iter().filter_map(|action| {
        match (action.desired.as_deref(), action.current.as_deref()) {
            (Some(desired), _) => {
                let otherwise = on_cluster
                    .filter(|_| action.slot.group == Group::ControlPlane)
                    .and_then(half_made);
                Some(Effect::Write {
                    action,
                    desired,
                    otherwise,
                })
            }
            // What these refer to is swept once nothing uses it.
            (None, current) => current
                .filter(|_| matches!(action.slot.part, Part::Main | Part::HealthCheck))
                .map(Effect::Delete),
        }
    });
    hold.map(Effect::Apply).into_iter().chain(effects).collect()
}

/// The Cluster's fields as they are, with [`CREATING`].
fn held(on_cluster: &Action) -> Value {
    let mut body = on_cluster.current.as_deref().cloned().unwrap_or_default();
    body["metadata"]["finalizers"] = json!([CREATING]);
    body
}

/// The stock controller would not know the infrastructure cluster by its name, and would make another.
fn half_made(on_cluster: &Action) -> Option<Value> {
    let (mut body, reference) = (
        held(on_cluster),
        &on_cluster.desired.as_ref()?["spec"]["infrastructureRef"],
    );
    (body["spec"]["infrastructureRef"] != *reference).then(|| {
        body["spec"]["infrastructureRef"] = reference.clone();
        body
    })
}
