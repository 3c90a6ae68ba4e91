//! Follows one Cluster's machines from the write that outdates them to the end of the soak.
//!
//! It keeps two clocks. The soak runs while the rollout's machines and the Cluster are well. The stall clock runs
//! from the last progress. Scaling moves neither, because a group is measured against its size at the start.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use capi_topology::{Evidence, Group, GroupStatus, MachineState};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::policy::Policy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// When the last change that replaces machines was written, or when watching began.
    pub(crate) started_at: Timestamp,
    /// The groups that are watched, by name. `None` for all, until they have been observed.
    pub(crate) groups: Option<BTreeMap<String, Target>>,
    /// The fewest machines that have been outdated or unavailable so far. `None` until the change is written.
    pub(crate) fewest_left: Option<u64>,
    /// The start of the stall clock.
    pub(crate) progress_at: Timestamp,
    pub(crate) soak: Option<Soak>,
    /// Only the first start and the first interruption of a soak restart the stall clock. Otherwise a machine that
    /// fails again and again would keep the Cluster from ever being reported.
    pub(crate) was_interrupted: bool,
    pub(crate) is_stalled: bool,
    pub(crate) basis: Basis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    /// How many of the group's machines must be available: as many as before the change, or fewer if it has shrunk.
    required: u64,
    /// Digests of the Machines or Nodes from before the change, where only their going shows a rollout.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    old: BTreeSet<String>,
    /// It had finished when a later batch of deployments started.
    #[serde(default, rename = "hasPassed")]
    has_passed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Soak {
    pub(crate) since: Timestamp,
    /// The rollout's machines are those that were created before this. Later ones come from scaling.
    pub(crate) machines_before: Timestamp,
}

/// What the end of a rollout is judged by. Of several groups, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Basis {
    Machines,
    /// Nothing shows whether a group's machines are replaced.
    Time,
    /// A pool's Nodes would show it, but none has been replaced. Its provider may have decided to replace none.
    TimeUntilFirstNode,
}

/// What the Cluster's conditions say, as far as a soak depends on them.
#[derive(Clone, Copy)]
pub(crate) struct ClusterHealth {
    pub(crate) has_trouble: bool,
    /// When an input last recovered, or the Cluster was resumed. It shows trouble that no reconciliation saw.
    pub(crate) recovered_at: Option<Timestamp>,
}

/// The watched groups, summed up.
struct Tally {
    /// Machines that are outdated, and available ones that are lacking.
    left: u64,
    has_failed_machine: bool,
    is_stale: bool,
    basis: Basis,
}

impl Progress {
    /// Watches all groups, whose machines may have been changed by a write which we did not see.
    pub(crate) fn unobserved(started_at: Timestamp) -> Self {
        Self {
            started_at,
            groups: None,
            fewest_left: None,
            progress_at: started_at,
            soak: None,
            was_interrupted: false,
            is_stalled: false,
            basis: Basis::Machines,
        }
    }

