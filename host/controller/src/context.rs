//! What all jobs share while this replica leads.

use capi_management::Api;

use crate::{cache::Cache, metrics::Metrics};

/// A replica makes a new one each time that it starts to reconcile. Its caches start empty, so they will see all that
/// the last leader wrote.
pub(crate) struct Context {
    pub(crate) api: Api,
    pub(crate) cache: Cache,
    pub(crate) metrics: Metrics,
    /// The one namespace to reconcile, or `None` for all.
    pub(crate) namespace: Option<String>,
}
