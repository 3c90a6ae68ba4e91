//! The Cluster's status: the `TopologyReconciled` condition, with the stock controller's reasons, and the upgrade plan.

use capi_topology::{Group, Part, Wait, WorkerKind};
use serde_json::{Map, Value, json};

use super::Work;
use crate::{Failure, condition::Condition, effect::Effect};

const TOPOLOGY_RECONCILED: &str = "TopologyReconciled";

pub(super) fn not_reconciled<'a>(cluster: &'a Value, reason: &'static str, message: &str) -> Effect<'a> {
    Condition::fails(TOPOLOGY_RECONCILED, reason, message).set_on(cluster)
}

/// A failure gets one Event, however often it repeats.
pub(super) fn failure<'a>(cluster: &'a Value, failure: &'a Failure) -> Vec<Effect<'a>> {
    let condition = Condition::fails(TOPOLOGY_RECONCILED, "ReconcileFailed", failure);
    let warning = (!condition.is_known_to(cluster)).then_some(Effect::Warn(failure));
    [Some(condition.set_on(cluster)), warning, Some(Effect::Fail(failure.clone()))].into_iter().flatten().collect()
}

pub(super) fn progress<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    let (waiting, upgrading) = (&work.plan.progress.waiting, &work.plan.progress.upgrading);
    if let Some((group, Wait::Refused(why))) = waiting.iter().find(|(_, wait)| matches!(wait, Wait::Refused(_))) {
        return Effect::Fail(Failure::Left(group.clone(), why));
    }
    let is_only_deferred = upgrading.is_empty() && waiting.values().all(|wait| *wait == Wait::Deferred);
    let reason = match waiting.keys().next() {
        None if upgrading.is_empty() => {
            return Condition::holds(TOPOLOGY_RECONCILED, "ReconcileSucceeded").set_on(cluster);
        }
        Some(Group::Worker(WorkerKind::Deployment, _)) if is_only_deferred => "MachineDeploymentsUpgradeDeferred",
        Some(Group::Worker(WorkerKind::Pool, _)) if is_only_deferred => "MachinePoolsUpgradeDeferred",
        _ => "ClusterUpgrading",
    };
    let mut lines = vec![format!("Cluster is on its way to {}", work.cluster.version())];
    lines.extend(upgrading.iter().map(|group| format!("  * {group} is upgrading")));
    lines.extend(waiting.iter().map(|(group, wait)| format!("  * {group} waits: {wait}")));
    not_reconciled(cluster, reason, &lines.join("\n"))
}

/// Since 1.14 the status lists the versions that are still to be applied. Without chains that is one at most.
pub(super) fn upgrade_plan<'a>(cluster: &'a Value, work: &Work) -> Effect<'a> {
    let target = work.cluster.version();
    let plan = |pointer: &str, is_member: fn(&Group) -> bool| {
        let members = work.current.objects.iter().filter(|(slot, _)| slot.part == Part::Main && is_member(&slot.group));
        let is_behind = members.filter_map(|(_, object)| object.pointer(pointer)).any(|version| version != target);
        json!(is_behind.then(|| [json!({"version": target})]))
    };
    let plans = [
        ("controlPlane", plan("/spec/version", |group| *group == Group::ControlPlane)),
        ("workers", plan("/spec/template/spec/version", |group| matches!(group, Group::Worker(..)))),
    ];
    Effect::annotate(cluster, move |latest| {
        let outdated = plans.iter().filter(|(part, plan)| latest["status"][part]["upgradePlan"] != *plan);
        let status: Map<_, _> = outdated.map(|(part, plan)| (part.to_string(), json!({"upgradePlan": plan}))).collect();
        (!status.is_empty()).then(|| json!({"status": status}))
    })
}
