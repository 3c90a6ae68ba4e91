//! The stages in which a planned change will go through a class's Clusters.

use std::collections::BTreeMap;

use capi_topology::Key;
use serde::Serialize;

use super::Policy;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outlook {
    pub class: String,
    pub max_rolling_clusters: usize,
    pub soak_seconds: i64,
    pub waves: Vec<Wave>,
    /// All that the Clusters which hold places at one time will replace.
    pub most_machines_in_flight: u64,
}

#[derive(Debug, Serialize)]
pub struct Wave {
    /// `None` for the Clusters without a label.
    pub wave: Option<i64>,
    pub clusters: Vec<String>,
    pub machines: u64,
}

impl Outlook {
    /// `rolling` has each Cluster that must wait its turn, with its wave and the machines that it may replace.
    pub fn new<'a>(
        class: &Key,
        policy: &Policy,
        members: usize,
        rolling: impl IntoIterator<Item = (&'a Key, Option<i64>, u64)>,
    ) -> Self {
        let name = |key: &Key| format!("{}/{}", key.namespace, key.name);
        let mut by_wave = BTreeMap::<_, (Vec<String>, Vec<u64>)>::new();
        for (cluster, wave, machines) in rolling {
            by_wave
                .entry((wave.is_none(), wave))
                .or_default()
                .extend([(name(cluster), machines)]);
        }
        let (places, mut most_machines_in_flight) = (policy.places(members), 0);
        let waves = by_wave
            .into_iter()
            .map(|((_, wave), (clusters, mut machines))| {
                machines.sort_unstable();
                most_machines_in_flight =
                    most_machines_in_flight.max(machines.iter().rev().take(places).sum());
                Wave {
                    wave,
                    clusters,
                    machines: machines.iter().sum(),
                }
            });
        let waves = waves.collect();
        Self {
            class: name(class),
            max_rolling_clusters: places,
            soak_seconds: policy.soak.as_secs(),
            waves,
            most_machines_in_flight,
        }
    }
}
