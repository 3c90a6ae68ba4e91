//! The controller's own metrics.

use std::time::Duration;

use capi_rollout::State;
use capi_topology::Key;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Registry, Unit},
};
use strum::VariantArray;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub struct Metrics {
    reconciles: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    writes: Family<Labels<1>, Counter>,
    failed_writes: Family<Labels<1>, Counter>,
    rollout: Family<[(&'static str, String); 3], Gauge>,
    pub(crate) failing: Gauge,
    pub(crate) leader: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            reconciles: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
            writes: Family::default(),
            failed_writes: Family::default(),
            rollout: Family::default(),
            failing: Gauge::default(),
            leader: Gauge::default(),
        };
        registry.register(
            "reconciles",
            "Reconciliations, by how they ended",
            metrics.reconciles.clone(),
        );
        registry.register_with_unit(
            "reconcile_duration",
            "Time taken by reconciliations",
            Unit::Seconds,
            metrics.seconds.clone(),
        );
        registry.register(
            "writes",
            "Writes sent to the API server, without dry runs and Events",
            metrics.writes.clone(),
        );
        registry.register(
            "failed_writes",
            "Writes that were refused or not answered, without conflicts that are tried again",
            metrics.failed_writes.clone(),
        );
        registry.register(
            "rollout_clusters",
            "Clusters of each class with stages, by where they stand",
            metrics.rollout.clone(),
        );
        registry.register(
            "failing",
            "Clusters, ClusterClasses and rollouts whose last reconciliation failed",
            metrics.failing.clone(),
        );
        registry.register(
            "leader",
            "Whether this replica is the one that reconciles",
            metrics.leader.clone(),
        );
        metrics
    }

    pub(crate) fn reconciled(&self, kind: &'static str, outcome: &'static str, took: Duration) {
        self.reconciles
            .get_or_create(&[("kind", kind), ("outcome", outcome)])
            .inc();
        self.seconds
            .get_or_create(&[("kind", kind)])
            .observe(took.as_secs_f64());
    }

    /// Counts a class's Clusters by their state. `None` removes the series, for a class without stages.
    pub(crate) fn rollout(&self, class: &Key, clusters: Option<Vec<State>>) {
        for state in State::VARIANTS {
            let labels = [
                ("namespace", class.namespace.clone()),
                ("class", class.name.clone()),
                ("state", <&str>::from(state).to_owned()),
            ];
            if let Some(clusters) = &clusters {
                let count = clusters.iter().filter(|other| *other == state).count();
                self.rollout.get_or_create(&labels).set(count as i64);
            } else {
                self.rollout.remove(&labels);
            }
        }
    }

    /// Clears the gauges that only a reconciling leader can keep up to date.
    pub(crate) fn clear_leader_gauges(&self) {
        self.failing.set(0);
        self.rollout.clear();
    }

    pub(crate) fn write_failed(&self, verb: &'static str) {
        self.failed_writes.get_or_create(&[("verb", verb)]).inc();
    }

    pub(crate) fn wrote(&self, verb: &'static str) {
        self.writes.get_or_create(&[("verb", verb)]).inc();
    }
}
