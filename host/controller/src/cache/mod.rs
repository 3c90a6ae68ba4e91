//! The controller's picture of the management cluster. A kind is watched from the first time that it is read.
//!
//! The answers to our own writes go in at once, so a job never sees the state from before its predecessor's work.

mod table;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use capi_topology::{Crd, Key, Objects, ReadError, keys};
use k8s_openapi::{
    api::core::v1::ConfigMap, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    api::{ListParams, ObjectMeta, PartialObjectMeta},
    runtime::watcher,
};
use serde_json::Value;
use tokio::{runtime::Handle, sync::mpsc::UnboundedSender, task::JoinSet};

pub(crate) use self::table::Notice;
use self::{
    table::{Entry, Table},
    watch::{Watched, follow_metadata},
};
use crate::{
    api::{Api, ApiError, Collection, contract_version},
    lock,
    object::revision,
    once::Once,
};

pub(crate) const CRD: &str = "CustomResourceDefinition";
pub(crate) const CONFIG_MAP: &str = "ConfigMap";

type CrdRead = Result<Option<Arc<Crd>>, ReadError>;

/// Its reading methods block. Dropping it ends its watches.
pub(crate) struct Cache {
    api: Api,
    runtime: Handle,
    scope: Option<String>,
    watched: Mutex<HashMap<Collection, Arc<Watched>>>,
    crds: Once<(String, String), CrdRead>,
    tasks: Mutex<JoinSet<()>>,
    notices: UnboundedSender<Notice>,
}

