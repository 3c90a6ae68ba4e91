//! A management cluster as one run of a command sees it.

use std::sync::Arc;

use capi_topology::{Comparer, Crd, Key, ObjectSet, Objects, ReadError, keys};
use kube::{Client, api::ListParams};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::{
    api::{Api, Collection, contract_version},
    dry_run::DryRun,
    once::Once,
};

/// A failure is kept too, or every Cluster would repeat it.
type Read<T> = Result<T, ReadError>;

/// Lists each kind when it is first asked for, and from then on answers from memory.
///
/// Its methods block, so call them from ordinary threads and not from async tasks.
pub struct Live {
    api: Api,
    runtime: Handle,
    namespace: Option<String>,
    lists: Once<Collection, Read<Arc<ObjectSet>>>,
    crds: Once<(String, String), Read<Option<Arc<Crd>>>>,
}

impl Live {
    /// Without a namespace, each list covers all of them. The runtime must have worker threads of its own.
    pub fn new(client: Client, runtime: Handle, namespace: Option<String>) -> Self {
        Self { api: Api::new(client), runtime, namespace, lists: Once::new(), crds: Once::new() }
    }

    /// The Clusters that have a managed topology, by namespace and name.
    pub fn clusters(&self, label_selector: Option<&str>) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::new(keys::API_VERSION, "Cluster", self.namespace.as_deref());
        let clusters = match label_selector {
            Some(selector) => self.list(&collection, ListParams::default().labels(selector))?,
            None => self.all(collection)?,
        };
        Ok(clusters.clusters().map(|(_, cluster)| cluster.clone()).collect())
    }

    /// Compares by server-side dry runs, which write nothing. Its methods block too.
    pub fn dry_run(&self) -> impl Comparer + Send + Sync + use<> {
        DryRun { api: self.api.clone(), runtime: self.runtime.clone() }
    }

    fn all(&self, collection: Collection) -> Result<Arc<ObjectSet>, ReadError> {
        let collection = collection.within(self.namespace.as_deref());
        self.lists.get(collection.clone(), || self.list(&collection, ListParams::default()))
    }

    fn list(&self, collection: &Collection, params: ListParams) -> Result<Arc<ObjectSet>, ReadError> {
        let mut objects = ObjectSet::default();
        match self.runtime.block_on(self.api.list(collection, params)) {
            Ok((listed, _)) => listed.into_iter().for_each(|object| objects.insert(Arc::new(object))),
            Err(error) if error.is_not_found() && collection.is_optional() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(Arc::new(objects))
    }
}

impl Objects for Live {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let by_contract = || contract_version(key, || self.crd(&key.group, &key.kind));
        let version = version.map_or_else(by_contract, |version| Ok(version.to_owned()))?;
        Ok(self.all(Collection::holding(key, &version))?.find(key).cloned())
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        self.all(Collection::new(keys::API_VERSION, kind, Some(&cluster.namespace)))?.of_cluster(kind, cluster)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        self.crds.get((group.into(), kind.into()), || Ok(self.runtime.block_on(self.api.crd(group, kind))?))
    }
}
