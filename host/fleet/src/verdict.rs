//! A whole fleet's outcomes, grouped and summed up.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    str::FromStr,
};

use capi_topology::{Code, Count, Diagnostics, Key};
use serde::Serialize;

use crate::{Outcome, Repair};

/// Each Cluster's outcome, or the errors that kept it from being planned, in the order of the Clusters' keys.
pub struct Outcomes(pub Vec<(Key, Result<Outcome, Diagnostics>)>);

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub clusters: usize,
    pub clusters_affected: usize,
    pub clusters_failed: usize,
    pub clusters_deleted: usize,
    pub machines: u64,
    pub machines_replaced: u64,
    pub machines_possibly_replaced: u64,
    pub machines_added: u64,
    pub machines_removed: u64,
    /// How many of the removed machines belong to the control plane of a Cluster that stays.
    pub control_plane_machines_removed: u64,
}

/// The most machines that a change may replace or remove: `N`, or `P%` of all.
#[derive(Clone, Copy, Debug)]
pub enum MachineLimit {
    Machines(u64),
    Percent(f64),
}

impl FromStr for MachineLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|it| (0.0..=100.0).contains(it))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Machines),
        };
        limit
            .ok_or("write a number of machines, such as 20, or a share of up to 100%, such as 2.5%")
    }
}

impl Summary {
    /// Counts one more Cluster.
    pub fn add(&mut self, outcome: &Result<Outcome, Diagnostics>) {
        self.clusters += 1;
        let Ok(outcome) = outcome else {
            self.clusters_failed += 1;
            return;
        };
        let machines = &outcome.forecast.machines;
        let replaced = outcome.replaced();
        self.clusters_affected += usize::from(outcome.changes());
        self.clusters_deleted += usize::from(outcome.is_deleted);
        self.machines += machines.total;
        self.machines_replaced += replaced.least;
        self.machines_possibly_replaced += replaced.most - replaced.least;
        for added in &machines.additions {
            self.machines_added += added.machines.most;
        }
        for removed in &machines.removals {
            self.machines_removed += removed.machines.most;
            if removed.group == capi_topology::Group::ControlPlane && !outcome.is_deleted {
                self.control_plane_machines_removed += removed.machines.most;
            }
        }
    }

    /// The machines that will or may be replaced or removed.
    pub fn machines_lost(&self) -> u64 {
        self.machines_replaced + self.machines_possibly_replaced + self.machines_removed
    }

    pub fn exceeds(&self, limit: MachineLimit) -> bool {
        match limit {
            MachineLimit::Machines(most) => self.machines_lost() > most,
            MachineLimit::Percent(most) => {
                self.machines_lost() as f64 * 100.0 > most * self.machines as f64
            }
        }
    }
}

impl Outcomes {
    pub fn planned(&self) -> impl Iterator<Item = (&Key, &Outcome)> {
        self.0
            .iter()
            .filter_map(|(key, outcome)| Some((key, outcome.as_ref().ok()?)))
    }

    pub fn failed(&self) -> impl Iterator<Item = (&Key, &Diagnostics)> {
        self.0
            .iter()
            .filter_map(|(key, outcome)| Some((key, outcome.as_ref().err()?)))
    }

    pub fn count(&self, condition: fn(&Outcome) -> bool) -> usize {
        self.planned()
            .filter(|(_, outcome)| condition(outcome))
            .count()
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for (_, outcome) in &self.0 {
            summary.add(outcome);
        }
        summary
    }

    /// The Clusters that change or are blocked, grouped by their change.
    pub fn groups(&self) -> Vec<Vec<(&Key, &Outcome)>> {
        let mut groups: Vec<Vec<(&Key, &Outcome)>> = Vec::new();
        let mut positions = HashMap::new();
        for (key, outcome) in self.planned() {
            if !outcome.changes() && outcome.forecast.blocked.is_empty() {
                continue;
            }
            let position = *positions
                .entry(outcome.signature.cluster)
                .or_insert(groups.len());
            if position == groups.len() {
                groups.push(Vec::new());
            }
            groups[position].push((key, outcome));
        }
        // The most harmful changes come first, so that a reader who stops early has seen them.
        groups.sort_by_key(|group| {
            let (_, first) = group[0];
            Reverse((first.is_deleted, first.deletes(), first.rolls()))
        });
        groups
    }
}

impl Outcome {
    /// How many machines are replaced. A group that rolls now, and again at a set time, counts once.
    pub fn replaced(&self) -> Count {
        let mut replaced = BTreeMap::<_, Count>::new();
        for rollout in &self.forecast.machines.rollouts {
            let count = replaced.entry(&rollout.group).or_default();
            *count = count.with(rollout.machines, u64::max);
        }
        replaced.into_values().sum()
    }

    /// An upgrade that is blocked has changed nothing yet, but will as soon as someone unblocks it.
    fn has_blocked_upgrade(&self) -> bool {
        self.upgrade.is_some() && !self.forecast.blocked.is_empty()
    }

    pub fn changes(&self) -> bool {
        self.has_changed_objects || self.repair.is_some() || self.rolls()
    }

    /// Whether machines may be replaced, or be deleted with their deployment, pool or Cluster.
    pub fn rolls(&self) -> bool {
        let machines = &self.forecast.machines;
        self.is_deleted
            || !machines.rollouts.is_empty()
            || machines.removals.iter().any(|it| it.is_whole)
            || self.has_blocked_upgrade()
    }

    /// The Cluster is deleted, and has no topology that would tell what goes with it.
    pub fn deletes_uncounted_machines(&self) -> bool {
        let mut warnings = self.forecast.warnings.iter();
        self.is_deleted && warnings.any(|warning| warning.code == Code::Incomplete)
    }

    /// Whether machines may be removed, which includes scaling down.
    pub fn deletes(&self) -> bool {
        self.is_deleted
            || self.repair == Some(Repair::MayRemove)
            || !self.forecast.machines.removals.is_empty()
    }
}
