//! Reads a Cluster's Machines, and the objects that they were made from.

use std::sync::Arc;

use capi_management::Collection;
use capi_topology::{Crd, Key, Objects, ReadError};
use serde_json::Value;

use crate::context::Context;

/// Machines and MachineSets come from the cache. A Machine's bootstrap config and infrastructure machine come from
/// the API server: only a change to a control plane needs them, and a watch would keep those of every worker too.
pub(super) struct MachineObjects<'a>(pub(super) &'a Context);

impl Objects for MachineObjects<'_> {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let collection = Collection::holding(key, version, self)?;
        let object = self.0.api.get(&collection, &key.name)?;
        Ok(object.map(Arc::new))
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        self.0.cache.of_cluster(kind, cluster)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        self.0.cache.crd(group, kind)
    }
}
