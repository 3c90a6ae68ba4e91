//! The machines that a forecast replaces, adds and removes.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count, Trigger,
    batch::Census,
    play::Play,
    replicas,
    rules::{self, Owner},
    trigger::outdating_reasons,
};
use crate::{Circumstances, Code, Current, Diagnostics, Group, Key, Objects, Part};

/// The machines that come and go.
#[derive(Clone, Debug, Default)]
pub struct Turnover {
    /// How many the Cluster has now, at most.
    pub total: u64,
    /// In the order in which they start.
    pub rollouts: Vec<Rollout>,
    pub outdated: Vec<Outdated>,
    pub additions: Vec<Resize>,
    pub removals: Vec<Resize>,
    /// Of each group that is there before and after, the machines that are neither added nor removed.
    staying: BTreeMap<Group, Count>,
}

/// Machines of one control plane, deployment or pool are replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    pub group: Group,
    /// In each round.
    pub machines: Count,
    pub trigger: Trigger,
    pub doubt: Option<Doubt>,
    pub reasons: Vec<&'static str>,
    /// How often they are replaced: once for each step of a chained upgrade.
    pub rounds: usize,
    /// How many separate writes each start a rollout.
    pub times: usize,
    /// At most so many more are made from a write that the next one overtakes, and deleted again.
    pub spare: u64,
    /// Groups of the same wave start together, after those of the wave before.
    pub wave: usize,
    pub not_before: Option<Timestamp>,
}

/// Why it is not certain that machines are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    Provider,
    Files,
    InPlace,
    Conversion,
    StoredDefault,
    Gate,
}

/// Machines that no longer match their owner, and stay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outdated {
    pub group: Group,
    pub machines: Count,
    pub reasons: Vec<&'static str>,
    pub until: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resize {
    pub group: Group,
    pub machines: Count,
    /// The deployment, pool or control plane itself comes or goes.
    pub is_whole: bool,
}

/// One reconciliation's effect on a group.
pub(crate) struct Write {
    /// The reconciliation, and the turn within it.
    pub(crate) moment: (usize, usize),
    /// It follows the one before within moments, so the two make one round.
    pub(crate) is_echo: bool,
    /// The main object's metadata and spec from then on.
    pub(crate) owner: Value,
    pub(crate) edited: Vec<Part>,
}

impl Write {
    /// Whether machines that are made after it differ from those made before it. `main` is the object before.
    pub(crate) fn changes_machines(&self, group: &Group, main: &Value, now: Timestamp) -> bool {
        let Some(owner) = Owner::of(group, main) else {
            return false;
        };
        let reasons = outdating_reasons(owner, main, &self.owner, &self.edited, now);
        !reasons.is_empty()
    }
}

impl Turnover {
    pub(crate) fn compute(
        [start, end]: [&Current; 2],
        writes: &BTreeMap<Group, Vec<Write>>,
        objects: &dyn Objects,
        cluster: &Key,
        circumstances: &Circumstances<'_>,
        warnings: &mut Diagnostics,
    ) -> Self {
        let (mut turnover, mut census, mut moments) =
            (Self::default(), Census::new(objects, cluster), Vec::new());
        for (group, _, main) in
            owners(end).filter(|(group, ..)| !start.objects.contains_key(&group.main()))
        {
            let machines = if has_machines(group, end) {
                replicas::of_new(main)
            } else {
                Count::default()
            };
            turnover.additions.push(Resize {
                group: group.clone(),
                machines,
                is_whole: true,
            });
        }
        let mut lifted = Vec::new();
        for (group, owner, main) in owners(start) {
            let writes = writes.get(group).map_or(&[][..], Vec::as_slice);
            let last = writes.last().map_or(main, |write| &write.owner);
            let sizes = [
                replicas::of_existing(main),
                replicas::after_write(main, last),
            ];
            let [before, after] = if has_machines(group, start) {
                sizes
            } else {
                Default::default()
            };
            turnover.total += before.most;
            if !end.objects.contains_key(&group.main()) {
                turnover.removals.push(Resize {
                    group: group.clone(),
                    machines: before,
                    is_whole: true,
                });
                continue;
            }
            if before != after {
                let resize = |machines| Resize {
                    group: group.clone(),
                    machines,
                    is_whole: false,
                };
                turnover.additions.push(resize(after.less(before)));
                turnover.removals.push(resize(before.less(after)));
            }
            let staying = before.with(after, u64::min);
            turnover.staying.insert(group.clone(), staying);
            if writes.is_empty() {
                continue;
            }

            let mut batches = census.batches(group, owner, main).unwrap_or_else(|error| {
                let message =
                    format!("machines are taken to be up to date, as they cannot be read: {error}");
                warnings.push(Code::Unreadable.warning(message));
                Vec::new()
            });
            if batches.is_empty() {
                batches = Batch::assumed(owner, before, &main["spec"], circumstances.now);
                // Nothing shows which machines the hold has kept outdated. For files, `holds` allows for it.
                let is_lifted =
                    rules::keeps_outdated(main).is_some() && rules::keeps_outdated(last).is_none();
                if is_lifted && !start.is_assumed {
                    lifted.push((group, owner));
                }
            }
            let play = Play {
                group,
                owner,
                staying,
                is_hosted: !has_machines(group, start),
                circumstances,
            };
            moments.extend(play.run(main, batches, writes, &mut turnover));
        }

        let mut waves = moments.clone();
        waves.sort();
        waves.dedup();
        for (rollout, moment) in turnover.rollouts.iter_mut().zip(moments) {
            rollout.wave = waves.partition_point(|wave| *wave <= moment);
        }
        turnover
            .rollouts
            .sort_by_key(|rollout| (rollout.not_before, rollout.wave));
        for (group, owner) in lifted {
            let doubt = match owner {
                Owner::Kubeadm | Owner::Deployment => Doubt::Files,
                Owner::OtherControlPlane | Owner::Pool => Doubt::Provider,
            };
            let cause = (rules::LIFTED, Trigger::Change);
            turnover.allow_for(BTreeMap::from([(group.clone(), cause)]), doubt);
        }
        turnover.additions.retain(|resize| resize.machines.most > 0);
        turnover.removals.retain(|resize| resize.machines.most > 0);
        turnover
    }

