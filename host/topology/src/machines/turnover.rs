//! The machines that a forecast replaces, adds and removes.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count, Moment, Trigger, Write,
    batch::BatchReader,
    reason,
    replay::{Replay, StartedRollout},
    replicas,
    rules::{self, OwnerKind},
};
use crate::{Circumstances, Code, Current, Diagnostics, Group, Key, Objects, Part};

/// The machines of one Cluster that come and go.
#[derive(Clone, Debug, Default)]
pub struct Turnover {
    /// How many machines the Cluster has now, at most.
    pub total: u64,
    /// In the order in which they start.
    pub rollouts: Vec<Rollout>,
    pub outdated: Vec<Outdated>,
    pub additions: Vec<Resize>,
    pub removals: Vec<Resize>,
    /// For each group that is there before and after, the machines that are neither added nor removed.
    staying: BTreeMap<Group, Count>,
}

/// The replacement of machines of one control plane, deployment or pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    pub group: Group,
    /// How many machines are replaced in each round.
    pub machines: Count,
    pub trigger: Trigger,
    pub doubt: Option<Doubt>,
    pub reasons: Vec<&'static str>,
    /// How often the machines are replaced: once for each step of a chained upgrade.
    pub rounds: usize,
    /// How many separate writes each start a rollout.
    pub times: usize,
    /// At most so many extra machines are made from a write that the next one overtakes, and then deleted again.
    pub spare: u64,
    /// Groups of the same wave start together, after those of the wave before.
    pub wave: usize,
    /// The time in `rollout.after`, if the rollout waits for it.
    pub not_before: Option<Timestamp>,
}

/// Why it is not certain that machines are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// The provider decides whether to replace them.
    Provider,
    /// It depends on the real machines, which the files do not show.
    Files,
    /// An extension may update them in place.
    InPlace,
    /// Their provider upgrades them in place, and replaces them only if it cannot.
    #[serde(rename = "in-place")]
    UpgradedInPlace,
    /// A template moves to another API version, and may convert to the same content.
    Conversion,
    /// The stored Cluster may keep the old default of a variable.
    StoredDefault,
    /// A before-upgrade annotation blocks the upgrade only if the RuntimeSDK feature gate is on.
    Gate,
    /// The control plane's webhook is expected to refuse an update, after which nothing more is written.
    Refusal,
}

/// Machines that no longer match their group's spec, but are not replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outdated {
    pub group: Group,
    pub machines: Count,
    pub reasons: Vec<&'static str>,
    /// The end of the sentence "they stay until …".
    pub until: &'static str,
}

/// Machines that are added to a group, or removed from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resize {
    pub group: Group,
    pub machines: Count,
    /// The deployment, pool or control plane itself is created or deleted.
    pub is_whole: bool,
}

/// A rollout that the writes do not show, but that cannot be ruled out.
pub(crate) struct PossibleRollout {
    pub(crate) reason: &'static str,
    pub(crate) trigger: Trigger,
}

/// What a [`Turnover`] is computed from.
pub(crate) struct TurnoverInput<'a> {
    /// The topology before the writes.
    pub(crate) start: &'a Current,
    /// The topology after the writes. It tells which groups are created and deleted.
    pub(crate) end: &'a Current,
    pub(crate) writes: &'a BTreeMap<Group, Vec<Write>>,
    /// Where Machines and MachineSets are read from.
    pub(crate) objects: &'a dyn Objects,
    pub(crate) cluster: &'a Key,
    pub(crate) circumstances: &'a Circumstances<'a>,
}

impl Turnover {
    /// Warns if machines cannot be read, and then assumes that they are up to date.
    pub(crate) fn compute(input: &TurnoverInput<'_>, warnings: &mut Diagnostics) -> Self {
        let mut builder = Builder {
            input,
            warnings,
            reader: BatchReader::new(input.objects, input.cluster),
            turnover: Self::default(),
            started: Vec::new(),
            unblocked: Vec::new(),
        };
        for (group, main) in input.end.main_objects() {
            let is_new = !input.start.objects.contains_key(&group.main());
            if is_new && OwnerKind::of(group, main, input.start.release).is_some() {
                builder.add_new_group(group, main);
            }
        }
        for (group, main) in input.start.main_objects() {
            if let Some(owner) = OwnerKind::of(group, main, input.start.release) {
                builder.add_existing_group(group, owner, main);
            }
        }
        builder.finish()
    }