    /// Watches no group until [`Self::expect_write`] names one.
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            groups: Some(BTreeMap::new()),
            ..Self::unobserved(now)
        }
    }

    /// Watches these groups, whose machines were changed by a write which we did not see.
    pub(crate) fn of_groups<'a>(
        groups: impl Iterator<Item = (&'a Group, &'a GroupStatus)>,
        now: Timestamp,
    ) -> Self {
        Self {
            groups: Some(targets(groups)),
            ..Self::unobserved(now)
        }
    }

    /// A write that replaces these groups' machines is about to be made. The groups of an earlier one stay watched.
    pub(crate) fn expect_write<'a>(
        &mut self,
        written: impl Iterator<Item = &'a Group>,
        statuses: &BTreeMap<Group, GroupStatus>,
        is_new_revision: bool,
        now: Timestamp,
    ) {
        // A further change restarts the clocks. A write that keeps failing does not, so that it ends in a stall.
        let was_last_written = self.fewest_left.is_some();
        if is_new_revision || was_last_written {
            self.restart(now);
        }
        let groups = self.groups.get_or_insert_with(|| targets(statuses.iter()));
        for group in written {
            let Some(status) = statuses.get(group) else {
                continue;
            };
            let old = match status.evidence {
                // A control plane that gives a count now may omit it once it is zero.
                Evidence::Counted if *group != Group::ControlPlane => BTreeSet::new(),
                _ => digests(status),
            };
            let required = match groups.get(&group.to_string()) {
                // The first change may have cost it machines, which must not lower the bar for the second.
                Some(earlier) => earlier.required,
                None => status.available.unwrap_or(status.wanted).max(1),
            };
            let required = required.min(status.wanted);
            let target = Target {
                required,
                old,
                has_passed: false,
            };
            groups.insert(group.to_string(), target);
        }
    }

    /// Starts both clocks anew, and goes on watching the same groups.
    pub(crate) fn restart(&mut self, now: Timestamp) {
        *self = Self {
            groups: self.groups.take(),
            ..Self::unobserved(now)
        };
    }

    pub(crate) fn watches_nothing(&self) -> bool {
        self.groups.as_ref().is_some_and(BTreeMap::is_empty)
    }

    /// Whether the watched groups are well and have had their machines replaced. They need not have soaked.
    pub(crate) fn has_replaced_all(&self, policy: &Policy, now: Timestamp) -> bool {
        match self.ends_at(policy) {
            Some(ends_at) => !self.is_timed() || ends_at <= now,
            None => false,
        }
    }

    /// The watched groups must stay well, but need not show again that their machines were replaced.
    pub(crate) fn pass_all(&mut self) {
        for target in self.groups.iter_mut().flat_map(BTreeMap::values_mut) {
            target.old.clear();
            target.has_passed = true;
        }
    }

    /// Whether the group is in the latest batch, or is in an earlier one and has lost machines since.
    pub(crate) fn is_unfinished(&self, group: &Group, status: &GroupStatus) -> bool {
        let groups = self.groups.as_ref();
        let Some(target) = groups.and_then(|groups| groups.get(&group.to_string())) else {
            return false;
        };
        let is_short = status.available.is_some_and(|it| it < target.required);
        !target.has_passed || is_short || status.failed_machines() > 0
    }

    /// Takes in the machines as they are once the change is written. Says whether every status is about that change.
    pub(crate) fn observe(
        &mut self,
        statuses: &BTreeMap<Group, GroupStatus>,
        health: ClusterHealth,
        now: Timestamp,
    ) -> bool {
        let watched = self.follow_scaling(statuses);
        let tally = self.tally(&watched);
        self.basis = tally.basis;

        let is_well = tally.left == 0 && !tally.has_failed_machine && !health.has_trouble;
        match self.soak {
            Some(soak) if is_well => self.allow_for_unseen_trouble(soak, &watched, health),
            Some(_) => self.interrupt_soak(tally.left, now),
            // A stale status is no reason to stop a soak, as scaling causes one, but it cannot start one.
            None if tally.is_stale => {}
            None => {
                self.note_left(tally.left, now);
                if is_well {
                    self.start_soak(&watched, now);
                }
            }
        }
        !tally.is_stale
    }

    /// For a Cluster whose record was lost: the soak has run since its last machine became available.
    pub(crate) fn backdate_soak(
        &mut self,
        statuses: &BTreeMap<Group, GroupStatus>,
        health: ClusterHealth,
    ) {
        let watched = self.follow_scaling(statuses);
        let Some(soak) = &mut self.soak else {
            return;
        };
        let mut latest = health.recovered_at.unwrap_or_default();
        for (status, _) in &watched {
            if status.machines.is_empty() && status.wanted > 0 {
                // Without Machines nothing tells since when.
                return;
            }
            for machine in &status.machines {
                if let MachineState::Available { since } = machine.state {
                    latest = latest.max(since);
                }
            }
        }
        // The API server keeps whole seconds, so the true time may be up to one later.
        soak.since = soak.since.min(later(latest, SignedDuration::from_secs(1)));
    }

    /// Lowers the targets of groups that have shrunk. Gives the watched groups that still exist.
    fn follow_scaling<'a>(
        &mut self,
        statuses: &'a BTreeMap<Group, GroupStatus>,
    ) -> Vec<(&'a GroupStatus, Target)> {
        let groups = self.groups.get_or_insert_with(|| targets(statuses.iter()));
        let mut watched = Vec::new();
        for (group, status) in statuses {
            let Some(target) = groups.get_mut(&group.to_string()) else {
                continue;
            };
            if status.is_deleting {
                continue;
            }
            if status.wanted < target.required {
                // The machines that scaling removes must not look like progress.
                let removed = target.required - status.wanted;
                self.fewest_left = self.fewest_left.map(|left| left.saturating_sub(removed));
                target.required = status.wanted;
            }
            watched.push((status, target.clone()));
        }
        watched
    }

    fn tally(&self, watched: &[(&GroupStatus, Target)]) -> Tally {
        let mut tally = Tally {
            left: 0,
            has_failed_machine: false,
            is_stale: false,
            basis: Basis::Machines,
        };
        for (status, target) in watched {
            let (remaining, basis) = self.remaining_old_machines(status, target);
            let mut outdated = status.outdated.max(remaining);
            if self.soak.is_none() {
                outdated = outdated.max(status.outdated_by_count);
            } else if status.outdated_by_count > 0 {
                // It may only be scaling, so the soak goes on. It cannot end, though.
                tally.is_stale = true;
            }
            let lacking = match status.available {
                Some(available) => target.required.saturating_sub(available),
                None => 0,
            };
            tally.left += outdated + lacking;
            tally.has_failed_machine |= status.failed_machines() > 0;
            tally.is_stale |= status.is_stale;
            tally.basis = tally.basis.max(basis);
        }
        tally
    }

    /// How many of the machines from before the change must still go, in a group whose counts do not tell.
    fn remaining_old_machines(&self, status: &GroupStatus, target: &Target) -> (u64, Basis) {
        let is_reported_finished = status.finished_at.is_some_and(|at| at > self.started_at);
        if status.evidence == Evidence::Counted || is_reported_finished || target.has_passed {
            return (0, Basis::Machines);
        }
        if target.old.is_empty() {
            return (0, Basis::Time);
        }
        let present = digests(status);
        let remaining = target.old.intersection(&present).count();
        // Scaling only removes or only adds. A replacement does both.
        let has_begun = remaining < target.old.len() && remaining < present.len();
        match status.evidence {
            Evidence::OldNodesGone if !has_begun => (0, Basis::TimeUntilFirstNode),
            _ => (remaining as u64, Basis::Machines),
        }
    }

    fn note_left(&mut self, left: u64, now: Timestamp) {
        if self.fewest_left.is_none() {
            // The write may have been failing for a long time, in which its provider could do nothing.
            self.started_at = now;
        }
        if self.fewest_left.is_none_or(|fewest| left < fewest) {
            self.fewest_left = Some(left);
            self.progress_at = now;
        }
    }

    fn start_soak(&mut self, watched: &[(&GroupStatus, Target)], now: Timestamp) {
        let machines = watched.iter().flat_map(|(status, _)| &status.machines);
        let booting = machines.filter(|machine| machine.state == MachineState::Booting);
        let first_booting = booting.map(|machine| machine.created).min();
        // A machine that scaling makes later in this second would carry an earlier time.
        let this_second = Timestamp::from_second(now.as_second()).unwrap_or(now);
        self.soak = Some(Soak {
            since: now,
            machines_before: first_booting.unwrap_or(this_second),
        });
        if !self.was_interrupted {
            self.progress_at = now;
        }
    }

    fn interrupt_soak(&mut self, left: u64, now: Timestamp) {
        self.soak = None;
        if !self.was_interrupted {
            self.was_interrupted = true;
            self.fewest_left = Some(left);
            self.progress_at = now;
        }
    }

    /// A failure that came and went while no controller ran has left its time in a condition.
    fn allow_for_unseen_trouble(
        &mut self,
        mut soak: Soak,
        watched: &[(&GroupStatus, Target)],
        health: ClusterHealth,
    ) {
        soak.since = soak.since.max(health.recovered_at.unwrap_or_default());
        for machine in watched.iter().flat_map(|(status, _)| &status.machines) {
            if let MachineState::Available { since } = machine.state
                && machine.created < soak.machines_before
            {
                soak.since = soak.since.max(since);
            }
        }
        self.soak = Some(soak);
    }

    /// When the Cluster is done if it stays well. `None` if it is not well now.
    pub(crate) fn ends_at(&self, policy: &Policy) -> Option<Timestamp> {
        let soaked_at = later(self.soak?.since, policy.soak);
        let least_time = match self.basis {
            Basis::Machines => return Some(soaked_at),
            Basis::Time if !policy.soak.is_zero() => policy.soak,
            Basis::Time | Basis::TimeUntilFirstNode => policy.stall_after,
        };
        Some(soaked_at.max(later(self.started_at, least_time)))
    }

    /// When the Cluster is stuck if it makes no more progress.
    pub(crate) fn stalls_at(&self, policy: &Policy) -> Timestamp {
        let stalls_at = later(self.progress_at, policy.stall_after);
        match self.ends_at(policy) {
            None => stalls_at,
            // Once it has been interrupted, the soak has one more `stall_after` in which to get through.
            Some(_) if self.was_interrupted => later(stalls_at, policy.soak),
            // A soak that is over and still has not ended is kept from it by a failure or a stale status.
            Some(ends_at) => later(ends_at, policy.stall_after),
        }
    }

    /// Whether nothing but time shows how the rollout goes.
    pub fn is_timed(&self) -> bool {
        self.basis != Basis::Machines
    }
}

