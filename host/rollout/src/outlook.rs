//! The stages in which a planned change will go through a class's Clusters, for `host plan`.

use std::collections::BTreeMap;

use capi_topology::{Key, Rollout, Trigger};
use serde::Serialize;

use crate::{member::Rank, policy::Policy};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    pub class: String,
    pub max_rolling_clusters: usize,
    pub soak_seconds: i64,
    pub waves: Vec<Wave>,
    /// All that the Clusters which hold places at one time will replace.
    pub most_machines_in_flight: u64,
    /// The rollouts that no controller can make wait.
    pub unstaged: Vec<Unstaged>,
}

#[derive(Debug, Serialize)]
pub struct Wave {
    /// `None` for the Clusters without a label.
    pub wave: Option<i64>,
    pub clusters: Vec<String>,
    pub machines: u64,
}

#[derive(Debug, Serialize)]
pub struct Unstaged {
    pub reason: &'static str,
    pub clusters: Vec<String>,
}

impl Outlook {
    /// `affected` has each Cluster's wave and forecast rollouts, and `members` counts all of the class's Clusters.
    /// `None` if no machine is replaced.
    pub fn new<'a>(
        class: &Key,
        policy: &Policy,
        members: usize,
        affected: impl IntoIterator<Item = (&'a Key, Option<i64>, &'a [Rollout])>,
    ) -> Option<Self> {
        let mut staged = BTreeMap::<Rank, Vec<(String, u64)>>::new();
        let mut unstaged = BTreeMap::<&'static str, Vec<String>>::new();
        for (cluster, wave, rollouts) in affected {
            let mut staged_machines = None;
            for rollout in rollouts {
                let Some(reason) = why_unstaged(rollout.trigger) else {
                    *staged_machines.get_or_insert(0) += rollout.machines.most;
                    continue;
                };
                let clusters = unstaged.entry(reason).or_default();
                if clusters.last() != Some(&name(cluster)) {
                    clusters.push(name(cluster));
                }
            }
            if let Some(machines) = staged_machines {
                let rank = wave.map_or(Rank::Last, Rank::Wave);
                let in_wave = staged.entry(rank).or_default();
                in_wave.push((name(cluster), machines));
            }
        }
        if staged.is_empty() && unstaged.is_empty() {
            return None;
        }

        let mut outlook = Self {
            class: name(class),
            max_rolling_clusters: policy.places(members),
            soak_seconds: policy.soak.as_secs(),
            waves: Vec::new(),
            most_machines_in_flight: 0,
            unstaged: Vec::new(),
        };
        for (rank, clusters) in staged {
            outlook.add_wave(rank, clusters);
        }
        for (reason, clusters) in unstaged {
            outlook.unstaged.push(Unstaged { reason, clusters });
        }
        Some(outlook)
    }

    fn add_wave(&mut self, rank: Rank, clusters: Vec<(String, u64)>) {
        let (clusters, mut machines): (Vec<String>, Vec<u64>) = clusters.into_iter().unzip();
        machines.sort_unstable();
        let largest = machines.iter().rev().take(self.max_rolling_clusters);
        self.most_machines_in_flight = self.most_machines_in_flight.max(largest.sum());
        self.waves.push(Wave {
            wave: match rank {
                Rank::Wave(wave) => Some(wave),
                Rank::Last => None,
            },
            clusters,
            machines: machines.iter().sum(),
        });
    }
}

fn why_unstaged(trigger: Trigger) -> Option<&'static str> {
    match trigger {
        Trigger::Change => None,
        Trigger::Upgrade => Some("an upgrade does not wait"),
        Trigger::Time => Some("Cluster API starts it at the time in rollout.after"),
        Trigger::UnderWay => Some("the machines are outdated already"),
    }
}

fn name(key: &Key) -> String {
    format!("{}/{}", key.namespace, key.name)
}
