//! The part of a plan that a staged rollout can hold back, and the plan without it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_kinds::kubeadm;
use jiff::Timestamp;
use serde_json::Value;

use super::{Action, Circumstances, GroupChange, Plan, history::History};
use crate::{
    Current, Diagnostics, Group, Key, Objects, Part, ReadError, Rollout, State, Trigger, Turnover,
    is_paused, json, keys, machines::TurnoverInput, view::MachineOwner,
};

const SIZE_FIELDS: [&[&str]; 3] = [
    &["spec", "replicas"],
    &["metadata", "annotations", keys::AUTOSCALER_MIN],
    &["metadata", "annotations", keys::AUTOSCALER_MAX],
];

impl Plan {
    /// The groups whose writes can be held back. `digests` says what is wanted of each group.
    pub fn changes(
        &self,
        current: &Current,
        digests: &BTreeMap<Group, String>,
        objects: &dyn Objects,
        cluster: &Key,
        now: Timestamp,
    ) -> Result<BTreeMap<Group, GroupChange>, ReadError> {
        let change_of = |group: &Group| GroupChange {
            digest: digests.get(group).cloned().unwrap_or_default(),
            ..GroupChange::default()
        };
        let mut changes = BTreeMap::new();
        for group in self.groups_that_machines_depend_on(current, now) {
            changes.insert(group.clone(), change_of(&group));
        }
        if let Some(action) = self.actions.iter().find(|it| sorts_arguments(it)) {
            let control_plane = MachineOwner(&current.objects[&action.slot]);
            let mut change = change_of(&Group::ControlPlane);
            change.machines = Some(control_plane.spec_replicas().unwrap_or(1));
            change.reasons = vec!["kubeadm config".to_owned()];
            changes.insert(Group::ControlPlane, change);
        }
        for rollout in self.rollouts(current, objects, cluster, now)? {
            if !matches!(rollout.trigger, Trigger::Setting | Trigger::Change) {
                continue;
            }
            let mut change = change_of(&rollout.group);
            change.machines = Some(rollout.machines.most);
            change.reasons = rollout.reasons.iter().map(|it| it.to_string()).collect();
            changes.insert(rollout.group, change);
        }
        Ok(changes)
    }

    /// The rollouts that its writes start on the real machines, found by the same code as a
    /// [`Forecast`](super::Forecast).
    fn rollouts(
        &self,
        current: &Current,
        objects: &dyn Objects,
        cluster: &Key,
        now: Timestamp,
    ) -> Result<Vec<Rollout>, ReadError> {
        let circumstances = Circumstances {
            now,
            ..Circumstances::default()
        };
        let mut history = self.history(current);
        let current = &self.without_others_pauses(current, &mut history);
        let input = TurnoverInput {
            start: current,
            end: current,
            writes: &history.writes,
            objects,
            cluster,
            circumstances: &circumstances,
        };
        let mut unreadable = Diagnostics::default();
        let turnover = Turnover::compute(&input, &mut unreadable);
        // A forecast can warn that it has assumed the machines. A decision to write cannot rest on that.
        match unreadable.into_iter().next() {
            Some(_) => Err(ReadError(format!("cannot read the machines of {cluster}"))),
            None => Ok(turnover.rollouts),
        }
    }

    /// Whoever paused a group by hand resumes it with no write of ours, which no controller could hold back. So the
    /// write that outdates its machines counts as replacing them.
    fn without_others_pauses(&self, current: &Current, history: &mut History) -> Current {
        let mut resumed = current.clone();
        for (group, writes) in &mut history.writes {
            let desired = self.desired.objects.get(&group.main());
            let is_own_pause = desired.is_some_and(|desired| is_paused(desired));
            for write in writes {
                if is_paused(&write.main) && !is_own_pause {
                    unpause(&mut write.main);
                    if let Some(main) = resumed.objects.get_mut(&group.main()) {
                        unpause(Arc::make_mut(main));
                    }
                }
            }
        }
        resumed
    }

    /// Drops the writes to the groups in `held`.
    ///
    /// A group that also changes its size gets that alone. `applied` gives the body that was last applied to it.
    pub fn hold_back<E>(
        &mut self,
        held: &BTreeSet<Group>,
        applied: impl Fn(&Value) -> Result<Value, E>,
    ) -> Result<(), E> {
        for action in std::mem::take(&mut self.actions) {
            if !held.contains(&action.slot.group) || action.slot.part == Part::HealthCheck {
                self.actions.push(action);
            } else if resizes(&action)
                && !sorts_arguments(&action)
                && let Some(existing) = &action.current
                && let Some(desired) = &action.desired
            {
                let body = with_size_of(desired, applied(existing)?);
                self.actions.push(Action {
                    desired: Some(Arc::new(body)),
                    ..action
                });
            }
        }
        Ok(())
    }

    /// These wait with a change that replaces machines, even if they replace none themselves.
    fn groups_that_machines_depend_on(&self, current: &Current, now: Timestamp) -> Vec<Group> {
        let mut groups = Vec::new();
        for (group, writes) in self.history(current).writes {
            let main = &current.objects[&group.main()];
            let must_wait = if group == Group::Infrastructure {
                // Old machines may depend on what the change takes away from the infrastructure cluster.
                let changes_spec = writes.iter().any(|write| !write.edited.is_empty());
                changes_spec && self.progress.step.is_none()
            } else {
                // A group without machines replaces none, but scaling must not give it the waiting change.
                let mut writes = writes.iter();
                writes.any(|write| write.changes_machines(&group, main, current.release, now))
                    && !self.progress.turns.contains_key(&group)
            };
            if must_wait {
                groups.push(group);
            }
        }
        groups
    }

    fn history(&self, current: &Current) -> History {
        let mut history = History::default();
        history.record(self, current, &State::new());
        history
    }
}

fn unpause(main: &mut Value) {
    json::remove(main, &["spec", "paused"]);
    json::remove(main, &["metadata", "annotations", keys::PAUSED]);
}

/// Whether it writes a control plane that goes back to v1beta1, and so outdates the machines unseen.
fn sorts_arguments(action: &Action) -> bool {
    let current = action.current.as_deref();
    action.slot == Group::ControlPlane.main()
        && current.is_some_and(kubeadm::is_sorted_by_any_apply)
}

fn resizes(action: &Action) -> bool {
    let Some(difference) = &action.difference else {
        return false;
    };
    if action.slot.part != Part::Main || action.slot.group == Group::Infrastructure {
        return false;
    }
    SIZE_FIELDS
        .iter()
        .any(|path| json::get(&difference.before, path) != json::get(&difference.after, path))
}

fn with_size_of(desired: &Value, mut body: Value) -> Value {
    for path in SIZE_FIELDS {
        if let Some(value) = json::get(desired, path) {
            json::set(&mut body, path, value.clone());
        } else {
            json::remove(&mut body, path);
        }
    }
    body
}