/// Groups that keep their outdated machines would never finish.
fn targets<'a>(
    groups: impl Iterator<Item = (&'a Group, &'a GroupStatus)>,
) -> BTreeMap<String, Target> {
    let mut targets = BTreeMap::new();
    for (group, status) in groups.filter(|(_, status)| !status.keeps_outdated) {
        let target = Target {
            required: status.wanted,
            old: BTreeSet::new(),
            has_passed: false,
        };
        targets.insert(group.to_string(), target);
    }
    targets
}

/// They are short, so that those of 5,000 Nodes fit in an annotation.
fn digests(status: &GroupStatus) -> BTreeSet<String> {
    let digest = |identity| hex::encode(&Sha256::digest(identity)[..5]);
    status.identities.iter().map(digest).collect()
}

pub(crate) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.soak, self.fewest_left) {
            (Some(_), _) if self.is_timed() => write!(
                f,
                "only time is being watched, since {:.0}: nothing shows whether machines are replaced",
                self.started_at
            ),
            (Some(soak), _) => write!(f, "soaking since {:.0}", soak.since),
            (None, None) => f.write_str("starting"),
            (None, Some(0)) => f.write_str("a machine or the Cluster is not healthy"),
            (None, Some(1)) => f.write_str("1 machine is outdated or not available"),
            (None, Some(left)) => write!(f, "{left} machines are outdated or not available"),
        }
    }
}
