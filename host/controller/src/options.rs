//! How the controller was told to work.

use capi_topology::Release;

use crate::lease::LeaseOptions;

#[derive(Clone, Debug)]
pub struct Options {
    /// The release of Cluster API whose output the controller must match.
    pub release: Release,
    /// The one namespace to reconcile, or `None` for all.
    pub namespace: Option<String>,
    /// How many Clusters and classes are reconciled at once.
    pub concurrency: usize,
    /// The work limit of one Cluster or class.
    pub budget: capi_budget::Limits,
    /// `None` to work without leader election.
    pub lease: Option<LeaseOptions>,
    /// Whether a pool that does not report its kubelet versions is judged by its workload cluster's Nodes.
    pub reads_nodes: bool,
}
