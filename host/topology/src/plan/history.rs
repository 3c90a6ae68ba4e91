//! What a forecast has seen so far: who rolled, how often, and why more than once.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Change, Plan, Rollout, rollout};
use crate::{Current, Diagnostic, Group, Slot, diagnostic::some_of, json};

/// A template that rotates this often without a new version feeds on its own name.
const ENDLESS_ROTATIONS: usize = 4;

#[derive(Default)]
pub(super) struct History {
    pub(super) rollouts: Vec<Rollout>,
    /// For each group that is written again only because a name changed, the patches that read that name.
    echoes: BTreeMap<Group, Vec<String>>,
    /// Since the last change of a version.
    rotations: BTreeMap<Slot, usize>,
    pub(super) endless: BTreeMap<Slot, Vec<String>>,
    waves: usize,
    pub(super) is_chained: bool,
}

impl History {
    pub(super) fn record(
        &mut self,
        plan: &Plan,
        start: &Current,
        state: &Current,
        applied: &BTreeMap<Slot, Arc<Value>>,
    ) {
        if !plan.progress.upgrading.is_empty() {
            self.rotations.retain(|slot, _| !plan.progress.upgrading.contains(&slot.group));
        }
        self.is_chained |= plan.progress.is_chained;
        let mut causes: BTreeMap<&Group, Vec<(&str, bool)>> = BTreeMap::new();
        for action in &plan.actions {
            let (slot, group) = (&action.slot, &action.slot.group);
            causes.entry(group).or_default().extend(rollout::causes(action, state));

            let was_written = applied.keys().any(|written| written.group == *group);
            let (true, Some(before), Some(after)) =
                (was_written || action.change == Change::Rotate, &action.current, &action.desired)
            else {
                continue;
            };
            let patches =
                || plan.desired.patches_behind(slot, &json::differences(&before["spec"], &after["spec"], "/spec"));
            if was_written && !plan.progress.upgrading.contains(group) {
                self.echoes.entry(group.clone()).or_default().extend(patches());
            }
            if action.change == Change::Rotate {
                let count = self.rotations.entry(slot.clone()).or_default();
                *count += 1;
                if *count == ENDLESS_ROTATIONS {
                    self.endless.insert(slot.clone(), patches());
                }
            }
        }

        causes.retain(|group, causes| !causes.is_empty() && start.objects.contains_key(&group.main()));
        let is_new = |group: &Group| !self.rollouts.iter().any(|rollout| rollout.group == *group);
        self.waves += usize::from(causes.keys().any(|group| is_new(group)));
        for (group, causes) in causes {
            let known = self.rollouts.iter().position(|rollout| rollout.group == *group).unwrap_or_else(|| {
                let machines = rollout::machines(group, start);
                self.rollouts.push(Rollout {
                    group: group.clone(),
                    is_certain: false,
                    machines,
                    reasons: Vec::new(),
                    times: 0,
                    wave: self.waves,
                });
                self.rollouts.len() - 1
            });
            let rollout = &mut self.rollouts[known];
            rollout.times += 1;
            for (reason, is_certain) in causes {
                rollout.is_certain |= is_certain;
                if !rollout.reasons.contains(&reason) {
                    rollout.reasons.push(reason);
                }
            }
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let advice = || {
            "`host controller` chooses names before it patches, and writes once; see it with --controller host"
                .to_owned()
        };
        let endless = self.endless.iter().map(move |(slot, patches)| {
            let message = format!(
                "stock Cluster API will rotate the {slot} template for ever: patch {} makes it depend on its own name",
                some_of(patches)
            );
            Diagnostic::warning(message).help(advice())
        });
        let echoes = self.echoes.iter().filter(|(group, _)| !self.endless.keys().any(|slot| slot.group == **group));
        let echoes = echoes.filter_map(move |(group, patches)| {
            let mut patches = patches.clone();
            patches.sort();
            patches.dedup();
            let times = self.rollouts.iter().find(|rollout| rollout.group == *group && rollout.times > 1)?.times;
            let times = if times == 2 { "twice".to_owned() } else { format!("{times} times") };
            let effect = if matches!(group, Group::Worker(..)) { ", each time with a new MachineSet" } else { "" };
            let message = format!(
                "stock Cluster API will write the {group} {times}{effect}: patch {} sees a template's old name first",
                some_of(&patches)
            );
            (!patches.is_empty()).then(|| Diagnostic::warning(message).help(advice()))
        });
        endless.chain(echoes)
    }
}
