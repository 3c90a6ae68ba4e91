//! What a forecast has written so far, and why it wrote some groups more than once.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Action, Change, Plan,
    compare::{content, merge},
};
use crate::{
    Code, Current, Diagnostic, Group, Part, Rollout, Slot, State, diagnostic::some_of, json,
    machines::Write,
};

/// A template that rotates this often without a new version feeds on its own name.
const ENDLESS_ROTATIONS: usize = 4;
const HOST_ADVICE: &str = "`host controller` chooses names before it patches, and writes once; see it with --controller host";
const HANG_ADVICE: &str = "if it does, delete the Machine that never gets a Node. The name webhook of `host serve` \
    prevents it (plan files with --name-webhook), and so does `host controller`";

#[derive(Default)]
pub(super) struct History {
    pub(super) writes: BTreeMap<Group, Vec<Write>>,
    /// For each group that is written again only because a name changed, the patches that read that name.
    echoes: BTreeMap<Group, BTreeSet<String>>,
    /// Since the last change of a version.
    rotations: BTreeMap<Slot, usize>,
    endless: BTreeMap<Group, (Slot, Vec<String>)>,
    pub(super) passes: usize,
    pub(super) is_chained: bool,
}

impl History {
    pub(super) fn is_endless(&self, group: &Group) -> bool {
        self.endless.contains_key(group)
    }

    /// Has every group's machines held against their spec, whether or not that is written.
    pub(super) fn resume(&mut self, start: &Current) {
        for (slot, main) in start
            .objects
            .iter()
            .filter(|(slot, _)| slot.part == Part::Main)
        {
            let write = || Write {
                moment: (1, 0),
                is_echo: false,
                owner: content(main),
                edited: Vec::new(),
            };
            self.writes
                .entry(slot.group.clone())
                .or_insert_with(|| vec![write()]);
        }
    }

    pub(super) fn record(&mut self, plan: &Plan, state: &Current, pretended: &State) {
        self.passes += 1;
        self.rotations
            .retain(|slot, _| !plan.progress.turns.contains_key(&slot.group));
        self.is_chained |= plan.progress.steps.control_plane.len() > 1;
        for actions in plan.actions.chunk_by(|a, b| a.slot.group == b.slot.group) {
            let group = &actions[0].slot.group;
            let Some(main) = state.objects.get(&group.main()) else {
                continue;
            };
            let (writes, turn) = (
                self.writes.entry(group.clone()).or_default(),
                plan.progress.turns.get(group),
            );
            let is_echo = turn.is_none()
                && writes
                    .last()
                    .is_some_and(|last| last.moment.0 + 1 == self.passes);
            let update = actions.iter().find(|action| action.slot.part == Part::Main);
            let owner = owner_after(
                main,
                pretended.contains_key(&group.main()),
                writes.last(),
                update,
            );
            let edited = actions
                .iter()
                .filter(|action| action.difference.as_ref().is_some_and(|d| d.changes_spec()));
            let edited = edited.map(|action| action.slot.part).collect();
            writes.push(Write {
                moment: (self.passes, turn.copied().unwrap_or(0)),
                is_echo,
                owner,
                edited,
            });
            actions
                .iter()
                .for_each(|action| self.blame(action, is_echo, plan));
        }
    }

    fn blame(&mut self, action: &Action, is_echo: bool, plan: &Plan) {
        let (slot, Some(before), Some(after)) = (&action.slot, &action.current, &action.desired)
        else {
            return;
        };
        let patches = || {
            plan.desired.patches_behind(
                slot,
                &json::differences(&before["spec"], &after["spec"], "/spec"),
            )
        };
        if is_echo {
            self.echoes
                .entry(slot.group.clone())
                .or_default()
                .extend(patches());
        }
        if action.change == Change::Rotate {
            let count = self.rotations.entry(slot.clone()).or_default();
            *count += 1;
            if *count == ENDLESS_ROTATIONS {
                self.endless
                    .insert(slot.group.clone(), (slot.clone(), patches()));
            }
        }
    }

    pub(super) fn warnings(&self, rollouts: &[Rollout]) -> Vec<Diagnostic> {
        let endless = self.endless.values().map(|(slot, patches)| {
            let message = format!(
                "stock Cluster API will rotate the {slot} template for ever: patch {} makes it depend on its own name",
                some_of(patches)
            );
            Code::EndlessRotation.warning(message).help(HOST_ADVICE.to_owned())
        });
        let echoes = rollouts
            .iter()
            .filter(|rollout| rollout.times > rollout.rounds)
            .filter_map(|rollout| {
                let group = &rollout.group;
                let patches = self
                    .echoes
                    .get(group)
                    .filter(|patches| !patches.is_empty() && !self.is_endless(group))?;
                let times = if rollout.times == 2 {
                    "twice".to_owned()
                } else {
                    format!("{} times", rollout.times)
                };
                let cause = format!(
                    "patch {} sees a template's old name first",
                    some_of(&Vec::from_iter(patches))
                );
                let (code, effect, advice) = match group {
                    Group::ControlPlane => (
                        Code::ControlPlaneCanHang,
                        ", and its rollout can hang",
                        HANG_ADVICE,
                    ),
                    _ => (
                        Code::DoubleWrite,
                        ", each time with a new MachineSet",
                        HOST_ADVICE,
                    ),
                };
                let message =
                    format!("stock Cluster API will write the {group} {times}{effect}: {cause}");
                Some(code.warning(message).help(advice.to_owned()))
            });
        endless.chain(echoes).collect()
    }
}

/// Only the first write is compared with the real object, and so shows what others have set.
fn owner_after(
    main: &Value,
    is_pretended: bool,
    last: Option<&Write>,
    update: Option<&Action>,
) -> Value {
    match (last, update.and_then(|update| update.difference.as_ref())) {
        (Some(last), Some(difference)) if is_pretended => {
            merge(&last.owner, &difference.before, &difference.after)
        }
        (_, Some(difference)) => difference.after.clone(),
        (last, None) => last.map_or_else(|| content(main), |last| last.owner.clone()),
    }
}
