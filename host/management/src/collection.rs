//! What one list or watch covers.

use capi_topology::{Key, Objects, ReadError, json::text, keys};
use serde_json::Value;

use crate::ApiError;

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

    pub fn at(key: &Key, version: &str) -> Self {
        Self::new(
            &format!("{}/{version}", key.group),
            &key.kind,
            Some(&key.namespace),
        )
    }

    /// Without a version, at the one that the kind's contract names.
    pub fn holding(
        key: &Key,
        version: Option<&str>,
        objects: &dyn Objects,
    ) -> Result<Self, ReadError> {
        let kind = || format!("{}.{}", key.kind, key.group);
        match version {
            Some(version) => Ok(Self::at(key, version)),
            None if key.group == keys::GROUP => Ok(Self::core(&key.kind, Some(&key.namespace))),
            None => {
                let crd = objects
                    .crd(&key.group, &key.kind)?
                    .ok_or_else(|| ApiError::Unserved(kind()))?;
                Ok(Self::at(
                    key,
                    crd.preferred_version()
                        .ok_or_else(|| ApiError::NoContract(kind()))?,
                ))
            }
        }
    }

    pub fn of(object: &Value) -> Self {
        Self::new(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            object["metadata"]["namespace"].as_str(),
        )
    }

    /// What a reader of one namespace, or of all if `scope` is `None`, lists to see this collection.
    pub fn within(self, scope: Option<&str>) -> Self {
        Self {
            namespace: scope.and(self.namespace),
            ..self
        }
    }

    /// Whether the error only says that the cluster does without this optional kind, and so has no such objects.
    pub fn is_empty_by(&self, error: &ApiError) -> bool {
        error.is_not_found() && matches!(&*self.kind, "MachinePool" | "ExtensionConfig")
    }

    pub fn list_failure(&self, cause: ApiError) -> ApiError {
        match cause.is_not_found() {
            true => ApiError::Unserved(format!("{} of {}", self.kind, self.api_version)),
            false => ApiError::List {
                kind: self.kind.clone(),
                cause: Box::new(cause),
            },
        }
    }
}
