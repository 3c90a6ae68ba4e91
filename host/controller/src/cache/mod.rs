//! The controller's picture of the management cluster. A kind is watched from the first time that it is read.
//!
//! The answers to our own writes go in at once, so a job never sees the state from before its predecessor's work.

mod essentials;
mod table;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt::Debug,
    sync::{Arc, Mutex},
};

use capi_hooks::MODULE_LABEL;
use capi_management::{Api, ApiError, Collection, follow, revision, spawn};
use capi_topology::{Crd, Key, Objects, ReadError, json::text, keys, split_api_version};
use k8s_openapi::{
    api::core::v1::ConfigMap,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Resource, ResourceExt,
    api::PartialObjectMeta,
    runtime::watcher::{Config, Event},
};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::table::Notice;
use self::{
    table::{Entry, Table},
    watch::Watched,
};
use crate::{once::Once, options::Options, sync::lock};

pub(crate) const CRD: &str = "CustomResourceDefinition";
pub(crate) const CONFIG_MAP: &str = "ConfigMap";

type CrdRead = Result<Option<Arc<Crd>>, ReadError>;

/// Its reading methods block. Dropping it ends its watches.
pub(crate) struct Cache {
    api: Api,
    scope: Option<String>,
    reads_nodes: bool,
    watched: Mutex<HashMap<Collection, Arc<Watched>>>,
    crds: Once<(String, String), CrdRead>,
    tasks: Mutex<Vec<AbortOnDropHandle<()>>>,
    notices: UnboundedSender<Notice>,
}

impl Cache {
    /// CRDs and module ConfigMaps are not kept here, but there are notices of them too.
    pub(crate) fn new(api: Api, options: &Options, notices: UnboundedSender<Notice>) -> Self {
        let (watched, crds, tasks) = Default::default();
        let cache = Self {
            api,
            scope: options.namespace.clone(),
            reads_nodes: options.reads_nodes,
            watched,
            crds,
            tasks,
            notices,
        };
        cache.pass_on::<CustomResourceDefinition>(CRD, Config::default());
        cache.pass_on::<ConfigMap>(CONFIG_MAP, Config::default().labels(MODULE_LABEL));
        cache
    }