    /// Records that all machines of each of these groups may be replaced.
    pub(crate) fn add_possible_rollouts(
        &mut self,
        groups: BTreeMap<Group, PossibleRollout>,
        doubt: Doubt,
    ) {
        for (group, possible) in groups {
            self.add_possible_rollout(group, possible, doubt);
        }
    }

    fn add_possible_rollout(&mut self, group: Group, possible: PossibleRollout, doubt: Doubt) {
        let staying = self.staying.get(&group).copied().unwrap_or_default();
        if staying.most == 0 {
            return;
        }
        let known = self
            .rollouts
            .iter_mut()
            .find(|rollout| rollout.group == group && rollout.not_before.is_none());
        let Some(known) = known else {
            self.rollouts.push(Rollout {
                doubt: Some(doubt),
                trigger: possible.trigger,
                ..Rollout::once(group, staying.or_zero(), vec![possible.reason])
            });
            return;
        };
        // The group rolls anyway, but this may widen the rollout to all of its machines.
        if known.machines.most < staying.most {
            known.machines.most = staying.most;
            known.reasons.push(possible.reason);
            known.trigger = known.trigger.min(possible.trigger);
        }
    }

    /// Marks as doubtful each certain rollout for which `applies` is true.
    pub fn doubt(&mut self, doubt: Doubt, applies: impl Fn(&Rollout) -> bool) {
        for rollout in &mut self.rollouts {
            if rollout.is_certain() && applies(rollout) {
                rollout.machines = rollout.machines.or_zero();
                rollout.doubt = Some(doubt);
            }
        }
    }
}

/// Builds a [`Turnover`], one group at a time.
struct Builder<'a> {
    input: &'a TurnoverInput<'a>,
    warnings: &'a mut Diagnostics,
    reader: BatchReader<'a>,
    turnover: Turnover,
    /// The rollouts so far. They get their waves when all are known.
    started: Vec<StartedRollout>,
    /// The groups that stop keeping outdated machines, but whose Machines do not show whether they have any.
    unblocked: Vec<(Group, OwnerKind)>,
}

