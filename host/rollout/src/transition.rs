//! The state machine: one Cluster's next record, from its last one and what a reconciliation has observed.

use capi_topology::GroupStatus;
use jiff::Timestamp;

use crate::{
    health::{Shortage, WORKERS_AVAILABLE},
    member::Member,
    observation::{Observation, Planned},
    policy::{self, Policy},
    progress::{ClusterHealth, Progress, later},
    record::{Hold, Record, Stage},
    revision::Revision,
};

/// `policy` is `None` if it is malformed, and then no rollout ends.
///
/// The record holds no time of the last look, so it stays the same for as long as the observation does.
pub fn transition(member: &Member, observation: &Observation, policy: Option<&Policy>) -> Record {
    let old = match &member.record {
        Some(record) => record.clone(),
        None => Record::unknown(&member.class),
    };
    let mut step = Step {
        member,
        policy,
        now: observation.now,
        new: old.clone(),
        old,
    };
    step.see(observation);
    step.new.stage = match &observation.planned {
        Some(planned) => step.after_plan(planned),
        None => step.after_failure(),
    };
    step.check_stall_clock();
    step.new
}

/// The next time at which the record changes with nothing but the clock.
pub fn next_deadline(member: &Member, policy: &Policy, now: Timestamp) -> Option<Timestamp> {
    let record = member.record.as_ref()?;
    let mut deadlines = Vec::new();
    if let Some(progress) = record.progress() {
        deadlines.extend(progress.ends_at(policy));
        deadlines.push(progress.stalls_at(policy));
    }
    if record.shortage == Some(Shortage::Scaling) {
        let workers = member.conditions.get(WORKERS_AVAILABLE);
        let since = workers.and_then(|condition| condition.last_transition_time);
        deadlines.extend(since.map(|since| later(since, policy.stall_after)));
    }
    if record.hold().is_some()
        && let Some(trouble) = member.trouble()
    {
        deadlines.extend(trouble.since.map(|since| later(since, policy.stall_after)));
    }
    deadlines.into_iter().filter(|it| *it > now).min()
}

struct Step<'a> {
    member: &'a Member,
    policy: Option<&'a Policy>,
    now: Timestamp,
    old: Record,
    new: Record,
}

