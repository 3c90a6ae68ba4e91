//! A management cluster as one run of a command sees it.

use std::sync::Arc;

use capi_topology::{Crd, Key, ObjectSet, Objects, ReadError, Release};
use kube::{Client, api::ListParams};
use moka::sync::Cache;
use serde_json::{Value, json};

use crate::{Api, ApiError, Collection, DryRun, StockManager, view::has_topology, wait};

/// A failure is kept too, or every Cluster would repeat it.
type Read<T> = Result<T, ReadError>;

/// Lists each kind when it is first asked for, once however many threads ask, and from then on answers from memory.
pub struct Live {
    api: Api,
    namespace: Option<String>,
    lists: Cache<Collection, Read<Arc<ObjectSet>>>,
    crds: Cache<(String, String), Read<Option<Arc<Crd>>>>,
}

impl Live {
    /// Without a namespace, each list covers all of them.
    pub fn new(client: Client, namespace: Option<String>) -> Self {
        Self {
            api: Api::new(client),
            namespace,
            lists: Cache::builder().build(),
            crds: Cache::builder().build(),
        }
    }

    /// The Clusters that have a managed topology. They keep their `managedFields`, which tell what an apply leaves.
    pub fn clusters(&self) -> Read<Vec<Arc<Value>>> {
        let clusters = Collection::core("Cluster", self.namespace.as_deref());
        let (clusters, _) = self
            .api
            .list_as(&clusters, ListParams::default(), |whole| json!(whole))?;
        let managed = clusters.into_iter().filter(has_topology);
        Ok(managed.map(Arc::new).collect())
    }

    /// The release of Cluster API that is installed, as far as the user is allowed to see it.
    pub fn release(&self) -> Read<Option<Release>> {
        let manager = unless_forbidden(wait(StockManager::find(&self.api.client)))?;
        unless_forbidden(wait(self.api.installed_release(manager.as_ref())))
    }

    pub fn dry_run(&self) -> DryRun {
        DryRun(self.api.clone())
    }

    /// Every object of a kind, such as [`Collection::extension_configs`].
    pub fn list(&self, collection: Collection) -> Read<Arc<ObjectSet>> {
        let collection = collection.within(self.namespace.as_deref());
        self.lists.get_with_by_ref(&collection, || {
            let (listed, _) = self.api.list(&collection, ListParams::default())?;
            let mut objects = ObjectSet::default();
            for object in listed {
                objects.insert(Arc::new(object));
            }
            Ok(Arc::new(objects))
        })
    }
}

fn unless_forbidden<T>(answer: Result<Option<T>, ApiError>) -> Read<Option<T>> {
    match answer {
        Err(error) if error.code() == Some(403) => Ok(None),
        other => Ok(other?),
    }
}

impl Objects for Live {
    fn get(&self, key: &Key, version: Option<&str>) -> Read<Option<Arc<Value>>> {
        let collection = Collection::holding(key, version, self)?;
        let objects = self.list(collection)?;
        Ok(objects.find(key).cloned())
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Read<Vec<Arc<Value>>> {
        self.list(Collection::core(kind, Some(&cluster.namespace)))?
            .of_cluster(kind, cluster)
    }

    fn crd(&self, group: &str, kind: &str) -> Read<Option<Arc<Crd>>> {
        self.crds.get_with((group.into(), kind.into()), || {
            Ok(self.api.crd(group, kind)?)
        })
    }
}
