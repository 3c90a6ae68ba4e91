//! The stages in which a planned change will go through a class's Clusters, for `host plan`.

use std::collections::BTreeMap;

use capi_topology::{Controller, Group, Key, Rollout, Trigger, keys};
use serde::Serialize;
use serde_json::Value;

use crate::{
    hold_patch::HoldPatch,
    member::Rank,
    policy::{Policy, wave_of},
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    pub class: String,
    pub max_rolling_clusters: usize,
    pub max_rolling_deployments: Option<usize>,
    pub soak_seconds: i64,
    /// There are none if only single Clusters have gates, and the class has no stages.
    pub waves: Vec<Wave>,
    /// The most that the Clusters which hold places at one time are replacing.
    pub most_machines_in_flight: u64,
    pub gates: Vec<Gate>,
    /// The rollouts that cannot be made to wait.
    pub unstaged: Vec<Unstaged>,
}

#[derive(Debug, Serialize)]
pub struct Wave {
    /// `None` for the Clusters without a label.
    pub wave: Option<i64>,
    pub clusters: Vec<String>,
    pub machines: u64,
}

/// A window, a freeze or an approval, and the Clusters that wait for it.
#[derive(Debug, Serialize)]
pub struct Gate {
    pub annotation: &'static str,
    pub value: String,
    pub clusters: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Unstaged {
    pub reason: &'static str,
    pub clusters: Vec<String>,
}

/// A Cluster that a plan changes.
pub struct Affected<'a> {
    pub cluster: &'a Value,
    pub rollouts: &'a [Rollout],
}

/// A Cluster's rollouts that wait their turn.
struct Staged {
    name: String,
    machines: u64,
    most_at_once: u64,
}

impl Outlook {
    /// `members` counts all of the class's Clusters. `None` if no machine is replaced, or nothing makes any wait.
    pub fn new(
        class: &Value,
        controller: Controller,
        members: usize,
        affected: &[Affected<'_>],
    ) -> Option<Self> {
        if controller == Controller::Stock && HoldPatch::of(class) != HoldPatch::Last {
            return None;
        }
        let mut waves = BTreeMap::<Rank, Vec<Staged>>::new();
        let mut gates = BTreeMap::<(&'static str, &str), Vec<String>>::new();
        let mut unstaged = BTreeMap::<&'static str, Vec<String>>::new();
        for Affected { cluster, rollouts } in affected {
            let Some(Ok(policy)) = Policy::of_cluster(cluster, class) else {
                continue;
            };
            let name = name(cluster);
            let mut waiting = Vec::new();
            for rollout in *rollouts {
                let Some(reason) = why_unstaged(rollout.trigger, controller) else {
                    waiting.push(rollout);
                    continue;
                };
                let clusters = unstaged.entry(reason).or_default();
                if clusters.last() != Some(&name) {
                    clusters.push(name.clone());
                }
            }
            if waiting.is_empty() {
                continue;
            }
            for gate in gates_of(cluster, class) {
                gates.entry(gate).or_default().push(name.clone());
            }
            let wave = wave_of(cluster).unwrap_or_default();
            let in_wave = waves
                .entry(wave.map_or(Rank::Last, Rank::Wave))
                .or_default();
            in_wave.push(Staged::new(name, &waiting, &policy));
        }
        if waves.is_empty() && unstaged.is_empty() {
            return None;
        }

        let mut outlook = Self {
            class: name(class),
            max_rolling_clusters: members,
            ..Self::default()
        };
        if let Some(Ok(policy)) = Policy::of(class) {
            outlook.max_rolling_clusters = policy.places(members);
            outlook.max_rolling_deployments = policy.max_deployments;
            outlook.soak_seconds = policy.soak.as_secs();
            for (rank, clusters) in waves {
                outlook.add_wave(rank, clusters);
            }
        }
        for ((annotation, value), clusters) in gates {
            outlook.gates.push(Gate {
                annotation,
                value: value.to_owned(),
                clusters,
            });
        }
        for (reason, clusters) in unstaged {
            outlook.unstaged.push(Unstaged { reason, clusters });
        }
        Some(outlook)
    }

    fn add_wave(&mut self, rank: Rank, clusters: Vec<Staged>) {
        let at_once = clusters.iter().map(|cluster| cluster.most_at_once);
        let in_flight = sum_of_largest(at_once.collect(), self.max_rolling_clusters);
        self.most_machines_in_flight = self.most_machines_in_flight.max(in_flight);
        self.waves.push(Wave {
            wave: match rank {
                Rank::Wave(wave) => Some(wave),
                Rank::Last => None,
            },
            machines: clusters.iter().map(|cluster| cluster.machines).sum(),
            clusters: clusters.into_iter().map(|cluster| cluster.name).collect(),
        });
    }
}

impl Staged {
    fn new(name: String, rollouts: &[&Rollout], policy: &Policy) -> Self {
        let mut control_plane = 0;
        let mut workers = Vec::new();
        for rollout in rollouts {
            if rollout.group == Group::ControlPlane {
                control_plane += rollout.machines.most;
            } else {
                workers.push(rollout.machines.most);
            }
        }
        let machines = control_plane + workers.iter().sum::<u64>();
        let is_upgrade = rollouts.iter().any(|it| it.trigger == Trigger::Upgrade);
        let most_at_once = match policy.max_deployments {
            Some(batch_size) if !is_upgrade => {
                control_plane.max(sum_of_largest(workers, batch_size))
            }
            _ => machines,
        };
        Self {
            name,
            machines,
            most_at_once,
        }
    }
}

fn sum_of_largest(mut numbers: Vec<u64>, how_many: usize) -> u64 {
    numbers.sort_unstable();
    numbers.iter().rev().take(how_many).sum()
}

/// The annotations that count for this Cluster, each with its value.
fn gates_of<'a>(cluster: &'a Value, class: &'a Value) -> Vec<(&'static str, &'a str)> {
    let mut gates = Vec::new();
    for key in [keys::WINDOW, keys::FREEZE, keys::APPROVAL] {
        let own = cluster["metadata"]["annotations"][key].as_str();
        let of_class = class["metadata"]["annotations"][key].as_str();
        if let Some(value) = own.or(of_class) {
            gates.push((key, value));
        }
        if key == keys::FREEZE
            && let Some(value) = of_class
        {
            gates.push((key, value));
        }
    }
    gates.dedup();
    gates
}

fn why_unstaged(trigger: Trigger, controller: Controller) -> Option<&'static str> {
    match trigger {
        Trigger::Change | Trigger::Upgrade => None,
        Trigger::Setting if controller == Controller::Host => None,
        Trigger::Setting => Some("no patch can hold back a new failureDomain or rollout.after"),
        Trigger::Time => Some("Cluster API starts it at the time in rollout.after"),
        Trigger::UnderWay => Some("the machines are outdated already"),
    }
}

fn name(object: &Value) -> String {
    let key = Key::of(object);
    format!("{}/{}", key.namespace, key.name)
}
