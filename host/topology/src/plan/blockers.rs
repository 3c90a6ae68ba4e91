//! Pauses, deferred upgrades and `OnDelete`: the settings that keep a group from following its Cluster.
//!
//! A forecast from files assumes that the machines match what was desired before the change. Under one of these
//! blockers they may not, so lifting it may start a rollout that the files do not show.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Desired, Doubt, Group, Part, Trigger, Turnover, WorkerKind,
    api::{self, ClusterSpec, WorkerTopology},
    is_paused, keys,
    machines::{self, PossibleRollout},
    upgrade::before_upgrade_annotations,
    view::ClusterObject,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Blocker {
    /// The Cluster is paused, which blocks every change.
    PausedCluster,
    /// The group's upgrade is blocked. While an upgrade is pending, so are the group's other changes.
    BlockedUpgrade,
    /// The group is written, but it keeps its outdated machines.
    KeptMachines,
}

impl Blocker {
    /// The trigger of the rollout that starts when the blocker is lifted.
    fn trigger(self) -> Trigger {
        match self {
            Self::PausedCluster | Self::KeptMachines => Trigger::Change,
            Self::BlockedUpgrade => Trigger::Upgrade,
        }
    }
}

/// The blockers of each group, each with the reason to give for a rollout if it is lifted.
#[derive(Default)]
struct Blockers(BTreeMap<Group, BTreeMap<Blocker, &'static str>>);

/// Corrects a forecast which assumed that the machines had settled on `before`.
pub(super) fn allow_for_blockers(before: &Desired, after: &Desired, machines: &mut Turnover) {
    let old = Blockers::of(before);
    let new = Blockers::of(after);
    // Cluster API refuses a new version while an upgrade is pending, so a new version shows that none was.
    let old_version = ClusterObject(before.cluster()).topology_version();
    let new_version = ClusterObject(after.cluster()).topology_version();
    let upgrade_may_be_pending = old_version == new_version;

    let mut lifted = BTreeMap::new();
    for (group, blockers) in &old.0 {
        for (&blocker, &reason) in blockers {
            let blocked_nothing = blocker == Blocker::BlockedUpgrade && !upgrade_may_be_pending;
            if blocked_nothing || new.has(group, blocker) {
                continue;
            }
            let trigger = blocker.trigger();
            lifted.insert(group.clone(), PossibleRollout { reason, trigger });
        }
    }
    machines.add_possible_rollouts(lifted, Doubt::Files);

    // A group that still waits for a pending upgrade would not get the change at all.
    if upgrade_may_be_pending {
        machines.doubt(Doubt::Files, |rollout| {
            old.has(&rollout.group, Blocker::BlockedUpgrade)
                && new.has(&rollout.group, Blocker::BlockedUpgrade)
        });
    }
}

impl Blockers {
    fn of(desired: &Desired) -> Self {
        let cluster = desired.cluster();
        let is_cluster_paused = is_paused(cluster);
        let has_before_upgrade_annotation = !before_upgrade_annotations(cluster).is_empty();

        let mut blockers = Self::default();
        for (slot, main) in &desired.objects {
            if slot.part != Part::Main {
                continue;
            }
            let group = &slot.group;
            if is_cluster_paused {
                blockers.add(group, Blocker::PausedCluster, "the Cluster is unpaused");
            }
            if has_before_upgrade_annotation {
                let reason = "a before-upgrade annotation is lifted";
                blockers.add(group, Blocker::BlockedUpgrade, reason);
            }
            if machines::keeps_outdated(main) {
                blockers.add(group, Blocker::KeptMachines, machines::reason::LIFTED);
            }
        }
        blockers.add_deferred_workers(cluster);
        blockers
    }

    fn add_deferred_workers(&mut self, cluster: &Value) {
        let spec: ClusterSpec = api::spec_of(cluster).unwrap_or_default();
        for kind in WorkerKind::ALL {
            self.add_deferred_workers_of_kind(kind, spec.topology.workers.of(kind));
        }
    }

    /// Workers upgrade in the order of their list, so one of them can block all that follow.
    fn add_deferred_workers_of_kind(&mut self, kind: WorkerKind, workers: &[WorkerTopology]) {
        let mut reason_for_the_rest = None;
        for worker in workers {
            let group = Group::Worker(kind, worker.name.clone());
            let annotations = &worker.settings.metadata.annotations;
            if annotations.contains_key(keys::HOLD_UPGRADE_SEQUENCE) {
                reason_for_the_rest = Some("hold-upgrade-sequence is lifted");
            }

            if annotations.contains_key(keys::DEFER_UPGRADE) {
                self.add(&group, Blocker::BlockedUpgrade, "defer-upgrade is lifted");
            } else if let Some(reason) = reason_for_the_rest {
                self.add(&group, Blocker::BlockedUpgrade, reason);
            }

            // A worker that keeps its outdated machines never finishes its own upgrade.
            if reason_for_the_rest.is_none() && self.has(&group, Blocker::KeptMachines) {
                reason_for_the_rest = Some("an earlier worker no longer holds up the upgrade");
            }
        }
    }

    fn add(&mut self, group: &Group, blocker: Blocker, reason: &'static str) {
        let of_group = self.0.entry(group.clone()).or_default();
        of_group.insert(blocker, reason);
    }

    fn has(&self, group: &Group, blocker: Blocker) -> bool {
        let of_group = self.0.get(group);
        of_group.is_some_and(|blockers| blockers.contains_key(&blocker))
    }
}
