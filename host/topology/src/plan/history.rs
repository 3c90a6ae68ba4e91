//! What a forecast has written so far, and why it wrote some groups more than once.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Action, Change, Plan,
    compare::{content, merge},
};
use crate::{
    Code, Current, Diagnostic, Group, Part, Rollout, Slot, State,
    diagnostic::some_of,
    json,
    machines::{Moment, Write},
};

/// A template that rotates this often without a new Kubernetes version must depend on its own name.
const ENDLESS_ROTATIONS: usize = 4;
const HOST_ADVICE: &str = "`host controller` chooses names before it patches, and writes once; see it with --controller host";
const HANG_ADVICE: &str = "if it does, delete the Machine that never gets a Node. The name webhook of `host serve` \
    prevents it (plan files with --name-webhook), and so does `host controller`";

#[derive(Default)]
pub(super) struct History {
    /// The writes to each group that existed when it was written, oldest first.
    pub(super) writes: BTreeMap<Group, Vec<Write>>,
    /// For each group that is written again only because a name changed, the patches that read that name.
    patches_behind_follow_ups: BTreeMap<Group, BTreeSet<String>>,
    /// How often each template has rotated since its group last got a new Kubernetes version.
    rotations: BTreeMap<Slot, usize>,
    endless_rotations: BTreeMap<Group, EndlessRotation>,
    /// How many reconciliations have been recorded.
    pub(super) reconciliations: usize,
    /// Whether the control plane goes through more than one new Kubernetes version.
    pub(super) is_chained_upgrade: bool,
}

/// A template that would rotate for ever, and the patches that make it do so.
struct EndlessRotation {
    slot: Slot,
    patches: Vec<String>,
}

impl History {
    pub(super) fn rotates_endlessly(&self, group: &Group) -> bool {
        self.endless_rotations.contains_key(group)
    }

    /// Records that a paused Cluster is resumed. Its groups may have outdated machines although nothing is written,
    /// so each group without a write gets one that changes nothing, which has its machines checked.
    pub(super) fn record_resumption(&mut self, start: &Current) {
        for (group, main) in start.main_objects() {
            if self.writes.contains_key(group) {
                continue;
            }
            let write = Write {
                moment: Moment {
                    reconciliation: 1,
                    turn: 0,
                },
                is_follow_up: false,
                main: content(main),
                edited: Vec::new(),
            };
            self.writes.insert(group.clone(), vec![write]);
        }
    }

    /// Records one reconciliation. `state` and `simulated` are as they were before it.
    pub(super) fn record(&mut self, plan: &Plan, state: &Current, simulated: &State) {
        self.reconciliations += 1;
        self.rotations
            .retain(|slot, _| !plan.progress.turns.contains_key(&slot.group));
        if plan.progress.steps.control_plane.len() > 1 {
            self.is_chained_upgrade = true;
        }
        for actions in plan.actions.chunk_by(|a, b| a.slot.group == b.slot.group) {
            let main_slot = actions[0].slot.group.main();
            if let Some(main) = state.objects.get(&main_slot) {
                let is_simulated = simulated.contains_key(&main_slot);
                self.record_group(plan, actions, main, is_simulated);
            }
        }
    }

    /// `actions` are all that `plan` has for one group, and `main` is that group's main object before them.
    fn record_group(&mut self, plan: &Plan, actions: &[Action], main: &Value, is_simulated: bool) {
        let group = &actions[0].slot.group;
        let upgrade_turn = plan.progress.turns.get(group).copied();
        let writes = self.writes.entry(group.clone()).or_default();
        let previous = writes.last();
        let was_just_written =
            previous.is_some_and(|write| write.moment.reconciliation + 1 == self.reconciliations);
        let is_follow_up = was_just_written && upgrade_turn.is_none();

        let mut edited = Vec::new();
        for action in actions {
            if let Some(difference) = &action.difference
                && difference.changes_spec()
            {
                edited.push(action.slot.part);
            }
        }
        let main = main_after(actions, main, previous, is_simulated);
        writes.push(Write {
            moment: Moment {
                reconciliation: self.reconciliations,
                turn: upgrade_turn.unwrap_or(0),
            },
            is_follow_up,
            main,
            edited,
        });

        for action in actions {
            if is_follow_up {
                let patches = self.patches_behind_follow_ups.entry(group.clone());
                patches.or_default().extend(patches_behind(action, plan));
            }
            if action.change == Change::Rotate {
                self.count_rotation(action, plan);
            }
        }
    }