impl Cache {
    /// CRDs and module ConfigMaps are not kept here, but there are notices of them too.
    pub(crate) fn new(api: Api, scope: Option<String>, notices: UnboundedSender<Notice>) -> Self {
        let notify = |kind: &'static str| {
            let notices = notices.clone();
            move |object: &ObjectMeta| {
                let [namespace, name] = [&object.namespace, &object.name].map(|text| text.as_deref().unwrap_or(""));
                drop(notices.send(Notice { key: Key::new("", kind, namespace, name), clusters: BTreeSet::new() }));
            }
        };
        let mut tasks = JoinSet::new();
        let crds = kube::Api::<PartialObjectMeta<CustomResourceDefinition>>::all(api.client.clone());
        tasks.spawn(follow_metadata(crds, watcher::Config::default(), notify(CRD)));
        let config_maps = kube::Api::<PartialObjectMeta<ConfigMap>>::all(api.client.clone());
        let modules = watcher::Config::default().labels(capi_modules::config_map::LABEL);
        tasks.spawn(follow_metadata(config_maps, modules, notify(CONFIG_MAP)));
        let (runtime, tasks) = (Handle::current(), Mutex::new(tasks));
        Self { api, runtime, scope, watched: Mutex::default(), crds: Once::new(), tasks, notices }
    }

    /// Starts to watch, and does not wait.
    pub(crate) fn watch(&self, collection: Collection) {
        self.watched(collection);
    }

    pub(crate) fn forget_crds(&self, group: &str) {
        self.crds.forget(|(of, _)| of == group);
    }

    pub(crate) fn revision(&self, key: &Key, version: &str) -> Option<u64> {
        self.read(Collection::holding(key, version), |table| table.get(key).map(|entry| entry.revision)).ok()?
    }

    /// The objects whose JSON holds `word`. Those without a namespace count as being in `""`.
    pub(crate) fn mentioning(&self, collection: Collection, word: &str) -> Result<Vec<Value>, ApiError> {
        let namespace = collection.namespace.clone().unwrap_or_default();
        self.read(collection, |table| {
            table.in_namespace(&namespace).filter(|entry| entry.mentions(word)).map(Entry::object).collect()
        })
    }

    /// The providers' objects, of every kind met so far, that carry a Cluster's name label.
    pub(crate) fn provider_objects(&self, cluster: &Key) -> BTreeMap<Key, Value> {
        let watched: Vec<_> = lock(&self.watched).values().cloned().collect();
        let providers = watched.iter().filter(|watched| watched.collection.group != keys::GROUP);
        let objects = providers
            .flat_map(|watched| watched.with(|table| table.of_cluster(cluster).map(Entry::object).collect::<Vec<_>>()));
        objects.map(|object| (Key::of(&object), object)).collect()
    }

    /// The version at which a kind's contract says to read it, unless it is being watched at another.
    pub(crate) fn any_version(&self, key: &Key) -> Result<String, ReadError> {
        let is_kind = |collection: &Collection| collection.group == key.group && collection.kind == key.kind;
        let watched = lock(&self.watched);
        let versions = watched.iter().filter(|(collection, watched)| is_kind(collection) && watched.is_listed());
        let version = versions.map(|(collection, _)| collection.version.clone()).max();
        drop(watched);
        version.map_or_else(|| contract_version(key, || self.crd(&key.group, &key.kind)), Ok)
    }

    /// Takes in the answer to a write.
    pub(crate) fn learn(&self, object: Value) {
        self.watched(Collection::of(&object)).with(|table| table.learn(object));
    }

    pub(crate) fn learn_deletion(&self, object: &Value) {
        self.watched(Collection::of(object))
            .with(|table| table.remove_unless_newer(&Key::of(object), revision(object)));
    }

    /// Brings one object up to date from the API server.
    pub(crate) fn refresh(&self, key: &Key, version: &str) -> Result<(), ApiError> {
        let params = ListParams::default().fields(&format!("metadata.name={}", key.name));
        self.refresh_some(Collection::holding(key, version), params, |_| vec![key.clone()])
    }

    /// Brings the objects with a Cluster's name label up to date from the API server.
    pub(crate) fn refresh_members(&self, api_version: &str, kind: &str, cluster: &Key) -> Result<(), ApiError> {
        let params = ListParams::default().labels(&format!("{}={}", keys::CLUSTER_NAME, cluster.name));
        let collection = Collection::new(api_version, kind, Some(&cluster.namespace));
        self.refresh_some(collection, params, |table| {
            table.of_cluster(cluster).map(|entry| entry.key.clone()).collect()
        })
    }

    fn refresh_some(
        &self,
        collection: Collection,
        params: ListParams,
        expected: impl FnOnce(&Table) -> Vec<Key>,
    ) -> Result<(), ApiError> {
        match self.runtime.block_on(self.api.list(&collection, params)) {
            Ok((listed, revision)) => {
                self.read(collection, |table| table.learn_list(expected(table), listed, revision))
            }
            Err(error) if error.is_not_found() && collection.is_optional() => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn read<T>(&self, collection: Collection, visit: impl FnOnce(&mut Table) -> T) -> Result<T, ApiError> {
        let watched = self.watched(collection);
        if !watched.is_listed() {
            self.runtime.block_on(watched.wait_until_listed())?;
        }
        Ok(watched.with(visit))
    }

    fn watched(&self, collection: Collection) -> Arc<Watched> {
        let mut all = lock(&self.watched);
        let watched = all.entry(collection.within(self.scope.as_deref())).or_insert_with_key(|collection| {
            let watched = Arc::new(Watched::new(collection.clone(), self.notices.clone()));
            lock(&self.tasks).spawn_on(watched.clone().follow(self.api.clone()), &self.runtime);
            watched
        });
        watched.clone()
    }
}

impl Objects for Cache {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let by_contract = || contract_version(key, || self.crd(&key.group, &key.kind));
        let version = version.map_or_else(by_contract, |version| Ok(version.to_owned()))?;
        Ok(self.read(Collection::holding(key, &version), |table| table.get(key).map(Entry::object))?.map(Arc::new))
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::new(keys::API_VERSION, kind, Some(&cluster.namespace));
        Ok(self.read(collection, |table| table.of_cluster(cluster).map(|entry| Arc::new(entry.object())).collect())?)
    }

    fn crd(&self, group: &str, kind: &str) -> CrdRead {
        let key = (group.to_owned(), kind.to_owned());
        let crd = self.crds.get(key.clone(), || Ok(self.runtime.block_on(self.api.crd(group, kind))?));
        // Discovery lags behind a new CRD, so its absence cannot be kept until the next notice.
        if !matches!(crd, Ok(Some(_))) {
            self.crds.forget(|known| *known == key);
        }
        crd
    }
}
