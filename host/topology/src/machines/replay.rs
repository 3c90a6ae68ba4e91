//! Replays the writes to one group against its machines, to find the rollouts that they start.
//!
//! The writes are divided into rounds. A round is one write together with its follow-ups, which come so soon that the
//! machines are replaced only once for all of them. A chained upgrade has one round for each version.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count, Doubt, Outdated, Rollout, Trigger, reason, replicas,
    rules::{self, Finding, OwnerKind},
    trigger::outdating_reasons,
};
use crate::{Circumstances, Group, Part, Release};

/// When a write happens within a forecast.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    /// Counted from 1.
    pub(crate) reconciliation: usize,
    /// For how many turns of other workers an upgrade waits first.
    pub(crate) turn: usize,
}

/// What one reconciliation does to one group.
pub(crate) struct Write {
    pub(crate) moment: Moment,
    /// The previous reconciliation wrote the group too, and this one brings no new Kubernetes version. Stock makes
    /// such a write when its patches see a template's new name.
    pub(crate) is_follow_up: bool,
    /// The labels, annotations and spec of the group's main object after the write.
    pub(crate) main: Value,
    /// The parts whose spec is changed in place.
    pub(crate) edited: Vec<Part>,
}

impl Write {
    /// Whether machines that are made after it differ from those made before it. `before` is the main object before it.
    pub(crate) fn changes_machines(
        &self,
        group: &Group,
        before: &Value,
        release: Release,
        now: Timestamp,
    ) -> bool {
        let Some(owner) = OwnerKind::of(group, before, release) else {
            return false;
        };
        let reasons = outdating_reasons(owner, before, &self.main, &self.edited, now);
        !reasons.is_empty()
    }
}

/// A rollout, and the moment of the write that starts it.
pub(super) struct StartedRollout {
    pub(super) rollout: Rollout,
    pub(super) moment: Moment,
}

/// What all the writes to one group do to its machines.
#[derive(Default)]
pub(super) struct ReplayResult {
    pub(super) rollouts: Vec<StartedRollout>,
    pub(super) outdated: Option<Outdated>,
}

pub(super) struct Replay<'a> {
    pub(super) group: &'a Group,
    pub(super) owner: OwnerKind,
    /// The machines that are neither added nor removed by scaling.
    pub(super) staying: Count,
    /// The group is a control plane without Machines. Its provider can roll it nonetheless.
    pub(super) is_hosted: bool,
    pub(super) circumstances: &'a Circumstances<'a>,
}

/// One write and its follow-ups.
struct Round<'a> {
    writes: &'a [Write],
    /// The group's main object before the first of the writes.
    before: &'a Value,
    /// The group's main object after the last of the writes.
    after: &'a Value,
    /// The parts that any of the writes changes in place.
    edited: Vec<Part>,
}

