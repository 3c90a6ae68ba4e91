//! The Cluster's status: the `TopologyReconciled` condition, with the stock controller's reasons, and the upgrade plan.

use capi_topology::{Group, Wait, WorkerKind};
use serde_json::{Map, Value, json};

use super::{snapshot::Work, staging::Staging};
use crate::{condition::Condition, effect::Effect, failure::Failure, lifecycle::Block};

const TOPOLOGY_RECONCILED: &str = "TopologyReconciled";

pub(super) fn not_reconciled<'a>(
    cluster: &'a Value,
    reason: &'static str,
    message: &str,
) -> Effect<'a> {
    Condition::fails(TOPOLOGY_RECONCILED, reason, message).set_on(cluster)
}

pub(super) fn creating<'a>(cluster: &'a Value, block: &Block) -> Effect<'a> {
    not_reconciled(
        cluster,
        "ClusterCreating",
        &blocking("Cluster topology creation", block),
    )
}

pub(super) fn deleting<'a>(cluster: &'a Value, block: Option<&Block>) -> Effect<'a> {
    let cause = block
        .map(|block| format!(". {}", blocking("delete", block)))
        .unwrap_or_default();
    not_reconciled(cluster, "Deleting", &format!("Cluster is deleting{cause}"))
}

/// In stock's words, which people and alerts look for.
fn blocking(action: &str, block: &Block) -> String {
    format!("Following hooks are blocking {action}: {block}")
}

/// A failure gets one Event, however often it repeats.
pub(super) fn failure<'a>(cluster: &'a Value, failure: &'a Failure) -> Vec<Effect<'a>> {
    let condition = Condition::fails(TOPOLOGY_RECONCILED, "ReconcileFailed", failure);
    let is_news = !condition.is_known_to(cluster);
    let mut effects = vec![condition.set_on(cluster)];
    if is_news {
        effects.push(Effect::Warn(failure));
    }
    effects
}

pub(super) fn progress<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    let (waiting, upgrading) = (&work.plan.progress.waiting, &work.plan.progress.upgrading);
    if let Some((group, Wait::Refused(why))) = waiting
        .iter()
        .find(|(_, wait)| matches!(wait, Wait::Refused(_)))
    {
        return Effect::Fail(Failure::Left(group.clone(), why));
    }
    let held = work
        .staging
        .as_ref()
        .and_then(Staging::hold)
        .map(|hold| format!("A change would replace machines, and the Cluster {hold}"));
    let is_at_rest = upgrading.is_empty() && work.block.is_none();
    let is_only_deferred = is_at_rest && waiting.values().all(|wait| *wait == Wait::Deferred);
    let reason = match waiting.keys().next() {
        None if is_at_rest => {
            // Any reason but a failure's leaves the Cluster Available.
            let waits = held.map(|held| not_reconciled(cluster, "RolloutWaiting", &held));
            return waits.unwrap_or_else(|| {
                Condition::holds(TOPOLOGY_RECONCILED, "ReconcileSucceeded").set_on(cluster)
            });
        }
        Some(Group::Worker(WorkerKind::Deployment, _)) if is_only_deferred => {
            "MachineDeploymentsUpgradeDeferred"
        }
        Some(Group::Worker(WorkerKind::Pool, _)) if is_only_deferred => {
            "MachinePoolsUpgradeDeferred"
        }
        _ => "ClusterUpgrading",
    };
    let mut lines = vec![format!(
        "Cluster is upgrading to {}",
        work.cluster.version()
    )];
    lines.extend(
        work.block
            .iter()
            .map(|block| format!("  * {}", blocking("upgrade", block))),
    );
    lines.extend(upgrading.iter().map(|group| match work.current.unobserved.contains(group) {
        true => format!("  * {group} may be upgrading: only its Nodes can tell, and the controller lacks --read-nodes"),
        false => format!("  * {group} is upgrading"),
    }));
    lines.extend(
        waiting
            .iter()
            .map(|(group, wait)| format!("  * {group} waits: {wait}")),
    );
    lines.extend(held);
    not_reconciled(cluster, reason, &lines.join("\n"))
}

/// Since 1.14 the status lists the versions that are still to be applied.
pub(super) fn upgrade_plan<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    let plan = |steps: &[String]| {
        let steps: Vec<Value> = steps
            .iter()
            .map(|version| json!({"version": version}))
            .collect();
        json!(Some(steps).filter(|steps| !steps.is_empty()))
    };
    let steps = &work.plan.progress.steps;
    let plans = [
        ("controlPlane", plan(&steps.control_plane)),
        ("workers", plan(&steps.workers)),
    ];
    Effect::annotate(cluster, move |latest| {
        let outdated = plans
            .iter()
            .filter(|(part, plan)| latest["status"][part]["upgradePlan"] != *plan);
        let status: Map<_, _> = outdated
            .map(|(part, plan)| (part.to_string(), json!({"upgradePlan": plan})))
            .collect();
        (!status.is_empty()).then(|| json!({"status": status}))
    })
}
