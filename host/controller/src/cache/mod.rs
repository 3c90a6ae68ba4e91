//! The controller's copy of the management cluster's objects. A kind is watched from the first time that it is read.
//!
//! The answers to our own writes go in at once, so a pass never sees the state from before the last pass's writes.

mod crds;
mod essentials;
mod table;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Debug,
    sync::Arc,
};

use capi_hooks::MODULE_LABEL;
use capi_management::{Api, ApiError, Collection, follow, spawn, view::metadata};
use capi_topology::{Key, Objects, ReadError, keys, split_api_version};
use k8s_openapi::{
    api::core::v1::ConfigMap,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Resource, ResourceExt,
    api::PartialObjectMeta,
    runtime::watcher::{Config, Event},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::table::Notice;
use self::{
    crds::{CrdRead, Crds},
    table::{Entry, Table},
    watch::Watch,
};

pub(crate) const CRD: &str = "CustomResourceDefinition";
pub(crate) const CONFIG_MAP: &str = "ConfigMap";
const GROUPS_IN_ROLE: [&str; 5] = [
    keys::GROUP,
    "bootstrap.cluster.x-k8s.io",
    "controlplane.cluster.x-k8s.io",
    "infrastructure.cluster.x-k8s.io",
    "runtime.cluster.x-k8s.io",
];

/// Its reading methods block until the kind has been listed. Dropping it ends its watches.
pub(crate) struct Cache {
    api: Api,
    /// The one namespace that the controller reconciles, or `None` for all.
    scope: Option<String>,
    reads_nodes: bool,
    watches: Mutex<HashMap<Collection, Arc<Watch>>>,
    crds: Crds,
    tasks: Mutex<Vec<AbortOnDropHandle<()>>>,
    notices: UnboundedSender<Notice>,
}

impl Cache {
    pub(crate) fn new(
        api: Api,
        scope: Option<String>,
        reads_nodes: bool,
        notices: UnboundedSender<Notice>,
    ) -> Self {
        let cache = Self {
            api,
            scope,
            reads_nodes,
            watches: Mutex::default(),
            crds: Crds::new(),
            tasks: Mutex::default(),
            notices,
        };
        cache.notify_of::<CustomResourceDefinition>(CRD, Config::default());
        cache
    }

    pub(crate) fn notify_of_modules(&self) {
        self.notify_of::<ConfigMap>(CONFIG_MAP, Config::default().labels(MODULE_LABEL));
    }

    /// Watches only the metadata of a kind, and keeps nothing. It sends a notice of each object that is created,
    /// changed or deleted after the first list.
    fn notify_of<K>(&self, kind: &'static str, config: Config)
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
    {
        let notices = self.notices.clone();
        let mut is_listed = false;
        let objects = kube::Api::<PartialObjectMeta<K>>::all(self.api.client.clone());
        self.start_task(follow(kind, objects, config, move |event| match event {
            Ok(Event::InitDone) => is_listed = true,
            Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object))
                if is_listed =>
            {
                let namespace = object.namespace().unwrap_or_default();
                let notice = Notice {
                    key: Key::new("", kind, &namespace, &object.name_any()),
                    clusters: BTreeSet::new(),
                };
                // Sending fails only once the controller has stopped reconciling.
                let _ = notices.send(notice);
            }
            _ => {}
        }));
    }

    fn start_task(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().push(AbortOnDropHandle::new(spawn(task)));
    }

    /// Starts to watch, and does not wait for the first list.
    pub(crate) fn watch(&self, collection: Collection) {
        self.watch_of(collection);
    }

    /// Forgets the CRDs of the API group of the one that has changed, and gives that group.
    pub(crate) fn invalidate_crds<'a>(&self, changed: &'a Key) -> &'a str {
        // A CRD is named PLURAL.GROUP.
        let (_, group) = changed.name.split_once('.').unwrap_or_default();
        self.crds.invalidate(group);
        group
    }

    pub(crate) fn find(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<Arc<Value>>, ApiError> {
        let found = self.with_table(collection, |table| table.get(key).map(Entry::object))?;
        Ok(found.map(Arc::new))
    }

    /// Gives the object as it is now, or `None` if it has gone or another has taken its name.
    pub(crate) fn latest(&self, object: &Value) -> Result<Option<Arc<Value>>, ApiError> {
        let found = self.find(Collection::of(object), &Key::of(object))?;
        Ok(found.filter(|found| metadata(found).uid() == metadata(object).uid()))
    }

    pub(crate) fn resource_version(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<u64>, ApiError> {
        self.with_table(collection, |table| {
            table.get(key).map(|entry| entry.resource_version)
        })
    }

    /// Gives the objects in the collection's namespace whose JSON text contains `word`. This is a cheap first filter,
    /// which saves parsing the others. For a collection without a namespace, it gives cluster-scoped objects.
    pub(crate) fn mentioning(
        &self,
        collection: Collection,
        word: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let namespace = collection.namespace.clone().unwrap_or_default();
        self.with_table(collection, |table| {
            table
                .in_namespace(&namespace)
                .filter(|entry| entry.mentions(word))
                .map(Entry::object)
                .collect()
        })
    }

    /// Like [`Self::mentioning`], but in every namespace that the collection covers.
    pub(crate) fn everywhere(
        &self,
        collection: Collection,
        word: &str,
    ) -> Result<Vec<Value>, ApiError> {
        self.with_table(collection, |table| {
            table
                .all()
                .filter(|entry| entry.mentions(word))
                .map(Entry::object)
                .collect()
        })
    }

    /// Gives the providers' objects that carry a Cluster's name label, among all the kinds that are being watched.
    pub(crate) fn provider_objects(&self, cluster: &Key) -> BTreeMap<Key, Value> {
        // The watches are collected first, so that their map is not locked while objects are parsed.
        let mut watches = Vec::new();
        for (collection, watch) in self.watches.lock().iter() {
            if collection.api_version != keys::API_VERSION {
                watches.push(watch.clone());
            }
        }
        let mut objects = BTreeMap::new();
        for watch in watches {
            watch.with_table(|table| {
                for entry in table.of_cluster(cluster) {
                    objects.insert(entry.key.clone(), entry.object());
                }
            });
        }
        objects
    }

    /// Gives a collection that holds this object. It prefers an API version that is already being watched, and
    /// otherwise takes the one that the kind's contract names.
    pub(crate) fn any_collection(&self, key: &Key) -> Result<Collection, ReadError> {
        let mut watched_versions = Vec::new();
        for (collection, watch) in self.watches.lock().iter() {
            let (group, version) = split_api_version(&collection.api_version);
            if group == key.group && collection.kind == key.kind && watch.is_listed() {
                watched_versions.push(version.to_owned());
            }
        }
        let version = watched_versions.into_iter().max();
        Collection::holding(key, version.as_deref(), self)
    }

    /// Takes in the object with which the API server answered one of our writes.
    pub(crate) fn record_write(&self, object: Value) {
        let watch = self.watch_of(Collection::of(&object));
        watch.with_table(|table| table.record_answer(object));
    }

    pub(crate) fn record_deletion(&self, object: &Value) {
        let watch = self.watch_of(Collection::of(object));
        let resource_version = metadata(object).resource_version();
        watch.with_table(|table| table.remove_unless_newer(&Key::of(object), resource_version));
    }

    /// Brings one object up to date from the API server.
    pub(crate) fn refresh(&self, object: &Value) -> Result<(), ApiError> {
        let collection = Collection::of(object);
        let (listed, resource_version) = self.api.named(&collection, metadata(object).name())?;
        self.with_table(collection, |table| {
            table.record_list(vec![Key::of(object)], listed, resource_version);
        })
    }

    /// Brings the objects with a Cluster's name label up to date from the API server.
    pub(crate) fn refresh_members(
        &self,
        collection: Collection,
        cluster: &Key,
    ) -> Result<(), ApiError> {
        let (listed, resource_version) = self.api.members(&collection, &cluster.name)?;
        self.with_table(collection, |table| {
            let known = table.of_cluster(cluster);
            let expected = known.map(|entry| entry.key.clone()).collect();
            table.record_list(expected, listed, resource_version);
        })
    }

    fn with_table<T>(
        &self,
        collection: Collection,
        visit: impl FnOnce(&mut Table) -> T,
    ) -> Result<T, ApiError> {
        let (group, _) = split_api_version(&collection.api_version);
        let group = group.to_owned();
        let watch = self.watch_of(collection);
        match watch.wait_until_listed() {
            Ok(()) => Ok(watch.with_table(visit)),
            // RBAC has no pattern for API groups, so the role can name only those that most providers use.
            Err(error) if error.code() == Some(403) && !GROUPS_IN_ROLE.contains(&&*group) => {
                Err(ApiError::GroupForbidden(group))
            }
            Err(error) => Err(error),
        }
    }

    /// Gives the watch that covers a collection, and starts it if there is none yet.
    fn watch_of(&self, collection: Collection) -> Arc<Watch> {
        let collection = collection.within(self.scope.as_deref());
        let mut watches = self.watches.lock();
        if let Some(watch) = watches.get(&collection) {
            return watch.clone();
        }
        let watch = Arc::new(Watch::new(collection.clone(), self.notices.clone()));
        self.start_task(watch.clone().run(self.api.clone()));
        watches.insert(collection, watch.clone());
        watch
    }
}

impl Objects for Cache {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let collection = Collection::holding(key, version, self)?;
        Ok(self.find(collection, key)?)
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::core(kind, Some(&cluster.namespace));
        let members = self.with_table(collection, |table| {
            let entries = table.of_cluster(cluster);
            entries.map(|entry| Arc::new(entry.object())).collect()
        })?;
        Ok(members)
    }

    fn crd(&self, group: &str, kind: &str) -> CrdRead {
        self.crds
            .get(group, kind, || Ok(self.api.crd(group, kind)?))
    }

    fn kubelet_versions(
        &self,
        cluster: &Key,
        nodes: &[&str],
    ) -> Result<Option<Vec<String>>, ReadError> {
        if !self.reads_nodes {
            return Ok(None);
        }
        self.api.kubelet_versions(cluster, nodes).map(Some)
    }
}