    /// Gives notice of each object that comes, changes or goes after the first list.
    fn pass_on<K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static>(
        &self,
        kind: &'static str,
        only: Config,
    ) {
        let (notices, mut is_listed) = (self.notices.clone(), false);
        let objects = kube::Api::<PartialObjectMeta<K>>::all(self.api.client.clone());
        self.start(follow(kind, objects, only, move |event| match event {
            Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object))
                if is_listed =>
            {
                let key = Key::new(
                    "",
                    kind,
                    &object.namespace().unwrap_or_default(),
                    &object.name_any(),
                );
                drop(notices.send(Notice {
                    key,
                    clusters: BTreeSet::new(),
                }));
            }
            event => is_listed |= matches!(event, Ok(Event::InitDone)),
        }));
    }

    fn start(&self, watch: impl Future<Output = ()> + Send + 'static) {
        lock(&self.tasks).push(AbortOnDropHandle::new(spawn(watch)));
    }

    /// Starts to watch, and does not wait.
    pub(crate) fn watch(&self, collection: Collection) {
        self.watched(collection);
    }

    pub(crate) fn forget_crds(&self, group: &str) {
        self.crds.forget(|(of, _)| of == group);
    }

    pub(crate) fn find(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<Arc<Value>>, ApiError> {
        Ok(self
            .read(collection, |table| table.get(key).map(Entry::object))?
            .map(Arc::new))
    }

    /// This very object as it is now, and not a namesake.
    pub(crate) fn latest(&self, object: &Value) -> Result<Option<Arc<Value>>, ApiError> {
        let found = self.find(Collection::of(object), &Key::of(object))?;
        Ok(found.filter(|found| found["metadata"]["uid"] == object["metadata"]["uid"]))
    }

    pub(crate) fn revision(
        &self,
        collection: Collection,
        key: &Key,
    ) -> Result<Option<u64>, ApiError> {
        self.read(collection, |table| {
            table.get(key).map(|entry| entry.revision)
        })
    }

    /// The objects whose JSON holds `word`. Those without a namespace count as being in `""`.
    pub(crate) fn mentioning(
        &self,
        collection: Collection,
        word: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let namespace = collection.namespace.clone().unwrap_or_default();
        self.read(collection, |table| {
            table
                .in_namespace(&namespace)
                .filter(|entry| entry.mentions(word))
                .map(Entry::object)
                .collect()
        })
    }

    /// [`Self::mentioning`], in every namespace that the collection covers.
    pub(crate) fn everywhere(
        &self,
        collection: Collection,
        word: &str,
    ) -> Result<Vec<Value>, ApiError> {
        self.read(collection, |table| {
            table
                .all()
                .filter(|entry| entry.mentions(word))
                .map(Entry::object)
                .collect()
        })
    }

    /// The providers' objects, of every kind met so far, that carry a Cluster's name label.
    pub(crate) fn provider_objects(&self, cluster: &Key) -> BTreeMap<Key, Value> {
        let is_providers = |collection: &Collection| collection.api_version != keys::API_VERSION;
        let watched: Vec<_> = lock(&self.watched)
            .iter()
            .filter(|(it, _)| is_providers(it))
            .map(|(_, it)| it.clone())
            .collect();
        let members = |table: &mut Table| {
            table
                .of_cluster(cluster)
                .map(Entry::object)
                .collect::<Vec<_>>()
        };
        watched
            .iter()
            .flat_map(|watched| watched.with(members))
            .map(|object| (Key::of(&object), object))
            .collect()
    }

    /// At the version that a kind's contract names, unless it is being watched at another.
    pub(crate) fn any_collection(&self, key: &Key) -> Result<Collection, ReadError> {
        let version_of = |(collection, watched): (&Collection, &Arc<Watched>)| {
            let (group, version) = split_api_version(&collection.api_version);
            (group == key.group && collection.kind == key.kind && watched.is_listed())
                .then(|| version.to_owned())
        };
        let version = lock(&self.watched).iter().filter_map(version_of).max();
        Collection::holding(key, version.as_deref(), self)
    }

    /// Takes in the answer to a write.
    pub(crate) fn learn(&self, object: Value) {
        self.watched(Collection::of(&object))
            .with(|table| table.learn(object));
    }

    pub(crate) fn learn_deletion(&self, object: &Value) {
        self.watched(Collection::of(object))
            .with(|table| table.remove_unless_newer(&Key::of(object), revision(object)));
    }

    /// Brings one object up to date from the API server.
    pub(crate) fn refresh(&self, object: &Value) -> Result<(), ApiError> {
        let (listed, revision) = self
            .api
            .named(&Collection::of(object), text(&object["metadata"]["name"]))?;
        self.read(Collection::of(object), |table| {
            table.learn_list(vec![Key::of(object)], listed, revision)
        })
    }

    /// Brings the objects with a Cluster's name label up to date from the API server.
    pub(crate) fn refresh_members(
        &self,
        collection: Collection,
        cluster: &Key,
    ) -> Result<(), ApiError> {
        let (listed, revision) = self.api.members(&collection, &cluster.name)?;
        self.read(collection, |table| {
            table.learn_list(
                table
                    .of_cluster(cluster)
                    .map(|entry| entry.key.clone())
                    .collect(),
                listed,
                revision,
            );
        })
    }

    fn read<T>(
        &self,
        collection: Collection,
        visit: impl FnOnce(&mut Table) -> T,
    ) -> Result<T, ApiError> {
        let watched = self.watched(collection);
        watched.wait_until_listed()?;
        Ok(watched.with(visit))
    }

    fn watched(&self, collection: Collection) -> Arc<Watched> {
        let mut all = lock(&self.watched);
        let watched = all
            .entry(collection.within(self.scope.as_deref()))
            .or_insert_with_key(|collection| {
                let watched = Arc::new(Watched::new(collection.clone(), self.notices.clone()));
                self.start(watched.clone().follow(self.api.clone()));
                watched
            });
        watched.clone()
    }
}

impl Objects for Cache {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        Ok(self.find(Collection::holding(key, version, self)?, key)?)
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::core(kind, Some(&cluster.namespace));
        Ok(self.read(collection, |table| {
            table
                .of_cluster(cluster)
                .map(|entry| Arc::new(entry.object()))
                .collect()
        })?)
    }

    fn crd(&self, group: &str, kind: &str) -> CrdRead {
        let key = (group.to_owned(), kind.to_owned());
        let crd = self
            .crds
            .get(key.clone(), || Ok(self.api.crd(group, kind)?));
        // Discovery lags behind a new CRD, so its absence cannot be kept until the next notice.
        if !matches!(crd, Ok(Some(_))) {
            self.crds.forget(|known| *known == key);
        }
        crd
    }

    fn kubelet_versions(
        &self,
        cluster: &Key,
        nodes: &[&str],
    ) -> Result<Option<Vec<String>>, ReadError> {
        self.reads_nodes
            .then(|| self.api.kubelet_versions(cluster, nodes))
            .transpose()
    }
}
