//! Which workers start their upgrade now. Deployments and pools each have the upgrade concurrency to themselves.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Pace, UpgradeProgress, Wait};
use crate::{Class, Cluster, Current, Group, WorkerKind, is_paused, keys, view::MachineOwner};

pub(super) struct WorkerScheduler<'a> {
    pub(super) class: &'a Class,
    pub(super) cluster: &'a Cluster,
    pub(super) current: &'a Current,
    /// The version of the workers' next step.
    pub(super) next_version: &'a str,
    /// Why the control plane lets no new worker be created yet.
    pub(super) wait_to_create: Option<Wait>,
    /// Why the control plane lets no worker upgrade yet.
    pub(super) wait_to_upgrade: Option<Wait>,
    pub(super) pace: Pace,
}

/// How much of the upgrade concurrency the workers of one kind use.
struct Concurrency {
    limit: usize,
    upgrading: usize,
    /// How many of those that are upgrading will never finish by themselves.
    stuck: usize,
    turn: usize,
}

impl Concurrency {
    fn is_used_up(&self) -> bool {
        self.upgrading >= self.limit
    }

    /// Goes on to the time when every worker that can finish has finished, if that makes room for another.
    fn start_next_turn_if_needed(&mut self) {
        if self.is_used_up() && self.stuck < self.limit {
            self.turn += 1;
            self.upgrading = self.stuck;
        }
    }
}

impl WorkerScheduler<'_> {
    /// Starts the upgrade of each worker of this kind that needs one, or records why it waits.
    pub(super) fn schedule(&self, kind: WorkerKind, progress: &mut UpgradeProgress) {
        for group in &progress.upgrading {
            if group.is_worker_of(kind) && self.never_finishes(group) {
                progress.stuck.insert(group.clone());
            }
        }
        let mut concurrency = Concurrency {
            limit: self.cluster.upgrade_concurrency().unwrap_or(1),
            upgrading: count_of_kind(&progress.upgrading, kind),
            stuck: count_of_kind(&progress.stuck, kind),
            turn: 0,
        };

        let mut is_sequence_held = false;
        for worker in self.cluster.spec.topology.workers.of(kind) {
            let group = Group::Worker(kind, worker.name.clone());
            let annotations = &worker.settings.metadata.annotations;
            if annotations.contains_key(keys::HOLD_UPGRADE_SEQUENCE) {
                is_sequence_held = true;
            }
            if progress.waiting.contains_key(&group) {
                continue;
            }
            let Some(version) = self.current.version(&group) else {
                if let Some(wait) = &self.wait_to_create {
                    progress.waiting.insert(group, wait.clone());
                }
                continue;
            };
            if version == self.cluster.version() {
                continue;
            }

            if self.pace == Pace::AllTurns {
                concurrency.start_next_turn_if_needed();
            }
            let is_deferred = is_sequence_held || annotations.contains_key(keys::DEFER_UPGRADE);
            if let Some(wait) = self.reason_to_wait(version, is_deferred, &concurrency) {
                progress.waiting.insert(group, wait);
            } else {
                self.start(group, &mut concurrency, progress);
            }
        }
    }

    /// Why a worker that is at `version`, and not yet at the Cluster's, cannot take its next step.
    fn reason_to_wait(
        &self,
        version: &str,
        is_deferred: bool,
        concurrency: &Concurrency,
    ) -> Option<Wait> {
        if is_deferred {
            Some(Wait::Deferred)
        } else if self.wait_to_upgrade.is_some() {
            self.wait_to_upgrade.clone()
        } else if version == self.next_version {
            // It has taken this step already, and the control plane must go on before there is another.
            Some(Wait::ControlPlane)
        } else if concurrency.is_used_up() {
            Some(Wait::Concurrency)
        } else {
            None
        }
    }

    fn start(&self, group: Group, concurrency: &mut Concurrency, progress: &mut UpgradeProgress) {
        if !progress.upgrading.contains(&group) {
            concurrency.upgrading += 1;
        }
        if self.never_finishes(&group) && !progress.stuck.contains(&group) {
            progress.stuck.insert(group.clone());
            concurrency.stuck += 1;
        }
        progress.start_upgrade(group, self.next_version, concurrency.turn);
    }

    /// Whether the group is a deployment that has machines and keeps them, because it is paused or uses `OnDelete`.
    fn never_finishes(&self, group: &Group) -> bool {
        if !group.is_worker_of(WorkerKind::Deployment) {
            return false;
        }
        let Some(worker) = self.cluster.topology_of(group) else {
            return false;
        };
        let Some(existing) = self.current.objects.get(&group.main()) else {
            return false;
        };
        if MachineOwner(existing).spec_replicas() == Some(0) {
            return false;
        }
        if is_paused(existing) {
            return true;
        }
        // The strategy that counts is the one that is written together with the new version.
        let spec = &self.class.spec;
        let Some(class) = spec.worker_class(WorkerKind::Deployment, &worker.class) else {
            return false;
        };
        let settings = worker.settings.over(&class.settings, self.class.release);
        json!(settings.rollout.strategy)["type"] == "OnDelete"
    }
}

fn count_of_kind(groups: &BTreeSet<Group>, kind: WorkerKind) -> usize {
    groups.iter().filter(|it| it.is_worker_of(kind)).count()
}
