//! What each Cluster of a class means for the others: whether later waves may go past it, and whether it takes up
//! a place.
//!
//! A *place* is one of the class's `max-rolling-clusters`.

use jiff::{SignedDuration, Timestamp};

use crate::{
    health::{Health, Trouble},
    member::{Member, Rank},
    policy::{self, Malformed, Policy},
    progress::later,
    record::{Record, Stage},
    revision::Revision,
};

/// One commit reaches the class and its Clusters one after another. No place is given until no change has arrived for
/// this long. Otherwise a later wave could start before the first has got its edit, or a Cluster could roll for its new
/// image and then again for its new version.
const GATHER_EDITS: SignedDuration = SignedDuration::from_secs(5);

/// Only the first two let a later wave start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has taken the change and is healthy.
    Done,
    /// It was paused, or lastingly unhealthy, before the change.
    Excused,
    /// It is healthy, and waits for a place.
    Queued,
    /// It is on its way, or has not been looked at yet.
    Pending,
    Unhealthy,
    /// It was paused after the change reached it, or cannot be reconciled.
    Blocked,
}

/// The change that a class's Clusters are judged against.
pub struct Gates {
    revision: Revision,
    /// Since when the Cluster that has been queued longest has waited. `None` if none is queued.
    queued_since: Option<Timestamp>,
    /// Every queued Cluster has the present class already, and waits with an edit of its own.
    is_own_edit: bool,
    /// When a queued Cluster's change last changed with no edit to the class.
    changed_at: Option<Timestamp>,
    /// When a Cluster last joined the queue.
    joined_at: Option<Timestamp>,
    pub(crate) stall_after: SignedDuration,
    pub(crate) now: Timestamp,
}

impl Gates {
    /// `class_revision` is that of the class as it is now.
    pub fn new(
        policy: &Result<Policy, Malformed>,
        class_revision: &str,
        members: &[Member],
        now: Timestamp,
    ) -> Self {
        let mut gates = Self {
            revision: Revision {
                class: class_revision.to_owned(),
                modules: Default::default(),
            },
            queued_since: None,
            is_own_edit: false,
            changed_at: None,
            joined_at: None,
            stall_after: policy::stall_after(policy.as_ref().ok()),
            now,
        };
        let mut queued: Vec<&Record> = members
            .iter()
            .filter(|member| member.health() == Health::Healthy)
            .filter_map(|member| gates.current_record(member))
            .filter(|record| record.hold().is_some())
            .collect();

        // Each Cluster learns of a new module in its own time, and the one that learnt last has seen the newest.
        queued.sort_by_key(|record| record.seen_at);
        for record in &queued {
            gates.revision.modules.extend(record.seen.modules.clone());
        }
        gates.queued_since = queued.iter().filter_map(|it| it.waiting_since).min();
        gates.changed_at = queued.iter().filter_map(|it| it.changed_at).max();
        gates.joined_at = queued.iter().filter_map(|it| it.waiting_since).max();
        let has_class = |record: &&Record| record.ran.as_ref() == Some(&record.seen);
        gates.is_own_edit = !queued.is_empty() && queued.iter().all(has_class);
        gates
    }

