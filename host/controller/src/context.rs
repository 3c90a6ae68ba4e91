//! What all jobs share while this replica leads.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_management::{Api, ExtensionConfigs};

use crate::{cache::Cache, classes::Classes, metrics::Metrics, options::Options};

/// A replica makes a new one each time that it starts to reconcile. Its caches start empty, so they will see all that
/// the last leader wrote.
pub(crate) struct Context {
    pub(crate) api: Api,
    pub(crate) cache: Cache,
    pub(crate) classes: Classes,
    pub(crate) configs: ExtensionConfigs,
    pub(crate) extensions: Arc<dyn Extensions + Send>,
    pub(crate) metrics: Metrics,
    pub(crate) options: Options,
}