impl Step<'_> {
    /// Notes what the new stage is about.
    fn see(&mut self, observation: &Observation) {
        let modules = match &observation.planned {
            Some(planned) => planned.modules.clone(),
            None => self.old.seen.modules.clone(),
        };
        self.new.seen = Revision {
            class: observation.class_revision.clone(),
            modules,
        };
        self.new.generation = self.member.generation;
        if self.is_new_revision() || self.new.seen_at.is_none() {
            self.new.seen_at = Some(self.now);
        }
    }

    fn is_new_revision(&self) -> bool {
        self.new.seen != self.old.seen
    }

    fn after_failure(&self) -> Stage {
        match self.old.stage {
            // Its machines may be half replaced, so it keeps its place, and its stall clock runs on.
            Stage::Rolling(_) | Stage::Verifying(_) | Stage::Failed { .. } => {
                self.old.stage.clone()
            }
            Stage::Done | Stage::Applying | Stage::Waiting { .. } | Stage::Admitted => {
                Stage::Failed { since: self.now }
            }
        }
    }

    fn after_plan(&mut self, planned: &Planned) -> Stage {
        self.new.shortage = Shortage::find(
            self.old.shortage,
            &self.member.conditions,
            &planned.groups,
            policy::stall_after(self.policy),
            self.now,
        );
        if planned.groups.is_empty() {
            return self.create();
        }
        if let Stage::Rolling(progress) = self.old.stage.clone() {
            return self.roll(progress, planned);
        }
        if !planned.replaces.is_empty() {
            return self.ask_for_place(planned);
        }
        self.new.waiting_since = None;
        if let Stage::Verifying(progress) = self.old.stage.clone() {
            return self.verify(progress, planned);
        }
        self.follow_without_place(planned)
    }

    /// A record that a new Cluster already has was copied with its manifest, and means nothing.
    fn create(&mut self) -> Stage {
        self.new = Record {
            seen: self.new.seen.clone(),
            seen_at: self.new.seen_at,
            generation: self.new.generation,
            ran: Some(self.new.seen.clone()),
            ..Record::unknown(&self.member.class)
        };
        Stage::Applying
    }

    fn ask_for_place(&mut self, planned: &Planned) -> Stage {
        let is_admitted = self.old.stage == Stage::Admitted && !self.is_new_revision();
        let is_emergency = self.is_revert_after_harm();
        if is_admitted || is_emergency || self.member.rolls_now {
            // Going back to what harmed the Cluster must not count as another revert.
            self.new.rolled_from = self.old.ran.clone().filter(|_| !is_emergency);
            self.new.waiting_since = None;
            return self.roll(Progress::new(self.now), planned);
        }
        self.new.waiting_since = self.old.waiting_since.or(Some(self.now));
        Stage::Waiting {
            hold: self.old.hold().cloned().unwrap_or(Hold::Place),
            is_replacing: self.old.is_history_unknown() && planned.is_replacing_machines(),
        }
    }

    /// A Cluster gives up its place only while it is healthy, so trouble that it has now began after it rolled.
    fn is_revert_after_harm(&self) -> bool {
        let is_revert = self.old.rolled_from.as_ref() == Some(&self.new.seen)
            && self.old.ran.as_ref() != Some(&self.new.seen);
        let Some(trouble) = self.member.trouble_given(self.new.shortage) else {
            return false;
        };
        // A short outage while a fleet queues for a revert is no harm, and would release all of it at once.
        let was_before_revert = trouble.began_before(self.new.seen_at.unwrap_or(self.now));
        let has_lasted = trouble.has_lasted(policy::stall_after(self.policy), self.now);
        is_revert && (was_before_revert || has_lasted)
    }

    fn roll(&mut self, mut progress: Progress, planned: &Planned) -> Stage {
        if !planned.replaces.is_empty() || !planned.upgrades.is_empty() {
            let written = planned.replaces.union(&planned.upgrades);
            progress.expect_write(written, &planned.groups, self.is_new_revision(), self.now);
            return Stage::Rolling(progress);
        }
        self.new.ran = Some(self.new.seen.clone());
        if !self.has_proved_itself(&mut progress, planned) {
            return Stage::Rolling(progress);
        }
        self.new.rolled_at = Some(self.now);
        if self.new.rolled_from == self.new.ran {
            // The class is as it was, so no state of it would undo this rollout.
            self.new.rolled_from = None;
        }
        self.finish(planned)
    }

    fn verify(&mut self, mut progress: Progress, planned: &Planned) -> Stage {
        if self.has_proved_itself(&mut progress, planned) {
            self.finish(planned)
        } else {
            Stage::Verifying(progress)
        }
    }

    /// Nothing is to be replaced. That is good news only if the machines are still those that the record knows.
    fn follow_without_place(&mut self, planned: &Planned) -> Stage {
        if self.may_have_lost_place(planned) {
            self.new.ran = None;
            self.new.rolled_from = None;
            return self.start_to_verify(Progress::unobserved(self.now), planned);
        }
        // Scaling, and other small writes of a Cluster's own, leave it done.
        let was_done = self.was_done_with_revision();
        if planned.is_upgrading || planned.has_writes && !was_done {
            return Stage::Applying;
        }
        if was_done {
            return Stage::Done;
        }

        // Machines that an upgrade has replaced are evidence for later waves only once they have soaked.
        let done_at = self.old.done_at;
        let groups = planned.groups.iter();
        let mut renewed = groups
            .filter(|(_, status)| status.is_replacing() || is_renewed(status, done_at))
            .peekable();
        if renewed.peek().is_some() {
            return self.start_to_verify(Progress::of_groups(renewed, self.now), planned);
        }
        self.finish(planned)
    }

    fn was_done_with_revision(&self) -> bool {
        self.old.stage == Stage::Done && !self.is_new_revision()
    }

    /// Whether its record was lost, or replaced by an older one, while it may have held a place.
    fn may_have_lost_place(&self, planned: &Planned) -> bool {
        if self.old.is_history_unknown() {
            return true;
        }
        // Machines are replaced without a place in an upgrade.
        if self.old.stage == Stage::Applying || planned.is_upgrading {
            return false;
        }
        // They are also replaced with no edit at all, as when their certificates are renewed.
        if self.was_done_with_revision() && self.old.generation == self.new.generation {
            return false;
        }
        planned.is_replacing_machines()
    }

    fn start_to_verify(&mut self, mut progress: Progress, planned: &Planned) -> Stage {
        progress.observe(&planned.groups, self.cluster_health(), self.now);
        progress.backdate_soak(&planned.groups, self.cluster_health());
        self.verify(progress, planned)
    }

    fn has_proved_itself(&self, progress: &mut Progress, planned: &Planned) -> bool {
        let is_current = progress.observe(&planned.groups, self.cluster_health(), self.now);
        let ends_at = self.policy.and_then(|policy| progress.ends_at(policy));
        ends_at.is_some_and(|ends_at| ends_at <= self.now)
            && is_current
            && self.member.has_current_status()
            && self.member.reconcile_failure().is_none()
            && !planned.has_writes
    }

    fn finish(&mut self, planned: &Planned) -> Stage {
        self.new.ran = Some(self.new.seen.clone());
        if planned.is_upgrading {
            return Stage::Applying;
        }
        self.new.done_at = Some(self.now);
        Stage::Done
    }

    fn cluster_health(&self) -> ClusterHealth {
        ClusterHealth {
            has_trouble: self.member.trouble_given(self.new.shortage).is_some(),
            recovered_at: self.member.last_transition(),
        }
    }

    fn check_stall_clock(&mut self) {
        if let Stage::Rolling(progress) | Stage::Verifying(progress) = &mut self.new.stage
            && let Some(policy) = self.policy
        {
            progress.is_stalled = progress.stalls_at(policy) <= self.now;
        }
    }
}

/// Whether all of a group's machines were made after the Cluster was last done, as by an upgrade.
fn is_renewed(status: &GroupStatus, done_at: Option<Timestamp>) -> bool {
    let oldest = status.machines.iter().map(|machine| machine.created).min();
    match (oldest, done_at) {
        (Some(oldest), Some(done_at)) => oldest > done_at,
        _ => false,
    }
}
