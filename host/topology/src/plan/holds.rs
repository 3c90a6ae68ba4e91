//! What keeps groups from following their Cluster. Files that have such a hold cannot tell what it has kept back.

use std::collections::BTreeMap;

use crate::{
    Desired, Doubt, Group, Part, Trigger, Turnover, WorkerKind,
    api::{self, ClusterSpec},
    is_paused, keys, machines,
    upgrade::before_upgrade_annotations,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    /// Of all changes.
    Pause,
    /// Of an upgrade and, while one is pending, of the group's other changes.
    Upgrade,
    /// Of the machines only.
    Outdated,
}

impl Hold {
    /// Of the rollout that lifting it gives.
    fn trigger(self) -> Trigger {
        match self {
            Self::Pause | Self::Outdated => Trigger::Change,
            Self::Upgrade => Trigger::Upgrade,
        }
    }
}

/// Each with the reason for a rollout that lifting it gives.
type Holds = BTreeMap<(Group, Hold), &'static str>;

/// Corrects a forecast that took the Cluster to have settled on `before`.
pub(super) fn allow_for(before: &Desired, after: &Desired, machines: &mut Turnover) {
    let (old, new) = (holds(before), holds(after));
    let version = |side: &Desired| {
        side.objects[&Group::Cluster.main()]["spec"]["topology"]["version"].clone()
    };
    // Cluster API refuses a new version while an upgrade is pending.
    let may_be_pending = version(before) == version(after);
    let is_lifted =
        |key: &(Group, Hold)| !new.contains_key(key) && (key.1 != Hold::Upgrade || may_be_pending);
    let lifted = old
        .iter()
        .filter(|(key, _)| is_lifted(key))
        .map(|((group, hold), reason)| (group.clone(), (*reason, hold.trigger())));
    machines.allow_for(lifted.collect(), Doubt::Files);
    machines.doubt(Doubt::Files, |rollout| {
        let key = (rollout.group.clone(), Hold::Upgrade);
        may_be_pending && old.contains_key(&key) && new.contains_key(&key)
    });
}

fn holds(side: &Desired) -> Holds {
    let (cluster, mut holds) = (&side.objects[&Group::Cluster.main()], Holds::new());
    let (is_paused, is_blocked) = (
        is_paused(cluster),
        !before_upgrade_annotations(cluster).is_empty(),
    );
    for (slot, main) in side
        .objects
        .iter()
        .filter(|(slot, _)| slot.part == Part::Main)
    {
        let found = [
            (is_paused, Hold::Pause, "the Cluster is unpaused"),
            (
                is_blocked,
                Hold::Upgrade,
                "a before-upgrade annotation is lifted",
            ),
            (
                machines::keeps_outdated(main).is_some(),
                Hold::Outdated,
                machines::LIFTED,
            ),
        ];
        holds.extend(
            found
                .into_iter()
                .filter(|hold| hold.0)
                .map(|(_, hold, why)| ((slot.group.clone(), hold), why)),
        );
    }

    let spec: ClusterSpec = api::spec_of(cluster).unwrap_or_default();
    for kind in WorkerKind::ALL {
        let mut for_the_rest = None;
        for worker in spec.topology.workers.of(kind) {
            let has = |key| worker.settings.metadata.annotations.contains_key(key);
            let group = Group::Worker(kind, worker.name.clone());
            for_the_rest = has(keys::HOLD_UPGRADE_SEQUENCE)
                .then_some("hold-upgrade-sequence is lifted")
                .or(for_the_rest);
            let reason = has(keys::DEFER_UPGRADE)
                .then_some("defer-upgrade is lifted")
                .or(for_the_rest);
            if holds.contains_key(&(group.clone(), Hold::Outdated)) {
                for_the_rest =
                    for_the_rest.or(Some("an earlier worker no longer holds up the upgrade"));
            }
            holds.extend(reason.map(|reason| ((group, Hold::Upgrade), reason)));
        }
    }
    holds
}