impl Replay<'_> {
    /// `main` and `batches` are the group's main object and machines before the first write.
    pub(super) fn run(
        &self,
        main: &Value,
        mut batches: Vec<Batch>,
        writes: &[Write],
    ) -> ReplayResult {
        let mut result = ReplayResult::default();
        for round in rounds(main, writes) {
            let Some(rollout) = self.rollout_of(&round, &batches) else {
                continue;
            };
            if let Some(until) = self.keeps_outdated_until(&round) {
                result.outdated = Some(Outdated {
                    group: rollout.group,
                    machines: rollout.machines,
                    reasons: rollout.reasons,
                    until,
                });
                continue;
            }

            let now = self.circumstances.now;
            batches = vec![Batch::fresh(self.staying, &round.after["spec"], now)];
            // All rounds are reported as one rollout.
            if let Some(first) = result.rollouts.first_mut() {
                add_round(&mut first.rollout, rollout);
            } else {
                let moment = round.writes[0].moment;
                result.rollouts.push(StartedRollout { rollout, moment });
            }
        }
        if let Some(scheduled) = self.scheduled_rollout(main, writes) {
            result.rollouts.push(scheduled);
        }
        result
    }

    fn keeps_outdated_until(&self, round: &Round<'_>) -> Option<&'static str> {
        // A pool's provider acts on its own object, which a pause of the pool does not reach.
        if self.owner == OwnerKind::Pool && round.edited.contains(&Part::Machine) {
            return None;
        }
        rules::keeps_outdated_until(round.after)
    }

    /// The rollout that starts later, if the writes set `rollout.after` to a new time in the future.
    fn scheduled_rollout(&self, main: &Value, writes: &[Write]) -> Option<StartedRollout> {
        let moment = writes.first()?.moment;
        let after = &writes.last()?.main;
        let time = rules::rollout_after(&after["spec"])?;
        if time <= self.circumstances.now || rules::rollout_after(&main["spec"]) == Some(time) {
            return None;
        }
        if self.staying.most == 0 || rules::keeps_outdated(after) {
            return None;
        }
        let reasons = vec![reason::ROLLOUT_AFTER];
        let mut rollout = Rollout {
            not_before: Some(time),
            trigger: Trigger::Time,
            ..Rollout::once(self.group.clone(), self.staying, reasons)
        };
        // The contract leaves it to a provider whether it has this field.
        if matches!(self.owner, OwnerKind::OtherControlPlane(_)) {
            rollout.machines = rollout.machines.or_zero();
            rollout.doubt = Some(Doubt::Provider);
        }
        Some(StartedRollout { rollout, moment })
    }

    /// The rollout that would replace the machines which are outdated after a round, if there are any.
    fn rollout_of(&self, round: &Round<'_>, batches: &[Batch]) -> Option<Rollout> {
        let now = self.circumstances.now;
        let spec = &round.after["spec"];
        let mut reasons = Vec::new();
        let mut doubt = None;
        let mut kept = Vec::new();
        for batch in batches {
            if batch.count.most == 0 && !self.is_hosted {
                continue;
            }
            let findings = self.owner.why_outdated(batch, spec, &round.edited, now);
            for finding in &findings {
                add_reason(&mut reasons, finding.reason);
            }
            // One finding without a doubt is enough to have the batch replaced.
            if findings.is_empty() {
                kept.push(batch.count);
            } else if findings.iter().all(|it| self.doubt_about(it).is_some()) {
                doubt = self.doubt_about(&findings[0]);
                kept.push(batch.count.or_zero());
            }
        }

        let machines = self.staying.minus(kept.into_iter().sum());
        if reasons.is_empty() || (machines.most == 0 && !self.is_hosted) {
            return None;
        }
        if self.is_hosted && doubt.is_none() {
            doubt = Some(Doubt::Provider);
        }
        let overtaken = self.overtaken_writes(round, batches, machines);
        Some(Rollout {
            trigger: Trigger::of_write(self.owner, round.before, round.after, &round.edited, now),
            doubt,
            times: 1 + overtaken,
            spare: overtaken as u64 * replicas::created_at_once(round.after, machines.most),
            ..Rollout::once(self.group.clone(), machines, reasons)
        })
    }

    /// Counts the writes that start a rollout whose new machines are outdated by the very next write.
    fn overtaken_writes(&self, round: &Round<'_>, batches: &[Batch], machines: Count) -> usize {
        let mut overtaken = 0;
        for pair in round.writes.windows(2) {
            let write = &pair[0];
            let next_write = &pair[1];
            let starts_rollout = batches.iter().any(|batch| self.outdates(write, batch));
            let new_machines = Batch::fresh(machines, &write.main["spec"], self.circumstances.now);
            if starts_rollout && self.outdates(next_write, &new_machines) {
                overtaken += 1;
            }
        }
        overtaken
    }

    fn outdates(&self, write: &Write, batch: &Batch) -> bool {
        let now = self.circumstances.now;
        let findings = self
            .owner
            .why_outdated(batch, &write.main["spec"], &[], now);
        !findings.is_empty()
    }

    /// Why a machine may stay in spite of a finding.
    fn doubt_about(&self, finding: &Finding) -> Option<Doubt> {
        if finding.doubt.is_some() {
            return finding.doubt;
        }
        let may_update_in_place = match self.owner {
            OwnerKind::Kubeadm(_) => self.circumstances.may_update_machines,
            OwnerKind::OtherControlPlane(provider) => {
                provider.asks_extensions && self.circumstances.may_update_machines
            }
            OwnerKind::Deployment => self.circumstances.may_update_machine_sets,
            OwnerKind::Pool => false,
        };
        // Cluster API does not ask an extension to update a machine that is replaced for its age.
        let is_too_old = [reason::ROLLOUT_AFTER, reason::ROLLOUT_BEFORE].contains(&finding.reason);
        if may_update_in_place && !is_too_old {
            return Some(Doubt::InPlace);
        }
        None
    }
}

/// Divides writes into rounds. `main` is the group's main object before the first write.
fn rounds<'a>(main: &'a Value, writes: &'a [Write]) -> Vec<Round<'a>> {
    let mut rounds = Vec::new();
    let mut before = main;
    for writes in writes.chunk_by(|_, next| next.is_follow_up) {
        let mut after = before;
        let mut edited = Vec::new();
        for write in writes {
            after = &write.main;
            edited.extend_from_slice(&write.edited);
        }
        rounds.push(Round {
            writes,
            before,
            after,
            edited,
        });
        before = after;
    }
    rounds
}

fn add_round(total: &mut Rollout, round: Rollout) {
    total.machines = total.machines.with(round.machines, u64::max);
    total.rounds += 1;
    total.times += round.times;
    total.spare += round.spare;
    total.trigger = total.trigger.min(round.trigger);
    for reason in round.reasons {
        add_reason(&mut total.reasons, reason);
    }
}

fn add_reason(reasons: &mut Vec<&'static str>, reason: &'static str) {
    if !reasons.contains(&reason) {
        reasons.push(reason);
    }
}