    /// Adds that these groups may roll whole, each for its reason and by its trigger.
    pub(crate) fn allow_for(
        &mut self,
        mut groups: BTreeMap<Group, (&'static str, Trigger)>,
        doubt: Doubt,
    ) {
        groups.retain(|group, _| {
            self.staying
                .get(group)
                .is_some_and(|staying| staying.most > 0)
        });
        for rollout in self
            .rollouts
            .iter_mut()
            .filter(|rollout| rollout.not_before.is_none())
        {
            let staying = self.staying[&rollout.group];
            if let Some((reason, trigger)) = groups
                .remove(&rollout.group)
                .filter(|_| rollout.machines.most < staying.most)
            {
                rollout.machines.most = staying.most;
                rollout.reasons.push(reason);
                rollout.trigger = rollout.trigger.min(trigger);
            }
        }
        for (group, (reason, trigger)) in groups {
            let machines = self.staying[&group].or_none();
            self.rollouts.push(Rollout {
                doubt: Some(doubt),
                trigger,
                ..Rollout::once(group, machines, reason)
            });
        }
    }

    /// Takes the certainty from the rollouts that `applies` picks.
    pub fn doubt(&mut self, doubt: Doubt, applies: impl Fn(&Rollout) -> bool) {
        for rollout in self
            .rollouts
            .iter_mut()
            .filter(|rollout| rollout.is_certain() && applies(rollout))
        {
            (rollout.machines, rollout.doubt) = (rollout.machines.or_none(), Some(doubt));
        }
    }
}

impl Rollout {
    pub(super) fn once(group: Group, machines: Count, reason: &'static str) -> Self {
        let reasons = vec![reason];
        Self {
            group,
            machines,
            trigger: Trigger::Change,
            doubt: None,
            reasons,
            rounds: 1,
            times: 1,
            spare: 0,
            wave: 1,
            not_before: None,
        }
    }

    /// At least one machine is replaced.
    pub fn is_certain(&self) -> bool {
        self.machines.least > 0
    }

    pub(crate) fn is_upgrade(&self) -> bool {
        self.reasons.contains(&rules::VERSION)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Provider => "as its provider decides",
            Self::Files => "which only --live can tell",
            Self::InPlace => "unless an extension updates it in place",
            Self::Conversion => "unless its templates convert to the same content",
            Self::StoredDefault => "unless the stored Cluster keeps a variable's old default",
            Self::Gate => "if Cluster API runs without the RuntimeSDK feature gate, which the annotation needs",
        })
    }
}

fn owners(state: &Current) -> impl Iterator<Item = (&Group, Owner, &Value)> {
    let mains = state
        .objects
        .iter()
        .filter(|(slot, _)| slot.part == Part::Main);
    mains.filter_map(|(slot, main)| Some((&slot.group, Owner::of(&slot.group, main)?, &**main)))
}

/// A hosted control plane has none.
fn has_machines(group: &Group, state: &Current) -> bool {
    *group != Group::ControlPlane || state.objects.contains_key(&group.slot(Part::Machine))
}