impl Builder<'_> {
    fn add_new_group(&mut self, group: &Group, main: &Value) {
        if !is_hosted(group, self.input.end) {
            let machines = replicas::of_new(main);
            self.turnover.additions.push(Resize::whole(group, machines));
        }
    }

    fn add_existing_group(&mut self, group: &Group, owner: OwnerKind, main: &Value) {
        let input = self.input;
        let writes: &[Write] = match input.writes.get(group) {
            Some(writes) => writes,
            None => &[],
        };
        let main_after = writes.last().map_or(main, |write| &write.main);

        let is_hosted = is_hosted(group, input.start);
        let mut size_before = Count::default();
        let mut size_after = Count::default();
        if !is_hosted {
            size_before = replicas::of_existing(main);
            size_after = replicas::after_write(main, main_after);
        }
        self.turnover.total += size_before.most;
        if !input.end.objects.contains_key(&group.main()) {
            self.turnover
                .removals
                .push(Resize::whole(group, size_before));
            return;
        }
        let staying = self.add_scaling(group, size_before, size_after);
        if writes.is_empty() {
            return;
        }

        let mut batches = self.read_batches(group, owner, main);
        if batches.is_empty() {
            batches = Batch::assumed(owner, size_before, &main["spec"], input.circumstances.now);
            // When the whole state is assumed, `plan::blockers` allows for this instead.
            let is_unblocked = rules::keeps_outdated(main) && !rules::keeps_outdated(main_after);
            if is_unblocked && !input.start.is_assumed {
                self.unblocked.push((group.clone(), owner));
            }
        }
        let replay = Replay {
            group,
            owner,
            staying,
            is_hosted,
            circumstances: input.circumstances,
        };
        let result = replay.run(main, batches, writes);
        self.started.extend(result.rollouts);
        if let Some(outdated) = result.outdated {
            self.turnover.outdated.push(outdated);
        }
    }

    /// Records a group's change of size, and returns the machines that it neither adds nor removes.
    fn add_scaling(&mut self, group: &Group, before: Count, after: Count) -> Count {
        if before != after {
            let added = Resize::scaling(group, after.minus(before));
            let removed = Resize::scaling(group, before.minus(after));
            self.turnover.additions.push(added);
            self.turnover.removals.push(removed);
        }
        let staying = before.with(after, u64::min);
        self.turnover.staying.insert(group.clone(), staying);
        staying
    }

    fn read_batches(&mut self, group: &Group, owner: OwnerKind, main: &Value) -> Vec<Batch> {
        match self.reader.batches(group, owner, main) {
            Ok(batches) => batches,
            Err(error) => {
                let message =
                    format!("machines are taken to be up to date, as they cannot be read: {error}");
                self.warnings.push(Code::Unreadable.warning(message));
                Vec::new()
            }
        }
    }

    fn finish(self) -> Turnover {
        let mut turnover = self.turnover;
        turnover.rollouts = in_waves(self.started);
        for (group, owner) in self.unblocked {
            let doubt = match owner {
                OwnerKind::Kubeadm(_) | OwnerKind::Deployment => Doubt::Files,
                OwnerKind::OtherControlPlane(_) | OwnerKind::Pool => Doubt::Provider,
            };
            let possible = PossibleRollout {
                reason: reason::LIFTED,
                trigger: Trigger::Change,
            };
            turnover.add_possible_rollout(group, possible, doubt);
        }
        turnover.additions.retain(|resize| resize.machines.most > 0);
        turnover.removals.retain(|resize| resize.machines.most > 0);
        turnover
    }
}

/// Puts rollouts in the order in which they start. Those that start at the same moment make one wave.
fn in_waves(started: Vec<StartedRollout>) -> Vec<Rollout> {
    let mut moments: Vec<Moment> = started.iter().map(|it| it.moment).collect();
    moments.sort();
    moments.dedup();

    let mut rollouts = Vec::new();
    for StartedRollout { rollout, moment } in started {
        let earlier_waves = moments.partition_point(|other| *other < moment);
        rollouts.push(Rollout {
            wave: earlier_waves + 1,
            ..rollout
        });
    }
    rollouts.sort_by_key(|rollout| (rollout.not_before, rollout.wave));
    rollouts
}

/// Whether the group is a control plane without a machine template, and so without machines.
fn is_hosted(group: &Group, state: &Current) -> bool {
    *group == Group::ControlPlane && !state.objects.contains_key(&group.slot(Part::Machine))
}

impl Resize {
    fn whole(group: &Group, machines: Count) -> Self {
        Self {
            group: group.clone(),
            machines,
            is_whole: true,
        }
    }

    fn scaling(group: &Group, machines: Count) -> Self {
        Self {
            group: group.clone(),
            machines,
            is_whole: false,
        }
    }
}

impl Rollout {
    /// A rollout of one round, which one write starts at once.
    pub(super) fn once(group: Group, machines: Count, reasons: Vec<&'static str>) -> Self {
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

    /// Whether at least one machine is replaced.
    pub fn is_certain(&self) -> bool {
        self.machines.least > 0
    }

    pub(crate) fn is_upgrade(&self) -> bool {
        self.reasons.contains(&reason::VERSION)
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Provider => "as its provider decides",
            Self::Files => "which only --live can tell",
            Self::InPlace => "unless an extension updates it in place",
            Self::UpgradedInPlace => "but only if its provider cannot upgrade it in place",
            Self::Conversion => "unless its templates convert to the same content",
            Self::StoredDefault => "unless the stored Cluster keeps a variable's old default",
            Self::Refusal => "unless the control plane's refusal stops the Cluster first",
            Self::Gate => "if Cluster API runs without the RuntimeSDK feature gate, which the annotation needs",
        })
    }
}
