//! The one interface through which classes, templates and current state are read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde_json::Value;

use crate::{
    Crd,
    diagnostic::suggestion,
    json::text,
    keys,
    view::{ClusterObject, Object, Reference},
};

/// What identifies an object, whatever its API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(object: &Value) -> Self {
        let object = Object(object);
        Self::new(
            object.api_group(),
            object.kind(),
            object.namespace(),
            object.name(),
        )
    }

    /// The key that a reference of either contract names. `namespace` is that of the object that holds it.
    pub fn referred_to(reference: &Value, namespace: &str) -> Self {
        Reference(reference).key(namespace)
    }

    /// Whether this is an object of one of Cluster API's own kinds.
    pub fn is(&self, kind: &str) -> bool {
        self.group == keys::GROUP && self.kind == kind
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// Splits an `apiVersion` into its group and its version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// A read that failed. It never stands for "absent".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

/// Files, an API server or a controller's caches. Cluster API's own kinds come back as v1beta2.
pub trait Objects: Sync {
    /// An API server converts the object to `version`; files give it as it was written. Without a version, the
    /// newest that the CRD's contract labels name is used.
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError>;

    /// The MachineDeployments, MachinePools, MachineSets or Machines (`kind`) that carry a Cluster's name label.
    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError>;

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError>;

    /// The kubelet versions of those of a workload cluster's `nodes` that exist. `None` if Nodes cannot be read.
    fn kubelet_versions(
        &self,
        _cluster: &Key,
        _nodes: &[&str],
    ) -> Result<Option<Vec<String>>, ReadError> {
        Ok(None)
    }

    /// Advice for someone who named an object that does not exist.
    fn instead_of(&self, _missing: &Key) -> Option<String> {
        None
    }
}

/// Objects held in memory.
#[derive(Clone, Default)]
pub struct ObjectSet {
    objects: BTreeMap<Key, Arc<Value>>,
    /// For each Cluster, the objects of Cluster API's own kinds that carry its name label.
    by_cluster: BTreeMap<Key, BTreeSet<Key>>,
    /// By the group and kind that they define.
    crds: BTreeMap<(String, String), Arc<Crd>>,
}

impl ObjectSet {
    /// Adds an object, in place of any with the same key.
    pub fn insert(&mut self, object: Arc<Value>) {
        let key = Key::of(&object);
        if let Some(replaced) = self.objects.get(&key)
            && let Some(cluster) = cluster_of(&key, replaced)
        {
            self.by_cluster.entry(cluster).or_default().remove(&key);
        }
        if let Some(cluster) = cluster_of(&key, &object) {
            self.by_cluster
                .entry(cluster)
                .or_default()
                .insert(key.clone());
        }
        if key.group == "apiextensions.k8s.io" && key.kind == "CustomResourceDefinition" {
            let spec = &object["spec"];
            let group = text(&spec["group"]).to_owned();
            let kind = text(&spec["names"]["kind"]).to_owned();
            let crd = Arc::new(Crd::new(object.clone()));
            self.crds.insert((group, kind), crd);
        }
        self.objects.insert(key, object);
    }

    pub fn find(&self, key: &Key) -> Option<&Arc<Value>> {
        self.objects.get(key)
    }

    /// In key order, so that nothing depends on the order of documents.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects.iter()
    }

    /// The Clusters that have a managed topology.
    pub fn clusters(&self) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.iter()
            .filter(|(key, object)| key.is("Cluster") && ClusterObject(object).has_topology())
    }
}

fn cluster_of(key: &Key, object: &Value) -> Option<Key> {
    if key.group != keys::GROUP {
        return None;
    }
    let name = Object(object).label(keys::CLUSTER_NAME)?;
    Some(Key::new(keys::GROUP, "Cluster", &key.namespace, name))
}

impl Objects for ObjectSet {
    fn get(&self, key: &Key, _version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        Ok(self.find(key).cloned())
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let Some(members) = self.by_cluster.get(cluster) else {
            return Ok(Vec::new());
        };
        Ok(members
            .iter()
            .filter(|key| key.kind == kind)
            .map(|key| self.objects[key].clone())
            .collect())
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        Ok(self.crds.get(&(group.to_owned(), kind.to_owned())).cloned())
    }

    fn instead_of(&self, missing: &Key) -> Option<String> {
        let of_kind = || self.objects.keys().filter(|key| key.kind == missing.kind);
        if let Some(other) = of_kind().find(|key| key.name == missing.name) {
            if other.group != missing.group {
                return Some(format!("there is one in the API group {}", other.group));
            }
            return Some(format!("there is one in the namespace {}", other.namespace));
        }
        let in_namespace = of_kind().filter(|key| key.namespace == missing.namespace);
        suggestion(&missing.name, in_namespace.map(|key| key.name.as_str()))
    }
}

/// What `under` would hold if `over` were applied to it.
pub struct Overlay<'a> {
    pub over: &'a ObjectSet,
    pub under: &'a dyn Objects,
}

impl Objects for Overlay<'_> {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        match self.over.find(key) {
            Some(object) => Ok(Some(object.clone())),
            None => self.under.get(key, version),
        }
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let mut members = self.under.of_cluster(kind, cluster)?;
        members.retain(|object| self.over.find(&Key::of(object)).is_none());
        members.extend(self.over.of_cluster(kind, cluster)?);
        Ok(members)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        match self.over.crd(group, kind)? {
            Some(crd) => Ok(Some(crd)),
            None => self.under.crd(group, kind),
        }
    }

    fn instead_of(&self, missing: &Key) -> Option<String> {
        self.over
            .instead_of(missing)
            .or_else(|| self.under.instead_of(missing))
    }
}
