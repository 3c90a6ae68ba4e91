//! A plan without its rollouts, for a Cluster that must wait its turn.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::{Action, Plan};
use crate::{Current, Group, Part, json, keys, machines};

const SIZE_FIELDS: [&[&str]; 3] = [
    &["spec", "replicas"],
    &["metadata", "annotations", keys::AUTOSCALER_MIN],
    &["metadata", "annotations", keys::AUTOSCALER_MAX],
];

impl Plan {
    /// Of the groups whose machines it outdates, whether any has or gets machines.
    pub fn replaces_machines(&self, current: &Current, outdated: &BTreeSet<Group>) -> bool {
        outdated.iter().any(|group| {
            let sizes = [
                current.objects.get(&group.main()),
                self.desired.objects.get(&group.main()),
            ];
            sizes
                .into_iter()
                .flatten()
                .any(|main| main["spec"]["replicas"] != 0)
        })
    }

    /// Drops the writes to the `held` groups, and those to the infrastructure cluster that came with them.
    /// A group that also changes its size gets that alone: `applied` gives the body that was last applied to it.
    pub fn hold_back<E>(
        &mut self,
        current: &Current,
        mut held: BTreeSet<Group>,
        applied: impl Fn(&Value) -> Result<Value, E>,
    ) -> Result<(), E> {
        if self.progress.step.is_none()
            && current.objects.contains_key(&Group::Infrastructure.main())
        {
            held.insert(Group::Infrastructure);
        }
        for action in std::mem::take(&mut self.actions) {
            if !held.contains(&action.slot.group) || action.slot.part == Part::HealthCheck {
                self.actions.push(action);
            } else if let Some((existing, desired)) = action
                .current
                .as_ref()
                .zip(action.desired.as_ref())
                .filter(|_| resizes(&action))
            {
                let mut body = applied(existing)?;
                for path in SIZE_FIELDS {
                    match json::get(desired, path) {
                        Some(value) => json::set(&mut body, path, value.clone()),
                        None => drop(json::remove(&mut body, path)),
                    }
                }
                self.actions.push(Action {
                    desired: Some(Arc::new(body)),
                    ..action
                });
            }
        }
        Ok(())
    }

    /// The groups whose machines it would or may outdate, besides those that it gives a new version.
    pub fn outdating(&self, current: &Current, now: Timestamp) -> BTreeSet<Group> {
        let by_group = self.actions.chunk_by(|a, b| a.slot.group == b.slot.group);
        let outdating = by_group.filter(|actions| {
            let group = &actions[0].slot.group;
            let Some(main) = current.objects.get(&group.main()) else {
                return false;
            };
            let edits = actions
                .iter()
                .filter_map(|it| Some((it.slot.part, it.difference.as_deref()?)));
            let edits: Vec<_> = edits
                .filter(|(_, difference)| difference.changes_spec())
                .collect();
            let after = edits
                .iter()
                .find(|(part, _)| *part == Part::Main)
                .map(|(_, it)| [&it.before, &it.after]);
            let edited: Vec<Part> = edits.iter().map(|(part, _)| *part).collect();
            !self.progress.turns.contains_key(group)
                && machines::may_outdate(group, main, after, &edited, now)
        });
        outdating
            .map(|actions| actions[0].slot.group.clone())
            .collect()
    }
}

fn resizes(action: &Action) -> bool {
    let difference = action
        .difference
        .as_ref()
        .filter(|_| action.slot.part == Part::Main && action.slot.group != Group::Infrastructure);
    difference.is_some_and(|it| {
        SIZE_FIELDS
            .iter()
            .any(|path| json::get(&it.before, path) != json::get(&it.after, path))
    })
}
