//! The Cluster's status: the `TopologyReconciled` condition, with the stock controller's reasons, and the upgrade plan.

use capi_topology::{
    Group, Wait, WorkerKind,
    view::ConditionStatus::{False, True},
};
use serde_json::{Value, json};

use super::snapshot::Work;
use crate::{
    condition::NewCondition,
    effect::Effect,
    failure::Failure,
    lifecycle::Block,
    staging::{Staging, waiting_message},
    view::ClusterView,
};

const TOPOLOGY_RECONCILED: &str = "TopologyReconciled";

pub(super) fn not_reconciled<'a>(
    cluster: &'a Value,
    reason: &'static str,
    message: &str,
) -> Effect<'a> {
    NewCondition::new(TOPOLOGY_RECONCILED, False, reason)
        .with_message(message)
        .set_on(cluster)
}

pub(super) fn creating<'a>(cluster: &'a Value, block: &Block) -> Effect<'a> {
    not_reconciled(
        cluster,
        "ClusterCreating",
        &blocking("Cluster topology creation", block),
    )
}

pub(super) fn deleting<'a>(cluster: &'a Value, block: Option<&Block>) -> Effect<'a> {
    let message = match block {
        Some(block) => format!("Cluster is deleting. {}", blocking("delete", block)),
        None => "Cluster is deleting".to_owned(),
    };
    not_reconciled(cluster, "Deleting", &message)
}

/// These are stock's words, because people and alerts look for them.
fn blocking(action: &str, block: &Block) -> String {
    format!("Following hooks are blocking {action}: {block}")
}

/// A failure gets one Event, however often it repeats.
pub(super) fn failure<'a>(cluster: &'a Value, failure: &'a Failure) -> Vec<Effect<'a>> {
    let condition =
        NewCondition::new(TOPOLOGY_RECONCILED, False, "ReconcileFailed").with_message(failure);
    let is_new = !condition.is_reported_by(cluster);
    let mut effects = vec![condition.set_on(cluster)];
    if is_new {
        effects.push(Effect::Warn(failure));
    }
    effects
}

/// Gives the condition of a Cluster that has nothing left to write for now.
pub(super) fn progress<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    for (group, wait) in &work.plan.progress.waiting {
        if let Wait::Refused(why) = wait {
            return Effect::Fail(Failure::Left(group.clone(), why));
        }
    }
    if let Some(reason) = upgrade_reason(work) {
        return not_reconciled(cluster, reason, &upgrade_message(work));
    }
    if let Some(message) = rollout_message(work) {
        // Cluster API keeps a Cluster Available for any reason but that of a failure.
        return not_reconciled(cluster, "RolloutWaiting", &message);
    }
    NewCondition::new(TOPOLOGY_RECONCILED, True, "ReconcileSucceeded").set_on(cluster)
}

/// It is `None` if no upgrade is under way or waiting.
fn upgrade_reason(work: &Work) -> Option<&'static str> {
    let progress = &work.plan.progress;
    let is_only_deferred = progress.upgrading.is_empty()
        && work.block.is_none()
        && progress
            .waiting
            .values()
            .all(|wait| *wait == Wait::Deferred);
    if !is_only_deferred {
        return Some("ClusterUpgrading");
    }
    let first_deferred = progress.waiting.keys().next()?;
    match first_deferred {
        Group::Worker(WorkerKind::Deployment, _) => Some("MachineDeploymentsUpgradeDeferred"),
        Group::Worker(WorkerKind::Pool, _) => Some("MachinePoolsUpgradeDeferred"),
        _ => Some("ClusterUpgrading"),
    }
}

fn upgrade_message(work: &Work) -> String {
    let version = work.cluster.version();
    let mut lines = vec![format!("Cluster is upgrading to {version}")];
    if let Some(block) = &work.block {
        lines.push(format!("  * {}", blocking("upgrade", block)));
    }
    for group in &work.plan.progress.upgrading {
        if work.current.unobserved.contains(group) {
            lines.push(format!(
                "  * {group} may be upgrading: only its Nodes can tell, and the controller lacks --read-nodes"
            ));
        } else {
            lines.push(format!("  * {group} is upgrading"));
        }
    }
    for (group, wait) in &work.plan.progress.waiting {
        lines.push(format!("  * {group} waits: {wait}"));
    }
    if let Some(message) = rollout_message(work) {
        lines.push(message);
    }
    lines.join("\n")
}

/// It is `None` unless a staged rollout holds the Cluster back.
fn rollout_message(work: &Work) -> Option<String> {
    let hold = work.staging.as_ref().and_then(Staging::hold)?;
    Some(waiting_message(hold))
}

/// Since 1.14 the status lists the versions that are still to be applied.
pub(super) fn upgrade_plan<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    let steps = &work.plan.progress.steps;
    let control_plane = version_list(&steps.control_plane);
    let workers = version_list(&steps.workers);
    Effect::annotate(cluster, move |latest| {
        let latest = ClusterView(latest);
        let mut status = Value::Null;
        if *latest.control_plane_upgrade_plan() != control_plane {
            status["controlPlane"] = json!({"upgradePlan": control_plane});
        }
        if *latest.workers_upgrade_plan() != workers {
            status["workers"] = json!({"upgradePlan": workers});
        }
        if status.is_null() {
            return None;
        }
        Some(json!({"status": status}))
    })
}

/// An empty list becomes null, which removes the field in a merge patch.
fn version_list(versions: &[String]) -> Value {
    if versions.is_empty() {
        return Value::Null;
    }
    let entries = versions.iter().map(|version| json!({"version": version}));
    entries.collect()
}
