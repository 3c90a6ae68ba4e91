//! The one interface through which classes, templates and current state are read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde_json::Value;

use crate::{Crd, diagnostic::suggestion, json::text, keys};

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
        let (group, _) = split_api_version(text(&object["apiVersion"]));
        let metadata = &object["metadata"];
        Self::new(
            group,
            text(&object["kind"]),
            text(&metadata["namespace"]),
            text(&metadata["name"]),
        )
    }

    /// From a reference of either contract.
    pub fn referred_to(reference: &Value, namespace: &str) -> Self {
        let group = reference["apiGroup"]
            .as_str()
            .unwrap_or(split_api_version(text(&reference["apiVersion"])).0);
        Self::new(
            group,
            text(&reference["kind"]),
            namespace,
            text(&reference["name"]),
        )
    }

    /// Whether this is an object of one of Cluster API's own kinds.
    pub fn is(&self, kind: &str) -> bool {
        self.group == keys::GROUP && self.kind == kind
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

/// The group and the version.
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
    by_cluster: BTreeMap<Key, BTreeSet<Key>>,
    crds: BTreeMap<(String, String), Arc<Crd>>,
}

impl ObjectSet {
    /// Adds an object, in place of any with the same key.
    pub fn insert(&mut self, object: Arc<Value>) {
        let key = Key::of(&object);
        if let Some(cluster) = self
            .objects
            .get(&key)
            .and_then(|replaced| cluster_of(&key, replaced))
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
            let defined = (
                text(&spec["group"]).to_owned(),
                text(&spec["names"]["kind"]).to_owned(),
            );
            self.crds
                .insert(defined, Arc::new(Crd::new(object.clone())));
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
            .filter(|(key, object)| key.is("Cluster") && object["spec"]["topology"].is_object())
    }
}

fn cluster_of(key: &Key, object: &Value) -> Option<Key> {
    let name = object["metadata"]["labels"][keys::CLUSTER_NAME].as_str()?;
    (key.group == keys::GROUP).then(|| Key::new(keys::GROUP, "Cluster", &key.namespace, name))
}

impl Objects for ObjectSet {
    fn get(&self, key: &Key, _version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        Ok(self.find(key).cloned())
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let members = self.by_cluster.get(cluster).into_iter().flatten();
        Ok(members
            .filter(|key| key.kind == kind)
            .map(|key| self.objects[key].clone())
            .collect())
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        Ok(self.crds.get(&(group.to_owned(), kind.to_owned())).cloned())
    }

    fn instead_of(&self, missing: &Key) -> Option<String> {
        let of_kind = || self.objects.keys().filter(|key| key.kind == missing.kind);
        match of_kind().find(|key| key.name == missing.name) {
            Some(other) if other.group != missing.group => {
                Some(format!("there is one in the API group {}", other.group))
            }
            Some(other) => Some(format!("there is one in the namespace {}", other.namespace)),
            None => suggestion(
                &missing.name,
                of_kind()
                    .filter(|key| key.namespace == missing.namespace)
                    .map(|key| key.name.as_str()),
            ),
        }
    }
}

/// What `under` would hold if `over` were applied to it.
pub struct Overlay<'a> {
    pub over: &'a ObjectSet,
    pub under: &'a dyn Objects,
}

impl Objects for Overlay<'_> {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        self.over.find(key).map_or_else(
            || self.under.get(key, version),
            |object| Ok(Some(object.clone())),
        )
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let mut members = self.under.of_cluster(kind, cluster)?;
        members.retain(|object| self.over.find(&Key::of(object)).is_none());
        members.extend(self.over.of_cluster(kind, cluster)?);
        Ok(members)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        self.over
            .crd(group, kind)?
            .map_or_else(|| self.under.crd(group, kind), |crd| Ok(Some(crd)))
    }

    fn instead_of(&self, missing: &Key) -> Option<String> {
        self.over
            .instead_of(missing)
            .or_else(|| self.under.instead_of(missing))
    }
}
