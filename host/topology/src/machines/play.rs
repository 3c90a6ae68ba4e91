//! Plays the writes to one group against its machines.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count, Doubt, Outdated, Rollout, Trigger, Turnover, Write, replicas,
    rules::{self, Owner},
};
use crate::{Circumstances, Group, Part};

pub(super) struct Play<'a> {
    pub(super) group: &'a Group,
    pub(super) owner: Owner,
    pub(super) staying: Count,
    pub(super) is_hosted: bool,
    pub(super) circumstances: &'a Circumstances<'a>,
}

impl Play<'_> {
    /// Gives the moment of each rollout that it adds.
    pub(super) fn run(
        &self,
        main: &Value,
        mut batches: Vec<Batch>,
        writes: &[Write],
        into: &mut Turnover,
    ) -> Vec<(usize, usize)> {
        let (now, mut moments) = (self.circumstances.now, Vec::new());
        let (mut all, mut kept): (Option<Rollout>, _) = (None, None);
        let mut owner = main;
        for round in writes.chunk_by(|_, next| next.is_echo) {
            let Some(last) = round.last() else { continue };
            let before = std::mem::replace(&mut owner, &last.owner);
            let Some(rollout) = self.round(&batches, round, before, &last.owner) else {
                continue;
            };
            // A pool's provider acts on its own object, which a pause of the pool does not reach.
            let reaches_provider = self.owner == Owner::Pool
                && round
                    .iter()
                    .any(|write| write.edited.contains(&Part::Machine));
            if let Some(until) = rules::keeps_outdated(&last.owner)
                && !reaches_provider
            {
                let Rollout {
                    group,
                    machines,
                    reasons,
                    ..
                } = rollout;
                kept = Some(Outdated {
                    group,
                    machines,
                    reasons,
                    until,
                });
                continue;
            }
            batches = vec![Batch::fresh(self.staying, &last.owner["spec"], now)];
            if let Some(all) = &mut all {
                all.machines = all.machines.with(rollout.machines, u64::max);
                (all.rounds, all.times) = (all.rounds + 1, all.times + rollout.times);
                all.spare += rollout.spare;
                all.trigger = all.trigger.min(rollout.trigger);
                add_new(&mut all.reasons, rollout.reasons);
            } else {
                moments.push(round[0].moment);
                all = Some(rollout);
            }
        }
        into.rollouts.extend(all);
        into.outdated.extend(kept);

        let last = writes.last().map_or(main, |write| &write.owner);
        let is_new =
            |time: &Timestamp| *time > now && rules::rollout_after(&main["spec"]) != Some(*time);
        let not_before = rules::rollout_after(&last["spec"]).filter(is_new);
        if not_before.is_some() && self.staying.most > 0 && rules::keeps_outdated(last).is_none() {
            into.rollouts.push(Rollout {
                not_before,
                trigger: Trigger::Time,
                ..Rollout::once(self.group.clone(), self.staying, rules::AFTER)
            });
            moments.extend(writes.first().map(|write| write.moment));
        }
        moments
    }

    /// `before` and `owner` are the group's main object before and after the round.
    fn round(
        &self,
        batches: &[Batch],
        round: &[Write],
        before: &Value,
        owner: &Value,
    ) -> Option<Rollout> {
        let now = self.circumstances.now;
        let edited: Vec<Part> = round
            .iter()
            .flat_map(|write| write.edited.clone())
            .collect();
        let judge =
            |batch: &Batch, owner: &Value| self.owner.judge(batch, &owner["spec"], &edited, now);
        let (mut reasons, mut doubt, mut kept) = (Vec::new(), None, Vec::new());
        for batch in batches
            .iter()
            .filter(|batch| batch.count.most > 0 || self.is_hosted)
        {
            let doubts = judge(batch, owner).into_iter().map(|(reason, doubt)| {
                add_new(&mut reasons, [reason]);
                doubt.or(self.in_place(reason))
            });
            match doubts.reduce(|doubt, other| other.and(doubt)) {
                None => kept.push(batch.count),
                Some(None) => {}
                Some(some) => {
                    doubt = some;
                    kept.push(batch.count.or_none());
                }
            }
        }
        let machines = self.staying.less(kept.into_iter().sum());
        if reasons.is_empty() || machines.most == 0 && !self.is_hosted {
            return None;
        }

        // A write is overtaken if it starts a rollout, and the next one outdates what that makes.
        let is_overtaken = |pair: &&[Write]| {
            let made = Batch::fresh(machines, &pair[0].owner["spec"], now);
            let is_outdated = |batch, write: &Write| {
                !self
                    .owner
                    .judge(batch, &write.owner["spec"], &[], now)
                    .is_empty()
            };
            batches.iter().any(|batch| is_outdated(batch, &pair[0])) && is_outdated(&made, &pair[1])
        };
        let overtaken = round.windows(2).filter(is_overtaken).count();
        Some(Rollout {
            trigger: Trigger::of_write(self.owner, before, owner, &edited, now),
            doubt: doubt.or(self.is_hosted.then_some(Doubt::Provider)),
            reasons,
            times: 1 + overtaken,
            spare: overtaken as u64 * replicas::first_wave(owner, machines.most),
            ..Rollout::once(self.group.clone(), machines, "")
        })
    }

    /// No extension is asked about a machine that is too old.
    fn in_place(&self, reason: &str) -> Option<Doubt> {
        let is_asked = match self.owner {
            Owner::Kubeadm => self.circumstances.may_update_machines,
            Owner::Deployment => self.circumstances.may_update_machine_sets,
            Owner::OtherControlPlane | Owner::Pool => false,
        };
        (is_asked && reason != rules::AFTER && reason != rules::BEFORE).then_some(Doubt::InPlace)
    }
}

fn add_new(reasons: &mut Vec<&'static str>, more: impl IntoIterator<Item = &'static str>) {
    for reason in more {
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
}
