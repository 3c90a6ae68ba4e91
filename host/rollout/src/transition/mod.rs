//! The state machine: one Cluster's next record, from its last one and what a reconciliation has observed.

mod in_turn;

use capi_topology::GroupStatus;
use jiff::Timestamp;

use self::in_turn::Urgency;
use crate::{
    health::{Shortage, WORKERS_AVAILABLE},
    member::Member,
    observation::{Observation, Planned},
    policy::{self, Malformed, Policy},
    progress::{ClusterHealth, Progress, later},
    record::{Hold, Record, Stage},
    revision::Revision,
};

/// While the Cluster's policy is malformed, no rollout starts and none ends.
///
/// The record holds no time of the last look, so it stays the same for as long as the observation does.
pub fn transition(
    member: &Member,
    observation: &Observation,
    policy: &Result<Policy, Malformed>,
) -> Record {
    let old = match &member.record {
        Some(record) => record.clone(),
        None => Record::unknown(&member.class),
    };
    let mut step = Step {
        member,
        policy: policy.as_ref(),
        cluster_revision: &observation.cluster_revision,
        now: observation.now,
        new: old.clone(),
        old,
    };
    step.see(observation);
    step.new.stage = match &observation.planned {
        Some(planned) => step.after_plan(planned),
        None => step.after_failure(),
    };
    if !matches!(step.new.stage, Stage::Rolling(_)) {
        step.new.turn = None;
    }
    step.new.failing_since = None;
    if observation.planned.is_none() && step.new.progress().is_some() {
        step.new.failing_since = step.old.failing_since.or(Some(step.now));
    }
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
    if record.change.is_some() {
        deadlines.extend(policy.calendar.next_change(now));
    }
    deadlines.into_iter().filter(|it| *it > now).min()
}

struct Step<'a> {
    member: &'a Member,
    policy: Result<&'a Policy, &'a Malformed>,
    cluster_revision: &'a str,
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
        self.new.known_since = self.old.known_since.or(Some(self.now));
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
            policy::stall_after(self.policy.ok()),
            self.now,
        );
        self.new.woken_at = planned.woken_at;
        if planned.groups.is_empty() {
            return self.create();
        }
        self.see_change(planned);
        if let Stage::Rolling(progress) = self.old.stage.clone() {
            let urgency = self.urgency_in_turn(&progress, planned);
            return self.roll(progress, planned, urgency);
        }
        if planned.change.replaces_machines() {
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
            known_since: self.new.known_since,
            woken_at: self.new.woken_at,
            ran: Some(self.new.seen.clone()),
            ..Record::unknown(&self.member.class)
        };
        Stage::Applying
    }

    fn see_change(&mut self, planned: &Planned) {
        self.new.own_hold = None;
        if !planned.change.replaces_machines() {
            self.new.change = None;
            self.new.changed_at = None;
            self.allow_cluster_revision();
            return;
        }
        let old_digests = self.old.change.as_ref().map(|change| change.digests());
        let has_class = self.old.ran.as_ref() == Some(&self.new.seen);
        let is_edited = match old_digests {
            Some(old_digests) => old_digests != planned.change.digests(),
            None => has_class,
        };
        if is_edited && !self.is_new_revision() {
            self.new.changed_at = Some(self.now);
        }
        self.new.change = Some(planned.change.clone());
    }

    fn allow_cluster_revision(&mut self) {
        self.new.allowed_cluster = Some(self.cluster_revision.to_owned());
    }

    /// Whether the class is as it was before the last rollout, and brings no waiting edit of the Cluster's with it.
    fn is_revert(&self, planned: &Planned) -> bool {
        let is_present = |known: &Option<String>| known.as_deref() == Some(self.cluster_revision);
        // A record of version 2 knows no revision of the Cluster.
        let has_no_waiting_edit = self.old.allowed_cluster.is_none()
            || is_present(&self.old.allowed_cluster)
            || is_present(&self.old.rolled_from_cluster);
        self.old.rolled_from.as_ref() == Some(&self.new.seen)
            && has_no_waiting_edit
            && planned.change.upgrade.is_none()
    }

    fn ask_for_place(&mut self, planned: &Planned) -> Stage {
        let is_emergency = self.is_revert_after_harm(planned);
        let urgency = if self.member.rolls_now {
            Urgency::RollNow
        } else if is_emergency {
            Urgency::Revert
        } else {
            Urgency::None
        };
        let is_admitted = self.old.stage == Stage::Admitted && !self.is_new_revision();
        let needs_no_place = self.policy.is_ok_and(|policy| !policy.takes_turns);
        let own_hold = self.own_hold(false);
        let may_start = (is_admitted || needs_no_place) && own_hold.is_none();
        if may_start || urgency != Urgency::None {
            // Going back to what harmed the Cluster must not count as another revert.
            self.new.rolled_from = self.old.ran.clone().filter(|_| !is_emergency);
            self.new.rolled_from_cluster = self.old.allowed_cluster.clone();
            self.new.waiting_since = None;
            return self.roll(Progress::new(self.now), planned, urgency);
        }
        self.new.own_hold = own_hold;
        self.new.waiting_since = self.old.waiting_since.or(Some(self.now));
        Stage::Waiting {
            hold: self.old.hold().cloned().unwrap_or(Hold::Place),
            is_replacing: self.old.is_history_unknown() && planned.is_replacing_machines(),
        }
    }

    /// A Cluster gives up its place only while it is healthy, so trouble that it has now began after it rolled.
    fn is_revert_after_harm(&self, planned: &Planned) -> bool {
        let is_revert = self.is_revert(planned) && self.old.ran.as_ref() != Some(&self.new.seen);
        let Some(trouble) = self.member.trouble_given(self.new.shortage) else {
            return false;
        };
        // A short outage while a fleet queues for a revert is no harm, and would release all of it at once.
        let was_before_revert = trouble.began_before(self.new.seen_at.unwrap_or(self.now));
        let has_lasted = trouble.has_lasted(policy::stall_after(self.policy.ok()), self.now);
        is_revert && (was_before_revert || has_lasted)
    }

    fn roll(&mut self, mut progress: Progress, planned: &Planned, urgency: Urgency) -> Stage {
        let mut turn = self.old.turn.clone().unwrap_or_default();
        let is_upgrading = self.follow_upgrade(&mut turn, &mut progress, planned);
        let mut written = self.release(&mut turn, &mut progress, planned, urgency);
        self.new.turn = Some(turn);
        written.extend(planned.writing.iter().cloned());
        if !written.is_empty() {
            progress.expect_write(
                written.iter(),
                &planned.groups,
                self.is_new_revision(),
                self.now,
            );
            return Stage::Rolling(progress);
        }
        if planned.change.replaces_machines() {
            return Stage::Rolling(progress);
        }

        self.new.ran = Some(self.new.seen.clone());
        // A chained upgrade looks finished between its steps, and keeps its place through them.
        if !self.has_proved_itself(&mut progress, planned) || is_upgrading {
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
        // Machines are replaced without a place in an upgrade that began before there were stages.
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
        let ends_at = self.policy.ok().and_then(|policy| progress.ends_at(policy));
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
        let is_resting = self.new.is_resting();
        if let Stage::Rolling(progress) | Stage::Verifying(progress) = &mut self.new.stage
            && let Ok(policy) = self.policy
        {
            progress.is_stalled = progress.stalls_at(policy) <= self.now && !is_resting;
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
