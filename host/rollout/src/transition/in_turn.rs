//! The part of the state machine that lets writes through, for a Cluster that holds a place.

use std::collections::BTreeSet;

use capi_topology::Group;

use super::Step;
use crate::{
    change::Digests,
    observation::Planned,
    progress::Progress,
    record::Hold,
    turn::{Order, Turn},
};

/// Why a change need not wait for a window or an approval.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    None,
    /// It takes a harmed Cluster back to what that ran before.
    Revert,
    /// It also starts the next batch of deployments, whatever has become of the last.
    RollNow,
}

impl Step<'_> {
    pub(super) fn urgency_in_turn(&self, progress: &Progress, planned: &Planned) -> Urgency {
        if self.member.rolls_now {
            return Urgency::RollNow;
        }
        let seen = Some(&self.new.seen);
        let started_with = self
            .old
            .turn
            .as_ref()
            .and_then(|turn| turn.revision.as_ref());
        let is_revert = self.is_revert(planned) && started_with != seen;
        // Machines that never boot leave a Cluster healthy, so one that has not got as far as its soak counts too.
        let is_harmed = progress.soak.is_none() || self.cluster_health().has_trouble;
        if is_revert && is_harmed {
            Urgency::Revert
        } else {
            Urgency::None
        }
    }

    /// What keeps the Cluster from starting more of its change, whatever other Clusters do.
    pub(super) fn own_hold(&self, has_started: bool) -> Option<Hold> {
        let policy = match self.policy {
            Ok(policy) => policy,
            Err(malformed) => return Some(Hold::Malformed(malformed.to_string())),
        };
        let is_approved = self.member.approved == self.new.digest_to_approve(&self.member.uid);
        if policy.needs_approval && !is_approved && !has_started {
            return Some(Hold::Approval);
        }
        let opens_at = policy.calendar.closed_until(self.now)?;
        if policy.calendar.is_frozen(self.now) {
            Some(Hold::Freeze(opens_at))
        } else {
            Some(Hold::Window(opens_at))
        }
    }

    /// Restarts the clocks with each step of an upgrade that this turn has started. Says whether that goes on.
    pub(super) fn follow_upgrade(
        &self,
        turn: &mut Turn,
        progress: &mut Progress,
        planned: &Planned,
    ) -> bool {
        let Some(versions) = turn.versions.take() else {
            return false;
        };
        if versions != planned.versions {
            progress.restart(self.now);
        }
        if planned.is_upgrading {
            turn.versions = Some(planned.versions.clone());
        }
        planned.is_upgrading
    }

    /// Works out anew what may be written. Gives the groups whose machines that replaces.
    pub(super) fn release(
        &mut self,
        turn: &mut Turn,
        progress: &mut Progress,
        planned: &Planned,
        urgency: Urgency,
    ) -> BTreeSet<Group> {
        let change = &planned.change;
        let is_writing = turn.awaits_write(change) || !planned.writing.is_empty();
        let released_before = std::mem::take(&mut turn.released);
        if !change.replaces_machines() {
            return BTreeSet::new();
        }
        let has_started = turn.started.include(change);
        let is_urgent = urgency != Urgency::None || (has_started && turn.is_urgent);
        let is_batch_done = !is_writing && self.is_batch_done(progress, planned, is_urgent);
        if !is_urgent {
            self.new.own_hold = self.own_hold(has_started);
            if self.new.own_hold.is_some() {
                return BTreeSet::new();
            }
        }

        if !has_started {
            turn.started = change.digests();
            turn.revision = Some(self.new.seen.clone());
        }
        self.allow_cluster_revision();
        turn.is_urgent = is_urgent;
        turn.released = match self.policy.ok().and_then(|policy| policy.max_deployments) {
            // Cluster API orders an upgrade by itself.
            Some(batch_size) if change.upgrade.is_none() => {
                let order = Order {
                    planned,
                    workers: &self.member.workers,
                    batch_size,
                    released: &released_before,
                    may_start_batch: is_batch_done || urgency == Urgency::RollNow,
                };
                order.next(progress)
            }
            _ => change.digests(),
        };
        if change.upgrade.is_some() {
            turn.versions = Some(planned.versions.clone());
        }
        groups_replaced_by(&turn.released, planned)
    }

    /// Follows the groups that were written last, and says whether others may start after them.
    fn is_batch_done(&self, progress: &mut Progress, planned: &Planned, is_urgent: bool) -> bool {
        if progress.watches_nothing() {
            // A rollout from before the record was lost may still be going on.
            return !planned.is_replacing_machines();
        }
        let mut health = self.cluster_health();
        // The cause of the trouble may be in a deployment that the change has yet to reach.
        health.has_trouble &= !is_urgent;
        let is_current = progress.observe(&planned.groups, health, self.now);
        let has_replaced_all = |policy| progress.has_replaced_all(policy, self.now);
        is_current && !planned.is_replacing_machines() && self.policy.is_ok_and(has_replaced_all)
    }
}

fn groups_replaced_by(released: &Digests, planned: &Planned) -> BTreeSet<Group> {
    let mut groups = BTreeSet::new();
    for (group, status) in &planned.groups {
        let is_upgraded = released.upgrade.is_some() && !status.keeps_outdated;
        let change = planned.change.groups.get(group);
        let is_replaced = change.is_some_and(|change| change.replaces_machines());
        if is_upgraded || (is_replaced && released.groups.contains_key(group)) {
            groups.insert(group.clone());
        }
    }
    groups
}
