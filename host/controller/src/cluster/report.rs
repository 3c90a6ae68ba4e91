//! The Cluster's status: the `TopologyReconciled` condition, with the stock controller's reasons, and the upgrade plan.

use capi_topology::{Group, Key, Part, Release, Wait, WorkerKind};
use kube::runtime::events::EventType;
use serde_json::{Map, json};

use super::{Pass, Work};
use crate::{
    condition::{Condition, status_patch},
    term::Failure,
};

const TOPOLOGY_RECONCILED: &str = "TopologyReconciled";

pub(super) enum State {
    Reconciled,
    Upgrading {
        reason: &'static str,
        message: String,
    },
    Paused(String),
    /// Its class has changed while paused.
    ClassPaused(Key),
    Deleting,
    Failed(String),
}

impl State {
    pub(super) fn of(work: &Work) -> Result<Self, Failure> {
        let (waiting, upgrading) = (&work.plan.progress.waiting, &work.plan.progress.upgrading);
        if let Some((group, why)) = waiting.iter().find(|(_, wait)| matches!(wait, Wait::Refused(_))) {
            return Err(Failure(format!("the {group} is left as it is: {why}")));
        }
        let is_only_deferred = upgrading.is_empty() && waiting.values().all(|wait| *wait == Wait::Deferred);
        let reason = match waiting.keys().next() {
            None if upgrading.is_empty() => return Ok(Self::Reconciled),
            Some(Group::Worker(WorkerKind::Deployment, _)) if is_only_deferred => "MachineDeploymentsUpgradeDeferred",
            Some(Group::Worker(WorkerKind::Pool, _)) if is_only_deferred => "MachinePoolsUpgradeDeferred",
            _ => "ClusterUpgrading",
        };
        let mut lines = vec![format!("Cluster is on its way to {}", work.cluster.version())];
        lines.extend(upgrading.iter().map(|group| format!("  * {group} is upgrading")));
        lines.extend(waiting.iter().map(|(group, wait)| format!("  * {group} waits: {wait}")));
        Ok(Self::Upgrading { reason, message: lines.join("\n") })
    }

    fn condition(&self) -> Condition {
        let fails = |reason, message: &str| Condition::fails(TOPOLOGY_RECONCILED, reason, message);
        match self {
            Self::Reconciled => Condition::holds(TOPOLOGY_RECONCILED, "ReconcileSucceeded"),
            Self::Upgrading { reason, message } => fails(reason, message),
            Self::Paused(cause) => fails("Paused", cause),
            Self::ClassPaused(class) => fails("ClusterClassNotReconciled", &format!("{class} changed while paused")),
            Self::Deleting => fails("Deleting", "Cluster is deleting"),
            Self::Failed(why) => fails("ReconcileFailed", why),
        }
    }
}

impl Pass<'_> {
    /// Since 1.14 the status lists the versions that are still to be applied. Without chains that is one at most.
    pub(super) fn report_upgrade_plan(&self, work: &Work) -> Result<(), Failure> {
        if self.term.classes.release() < Release::V1_14 {
            return Ok(());
        }
        let target = work.cluster.version();
        let plan = |pointer: &str, is_member: fn(&Group) -> bool| {
            let members =
                work.current.objects.iter().filter(|(slot, _)| slot.part == Part::Main && is_member(&slot.group));
            let is_behind = members.filter_map(|(_, object)| object.pointer(pointer)).any(|version| version != target);
            json!(is_behind.then(|| [json!({"version": target})]))
        };
        let plans = [
            ("controlPlane", plan("/spec/version", |group| *group == Group::ControlPlane)),
            ("workers", plan("/spec/template/spec/version", |group| matches!(group, Group::Worker(..)))),
        ];
        let edited = self.term.edit(&self.stored, |latest| {
            let outdated = plans.iter().filter(|(part, plan)| latest["status"][part]["upgradePlan"] != *plan);
            let status: Map<_, _> =
                outdated.map(|(part, plan)| (part.to_string(), json!({"upgradePlan": plan}))).collect();
            (!status.is_empty()).then(|| json!({"status": status}))
        });
        edited.map(drop)
    }

    pub(super) fn report(&self, state: &State) -> Result<(), Failure> {
        let (condition, generation) = (state.condition(), &self.stored["metadata"]["generation"]);
        let is_news = !condition.is_known_to(&self.stored);
        self.term.edit(&self.stored, |latest| status_patch(latest, |status| condition.set_in(status, generation)))?;
        if let (true, State::Failed(why)) = (is_news, state) {
            self.term.record(&self.stored, EventType::Warning, condition.reason, why);
        }
        Ok(())
    }
}
