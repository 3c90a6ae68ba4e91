//! The rollouts that one plan starts, and the plan without them, for a Cluster that must wait its turn.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::{Action, Circumstances, Plan, history::History};
use crate::{
    Current, Diagnostics, Group, Key, Objects, Part, ReadError, Rollout, State, Turnover,
    is_paused, json, keys, machines::TurnoverInput,
};

const SIZE_FIELDS: [&[&str]; 3] = [
    &["spec", "replicas"],
    &["metadata", "annotations", keys::AUTOSCALER_MIN],
    &["metadata", "annotations", keys::AUTOSCALER_MAX],
];

impl Plan {
    /// The rollouts that its writes start on the real machines, found by the same code as a
    /// [`Forecast`](super::Forecast).
    pub fn rollouts(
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

    /// Drops the writes that belong to a change which replaces the machines of the groups in `replaced`.
    ///
    /// A group that also changes its size gets that alone. `applied` gives the body that was last applied to it.
    pub fn hold_back<E>(
        &mut self,
        current: &Current,
        replaced: &BTreeSet<Group>,
        now: Timestamp,
        applied: impl Fn(&Value) -> Result<Value, E>,
    ) -> Result<(), E> {
        let held = self.groups_to_hold(current, replaced, now);
        for action in std::mem::take(&mut self.actions) {
            if !held.contains(&action.slot.group) || action.slot.part == Part::HealthCheck {
                self.actions.push(action);
            } else if resizes(&action)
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

    fn groups_to_hold(
        &self,
        current: &Current,
        replaced: &BTreeSet<Group>,
        now: Timestamp,
    ) -> BTreeSet<Group> {
        let mut held = replaced.clone();
        // A group without machines replaces none, but scaling must not give it the waiting change.
        for (group, writes) in self.history(current).writes {
            let main = &current.objects[&group.main()];
            let changes_machines = writes
                .iter()
                .any(|it| it.changes_machines(&group, main, current.release, now));
            if changes_machines && !self.progress.turns.contains_key(&group) {
                held.insert(group);
            }
        }
        // Old machines may depend on what the change takes away from the infrastructure cluster.
        let has_infrastructure = current.objects.contains_key(&Group::Infrastructure.main());
        if has_infrastructure && self.progress.step.is_none() {
            held.insert(Group::Infrastructure);
        }
        held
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
