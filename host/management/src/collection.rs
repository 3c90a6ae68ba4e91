//! What one list or watch covers.

use capi_topology::{Key, Objects, ReadError, json::text, keys};
use serde_json::Value;

use crate::{ApiError, view::metadata};

/// The objects of one kind at one API version, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
}

impl Collection {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
        }
    }

    /// One of Cluster API's own kinds.
    pub fn core(kind: &str, namespace: Option<&str>) -> Self {
        Self::new(keys::API_VERSION, kind, namespace)
    }

    pub fn extension_configs() -> Self {
        Self::new("runtime.cluster.x-k8s.io/v1beta2", "ExtensionConfig", None)
    }

    /// The collection that holds this object, at this version of its API group.
    pub fn at(key: &Key, version: &str) -> Self {
        let api_version = format!("{}/{version}", key.group);
        Self::new(&api_version, &key.kind, Some(&key.namespace))
    }

    /// Like [`Self::at`], but if no version is given it takes the one that the contract label of the kind's CRD names.
    pub fn holding(
        key: &Key,
        version: Option<&str>,
        objects: &dyn Objects,
    ) -> Result<Self, ReadError> {
        if let Some(version) = version {
            return Ok(Self::at(key, version));
        }
        if key.group == keys::GROUP {
            return Ok(Self::core(&key.kind, Some(&key.namespace)));
        }
        let kind = format!("{}.{}", key.kind, key.group);
        let Some(crd) = objects.crd(&key.group, &key.kind)? else {
            return Err(ApiError::Unserved(kind).into());
        };
        let Some(version) = crd.preferred_version() else {
            return Err(ApiError::NoContract(kind).into());
        };
        Ok(Self::at(key, version))
    }

    pub fn of(object: &Value) -> Self {
        Self::new(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            metadata(object).namespace(),
        )
    }

    /// Widens the collection to all namespaces if the reader has no `scope`, so that one list or watch serves them all.
    pub fn within(mut self, scope: Option<&str>) -> Self {
        if scope.is_none() {
            self.namespace = None;
        }
        self
    }

    /// Whether the error only says that the cluster does without this optional kind, and so has no such objects.
    pub fn is_empty_by(&self, error: &ApiError) -> bool {
        error.is_not_found() && matches!(&*self.kind, "MachinePool" | "ExtensionConfig")
    }

    /// Names this collection in the error of a list that failed.
    pub fn list_failure(&self, cause: ApiError) -> ApiError {
        if cause.is_not_found() {
            return ApiError::Unserved(format!("{} of {}", self.kind, self.api_version));
        }
        ApiError::List {
            kind: self.kind.clone(),
            cause: Box::new(cause),
        }
    }
}