    fn count_rotation(&mut self, action: &Action, plan: &Plan) {
        let slot = &action.slot;
        let count = self.rotations.entry(slot.clone()).or_default();
        *count += 1;
        if *count == ENDLESS_ROTATIONS {
            let rotation = EndlessRotation {
                slot: slot.clone(),
                patches: patches_behind(action, plan),
            };
            self.endless_rotations.insert(slot.group.clone(), rotation);
        }
    }

    /// Warns of each group that stock Cluster API writes more often than the change needs.
    pub(super) fn warnings(&self, rollouts: &[Rollout]) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for rotation in self.endless_rotations.values() {
            warnings.push(rotation.warning());
        }
        for rollout in rollouts {
            if rollout.times <= rollout.rounds || self.rotates_endlessly(&rollout.group) {
                continue;
            }
            if let Some(patches) = self.patches_behind_follow_ups.get(&rollout.group)
                && !patches.is_empty()
            {
                warnings.push(repeated_write_warning(rollout, patches));
            }
        }
        warnings
    }
}

impl EndlessRotation {
    fn warning(&self) -> Diagnostic {
        let slot = &self.slot;
        let patches = some_of(&self.patches);
        let message = format!(
            "stock Cluster API will rotate the {slot} template for ever: patch {patches} makes it depend on its own name"
        );
        Code::EndlessRotation
            .warning(message)
            .help(HOST_ADVICE.to_owned())
    }
}

fn repeated_write_warning(rollout: &Rollout, patches: &BTreeSet<String>) -> Diagnostic {
    let group = &rollout.group;
    let times = match rollout.times {
        2 => "twice".to_owned(),
        times => format!("{times} times"),
    };
    let patches = some_of(&Vec::from_iter(patches));
    let what = format!("stock Cluster API will write the {group} {times}");
    let cause = format!("patch {patches} sees a template's old name first");
    if *group == Group::ControlPlane {
        Code::ControlPlaneCanHang
            .warning(format!("{what}, and its rollout can hang: {cause}"))
            .help(HANG_ADVICE.to_owned())
    } else {
        let mut warning = Code::DoubleWrite
            .warning(format!("{what}, each time with a new MachineSet: {cause}"))
            .help(HOST_ADVICE.to_owned());
        warning.part = Some(group.clone());
        warning
    }
}

/// The patches that set the fields of the spec which an update or rotation changes.
fn patches_behind(action: &Action, plan: &Plan) -> Vec<String> {
    let Some(before) = &action.current else {
        return Vec::new();
    };
    let Some(after) = &action.desired else {
        return Vec::new();
    };
    let fields = json::differences(&before["spec"], &after["spec"], "/spec");
    plan.desired.patches_behind(&action.slot, &fields)
}

/// The labels, annotations and spec of a group's main object after `actions`.
fn main_after(
    actions: &[Action],
    main: &Value,
    previous: Option<&Write>,
    is_simulated: bool,
) -> Value {
    let update = actions.iter().find(|action| action.slot.part == Part::Main);
    let Some(difference) = update.and_then(|update| update.difference.as_ref()) else {
        return match previous {
            Some(previous) => previous.main.clone(),
            None => content(main),
        };
    };
    // Only the first write is compared with the real object, so only it shows the fields that others have set. A
    // later one is merged into it to keep them.
    if is_simulated && let Some(previous) = previous {
        return merge(&previous.main, &difference.before, &difference.after);
    }
    difference.after.clone()
}
