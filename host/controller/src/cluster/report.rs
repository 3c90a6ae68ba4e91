//! The `TopologyReconciled` condition, with the stock controller's reasons.

use capi_topology::{Group, Key, Wait, WorkerKind};
use kube::runtime::events::EventType;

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
    pub(super) fn of(work: &Work) -> Self {
        let (waiting, upgrading) = (&work.plan.progress.waiting, &work.plan.progress.upgrading);
        let is_only_deferred = upgrading.is_empty() && waiting.values().all(|wait| *wait == Wait::Deferred);
        let reason = match waiting.keys().next() {
            None if upgrading.is_empty() => return Self::Reconciled,
            Some(Group::Worker(WorkerKind::Deployment, _)) if is_only_deferred => "MachineDeploymentsUpgradeDeferred",
            Some(Group::Worker(WorkerKind::Pool, _)) if is_only_deferred => "MachinePoolsUpgradeDeferred",
            _ => "ClusterUpgrading",
        };
        let mut lines = vec![format!("Cluster is on its way to {}", work.cluster.version())];
        lines.extend(upgrading.iter().map(|group| format!("  * {group} is upgrading")));
        lines.extend(waiting.iter().map(|(group, wait)| format!("  * {group} waits: {wait}")));
        Self::Upgrading { reason, message: lines.join("\n") }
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
