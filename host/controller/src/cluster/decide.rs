//! From what was seen to what must happen, in order. Pure.

use std::time::Duration;

use capi_topology::{Action, Change, Group, Part, Release, Slot, WorkerKind};
use serde_json::{Value, json};

use super::{CREATING, HeldByStock, Seen, Situation, Work, books, report, staging};
use crate::{
    effect::{Effect, RESYNC},
    object::{has_finalizer, without_finalizer},
};

/// No watch covers the Nodes of a pool.
const NODE_POLL: Duration = Duration::from_secs(10);

pub(super) fn decide(seen: &Seen, release: Release) -> Vec<Effect<'_>> {
    let Seen {
        stored,
        situation,
        held_by_stock,
        unused,
    } = seen;
    let mut effects = self::release(held_by_stock);
    match situation {
        Situation::Failed(failure) => effects.push(Effect::Fail(failure.clone())),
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
                books::marks(latest, stored, &round.due)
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
            effects.extend(staging::effects(stored, work.staging.as_ref()));
            effects.extend(unused.iter().map(Effect::Sweep));
            effects.extend(writes(stored, work));
            effects.push(Effect::annotate(stored, |latest| {
                books::patch(latest, stored, work)
            }));
            effects.push(Effect::StartOverIfChanged);
            effects.extend((release >= Release::V1_14).then(|| report::upgrade_plan(stored, work)));
            effects.push(report::progress(stored, work));
        }
    }
    effects.push(Effect::ComeBack(next_look(situation)));
    effects
}

fn next_look(situation: &Situation) -> Duration {
    let is_pool = |group: &Group| matches!(group, Group::Worker(WorkerKind::Pool, _));
    let (block, period) = match situation {
        Situation::Creating(block) | Situation::Deleting(Some(block)) => (Some(block), RESYNC),
        Situation::Planned(work) if work.plan.progress.upgrading.iter().any(is_pool) => {
            (work.block.as_ref(), NODE_POLL)
        }
        Situation::Planned(work) => (work.block.as_ref(), RESYNC),
        _ => (None, RESYNC),
    };
    let stage = if let Situation::Planned(work) = situation {
        work.staging.as_ref()
    } else {
        None
    };
    let delays = block
        .map(|block| block.delay)
        .into_iter()
        .chain(stage.and_then(staging::Staging::time_left));
    delays.fold(period, Duration::min)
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