    /// The member's record, if that is about the class and the Cluster as they are now.
    pub fn current_record<'a>(&self, member: &'a Member) -> Option<&'a Record> {
        let record = member.record.as_ref()?;
        let is_current =
            record.seen.agrees_with(&self.revision) && record.generation == member.generation;
        is_current.then_some(record)
    }

    /// The member's record, if that is about the class as it is now, whatever its modules.
    pub(crate) fn record_for_class<'a>(&self, member: &'a Member) -> Option<&'a Record> {
        let record = member.record.as_ref()?;
        (record.seen.class == self.revision.class).then_some(record)
    }

    /// Until when the queue waits for more edits to arrive. `None` if that is over.
    pub(crate) fn gathers_until(&self) -> Option<Timestamp> {
        let until = later(self.changed_at.max(self.joined_at)?, GATHER_EDITS);
        (until > self.now).then_some(until)
    }

    /// Whether stock must be woken for this Cluster now. Whatever has changed the queued Clusters, such as a new module
    /// under the old name, may concern it too, and stock would take up to ten minutes to notice.
    pub fn needs_waking(&self, member: &Member) -> bool {
        let Some(record) = self.current_record(member) else {
            return false;
        };
        record.stage == Stage::Done
            && member.rank() != Rank::Last
            && self.predates_change(record)
            && self.gathers_until().is_none()
    }

    fn predates_change(&self, record: &Record) -> bool {
        record
            .woken_at
            .is_some_and(|woken_at| Some(woken_at) < self.changed_at)
    }

    pub fn verdict(&self, member: &Member) -> Verdict {
        let trouble = match member.health() {
            Health::Paused => return self.verdict_on_paused(member),
            Health::ReconcileFailed { .. } => return Verdict::Blocked,
            Health::Unhealthy(trouble) => Some(trouble),
            Health::Healthy => None,
        };
        let Some(record) = self.current_record(member) else {
            return Verdict::Pending;
        };
        match (&record.stage, trouble) {
            (Stage::Failed { .. }, _) => Verdict::Blocked,
            (Stage::Admitted | Stage::Rolling(_), _) => Verdict::Pending,
            (_, Some(trouble)) if self.is_excuse(&trouble, member, record) => Verdict::Excused,
            (_, Some(_)) => Verdict::Unhealthy,
            (Stage::Waiting { .. }, None) => Verdict::Queued,
            (Stage::Done, None) if member.rank() != Rank::Last && self.predates_change(record) => {
                Verdict::Pending
            }
            (Stage::Done, None) if member.has_current_status() => Verdict::Done,
            (Stage::Done | Stage::Applying | Stage::Verifying(_), None) => Verdict::Pending,
        }
    }

    fn verdict_on_paused(&self, member: &Member) -> Verdict {
        let Some(record) = &member.record else {
            let is_paused_before = match self.queued_since {
                Some(queued_since) => member.paused_since().is_some_and(|it| it < queued_since),
                None => true,
            };
            return if is_paused_before && !member.is_rolling_out() {
                Verdict::Excused
            } else {
                Verdict::Blocked
            };
        };
        if record.has_place()
            || record.progress().is_some()
            || rolls_without_place(member, record)
            || self.is_harmed(member, record)
        {
            return Verdict::Blocked;
        }
        // A paused Cluster is not reconciled, so one that has not seen the change was paused before it.
        if !record.seen.agrees_with(&self.revision) {
            return Verdict::Excused;
        }
        match (&record.stage, member.trouble()) {
            (Stage::Done, None) => Verdict::Done,
            (Stage::Done, Some(trouble)) if self.is_excuse(&trouble, member, record) => {
                Verdict::Excused
            }
            _ => Verdict::Blocked,
        }
    }

    /// When the change began. `None` if nothing tells.
    ///
    /// It is the earliest of three times: when any Cluster began to queue, when this one did, and when this one first
    /// saw the class's revision. A second edit does not reset the first two, so what the first edit broke is not
    /// excused. The third survives the loss of the other Clusters' records, and is left out when the queued Clusters
    /// wait with edits to their own specs.
    fn change_began(&self, record: &Record) -> Option<Timestamp> {
        let reached_it = record.seen_at.filter(|_| !self.is_own_edit);
        let times = [self.queued_since, record.waiting_since, reached_it];
        times.into_iter().flatten().min()
    }

    /// Whether the trouble is older than the change, and has lasted too long to be a machine that is booting.
    fn is_excuse(&self, trouble: &Trouble, member: &Member, record: &Record) -> bool {
        let Some(began) = self.change_began(record) else {
            return false;
        };
        // A Cluster whose record was rebuilt knows only when that happened. It may have taken the change, and been
        // broken by it, long before.
        let may_have_taken_it = record.progress().is_some_and(|it| it.started_at >= began);
        trouble.began_before(began)
            && trouble.has_lasted(self.stall_after, self.now)
            && !may_have_taken_it
            && !rolls_without_place(member, record)
    }

    /// Whether it finished replacing machines for this change, and has become unhealthy since.
    fn is_harmed(&self, member: &Member, record: &Record) -> bool {
        let has_rolled = match (record.rolled_at, self.change_began(record)) {
            (Some(rolled_at), Some(began)) => rolled_at >= began,
            _ => false,
        };
        has_rolled && member.trouble().is_some()
    }

    /// Whether it counts against the class's limit.
    pub(crate) fn takes_place(&self, member: &Member, verdict: Verdict) -> bool {
        if verdict == Verdict::Excused {
            return false;
        }
        let Some(record) = &member.record else {
            // Assume that it held a place until it is reconciled, unless it is too new to have machines. A Cluster
            // that is paused or failing is not reconciled, so it counts only while it is visibly rolling.
            return match verdict {
                Verdict::Blocked => member.is_rolling_out(),
                _ => member.has_control_plane,
            };
        };
        match record.stage {
            Stage::Admitted | Stage::Rolling(_) => true,
            _ if self.is_harmed(member, record) => true,
            Stage::Verifying(_) => record.is_history_unknown(),
            Stage::Waiting { .. } | Stage::Failed { .. } => rolls_without_place(member, record),
            Stage::Done | Stage::Applying => false,
        }
    }

    /// The next time at which the schedule may change with nothing but the clock.
    pub fn next_deadline(&self, members: &[Member]) -> Option<Timestamp> {
        let troubles = members.iter().filter_map(|member| member.trouble()?.since);
        let deadlines = troubles.map(|since| later(since, self.stall_after));
        let deadlines = deadlines.chain(self.gathers_until());
        deadlines.filter(|deadline| *deadline > self.now).min()
    }
}

/// Whether it is replacing machines for a change whose place was lost with its record.
fn rolls_without_place(member: &Member, record: &Record) -> bool {
    match record.stage {
        Stage::Waiting { is_replacing, .. } => is_replacing,
        _ => record.is_history_unknown() && member.is_rolling_out(),
    }
}
