//! How the controller was told to work.

use capi_topology::Release;

use crate::lease::LeaseOptions;

#[derive(Clone, Debug)]
pub struct Options {
    /// Whose output to give.
    pub release: Release,
    /// `None` for all.
    pub namespace: Option<String>,
    /// How many Clusters and classes are reconciled at once.
    pub concurrency: usize,
    /// What each of them may cost.
    pub budget: capi_budget::Limits,
    /// `None` to work without leader election.
    pub lease: Option<LeaseOptions>,
    /// Whether a pool that does not report its kubelet versions is judged by its workload cluster's Nodes.
    pub reads_nodes: bool,
}
