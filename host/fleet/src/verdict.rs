//! A whole fleet's outcomes, grouped and summed up.

use std::collections::{BTreeMap, HashMap};

use capi_topology::{Count, Diagnostics, Key};
use serde::Serialize;

use crate::Outcome;

/// In the order of the Clusters' keys.
pub struct Outcomes(pub Vec<(Key, Result<Outcome, Diagnostics>)>);

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub clusters: usize,
    pub clusters_affected: usize,
    pub clusters_failed: usize,
    pub machines: u64,
    pub machines_replaced: u64,
    pub machines_possibly_replaced: u64,
    pub machines_added: u64,
    pub machines_removed: u64,
    /// Of those removed.
    pub control_plane_machines_removed: u64,
}

impl Outcomes {
    pub fn planned(&self) -> impl Iterator<Item = (&Key, &Outcome)> {
        self.0.iter().filter_map(|(key, outcome)| Some((key, outcome.as_ref().ok()?)))
    }

    pub fn failed(&self) -> impl Iterator<Item = (&Key, &Diagnostics)> {
        self.0.iter().filter_map(|(key, outcome)| Some((key, outcome.as_ref().err()?)))
    }

    pub fn any(&self, condition: fn(&Outcome) -> bool) -> bool {
        self.planned().any(|(_, outcome)| condition(outcome))
    }

    pub fn summary(&self) -> Summary {
        let mut summary =
            Summary { clusters: self.0.len(), clusters_failed: self.failed().count(), ..Summary::default() };
        for (_, outcome) in self.planned() {
            let machines = &outcome.forecast.machines;
            // A group that rolls now and again at a set time counts once.
            let mut replaced = BTreeMap::<_, Count>::new();
            for rollout in &machines.rollouts {
                let count = replaced.entry(&rollout.group).or_default();
                *count = count.with(rollout.machines, u64::max);
            }
            let replaced: Count = replaced.into_values().sum();
            summary.clusters_affected += usize::from(outcome.changes());
            summary.machines += machines.total;
            summary.machines_replaced += replaced.least;
            summary.machines_possibly_replaced += replaced.most - replaced.least;
            summary.machines_added += machines.additions.iter().map(|added| added.machines.most).sum::<u64>();
            for removed in &machines.removals {
                summary.machines_removed += removed.machines.most;
                if removed.group == capi_topology::Group::ControlPlane {
                    summary.control_plane_machines_removed += removed.machines.most;
                }
            }
        }
        summary
    }

    /// The Clusters with something to tell, grouped by their change.
    pub fn groups(&self) -> Vec<Vec<(&Key, &Outcome)>> {
        let (mut groups, mut index): (Vec<Vec<_>>, HashMap<&str, usize>) = Default::default();
        for (key, outcome) in self.planned().filter(|(_, it)| it.changes() || !it.forecast.blocked.is_empty()) {
            let position = *index.entry(&outcome.signature).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push((key, outcome));
        }
        groups
    }
}

impl Outcome {
    /// An upgrade that is blocked has changed nothing yet, but will as soon as someone unblocks it.
    fn has_blocked_upgrade(&self) -> bool {
        self.upgrade.is_some() && !self.forecast.blocked.is_empty()
    }

    pub fn changes(&self) -> bool {
        self.has_changed_objects || self.rolls()
    }

    /// Machines may be replaced, or go with their deployment or pool.
    pub fn rolls(&self) -> bool {
        let machines = &self.forecast.machines;
        !machines.rollouts.is_empty() || machines.removals.iter().any(|it| it.is_whole) || self.has_blocked_upgrade()
    }

    pub fn deletes(&self) -> bool {
        !self.forecast.machines.removals.is_empty()
    }
}
