//! Requests to the API server, for objects of any kind.

use std::{sync::Arc, time::Duration};

use capi_topology::{Crd, keys, split_api_version};
use kube::{
    Client,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
        Preconditions,
    },
};
use moka::sync::Cache;
use serde_json::{Value, json};

use crate::{
    ApiError, Collection, LeaseGuard,
    managers::{self, slim},
    view::metadata,
    wait,
};

/// The field manager of merge patches. It is not `capi-topology`, so that a later apply cannot drop their fields.
const PATCH_MANAGER: &str = "capi-wasm";
const PAGE_SIZE: u32 = 500;
/// The API server ends a request after a minute by itself, so this only catches a server that has gone silent.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// Every object that it returns has been through [`slim`]. Clones share what they have discovered.
#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// A write is refused, or abandoned if it has begun, once this guard has ended.
    pub lease_guard: LeaseGuard,
    /// The resource name of each provider kind that was discovered, by group and kind.
    plurals: Cache<(String, String), String>,
}

impl Api {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            lease_guard: LeaseGuard::default(),
            plurals: Cache::builder().build(),
        }
    }

    /// The objects, and the resource version at which they were listed.
    pub fn list(&self, of: &Collection, params: ListParams) -> Result<(Vec<Value>, u64), ApiError> {
        self.list_as(of, params, slim)
    }

    /// Gives a clone that writes only while this guard allows.
    pub fn under(&self, lease_guard: LeaseGuard) -> Self {
        Self {
            lease_guard,
            ..self.clone()
        }
    }

    /// [`Self::list`] for one name. It needs no right to `get`.
    pub fn named(&self, of: &Collection, name: &str) -> Result<(Vec<Value>, u64), ApiError> {
        self.list(
            of,
            ListParams::default().fields(&format!("metadata.name={name}")),
        )
    }

    /// [`Self::list`] for the objects with a Cluster's name label.
    pub fn members(&self, of: &Collection, cluster: &str) -> Result<(Vec<Value>, u64), ApiError> {
        self.list(
            of,
            ListParams::default().labels(&format!("{}={cluster}", keys::CLUSTER_NAME)),
        )
    }

    pub(crate) fn list_as(
        &self,
        of: &Collection,
        params: ListParams,
        keep: fn(DynamicObject) -> Value,
    ) -> Result<(Vec<Value>, u64), ApiError> {
        let api = self.objects(of)?;
        let mut params = params.limit(PAGE_SIZE);
        let mut objects = Vec::new();
        loop {
            let page = match ask(api.list(&params)) {
                Ok(page) => page,
                Err(error) if of.is_empty_by(&error) => return Ok((objects, 0)),
                Err(error) => return Err(of.list_failure(error)),
            };
            objects.extend(page.items.into_iter().map(keep));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let resource_version = page.metadata.resource_version.unwrap_or_default();
                return Ok((objects, resource_version.parse().unwrap_or(0)));
            }
        }
    }

    pub fn get(&self, of: &Collection, name: &str) -> Result<Option<Value>, ApiError> {
        let api = self.objects(of)?;
        let object = if_found(ask(api.get(name)))?;
        Ok(object.map(slim))
    }

    /// `None` if no such kind is served.
    pub fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ApiError> {
        let Some(plural) = wait(self.plural(group, kind))? else {
            return Ok(None);
        };
        let crds = Collection::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None);
        let crd = self.get(&crds, &format!("{plural}.{group}"))?;
        Ok(crd.map(|crd| Arc::new(Crd::new(Arc::new(crd)))))
    }

    /// A forced server-side apply. With a uid in the body it cannot bring a deleted object back.
    pub fn apply(&self, body: &Value, dry_run: bool) -> Result<Value, ApiError> {
        let params = PatchParams {
            dry_run,
            ..PatchParams::apply(keys::FIELD_MANAGER).force()
        };
        let api = self.objects(&Collection::of(body))?;
        let name = metadata(body).name();
        let applied = self.write(api.patch(name, &params, &Patch::Apply(body)))?;
        Ok(slim(applied))
    }

    /// A merge patch that fails with a conflict unless the object is still as it was read.
    pub fn patch(&self, object: &Value, mut patch: Value) -> Result<Value, ApiError> {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let params = PatchParams {
            field_manager: Some(PATCH_MANAGER.into()),
            ..PatchParams::default()
        };
        let api = self.objects(&Collection::of(object))?;
        let name = metadata(object).name();
        let patched = if patch.get("status").is_some() {
            self.write(api.patch_status(name, &params, &Patch::Merge(&patch)))?
        } else {
            self.write(api.patch(name, &params, &Patch::Merge(&patch)))?
        };
        Ok(slim(patched))
    }

    /// The topology's own fields of an object, as a body to apply.
    pub fn last_applied(&self, object: &Value) -> Result<Value, ApiError> {
        Ok(managers::last_applied(&self.whole(object)?))
    }

    /// The topology's own fields of an object, if its managers show them.
    pub fn applied_part(&self, object: &Value) -> Result<Option<Value>, ApiError> {
        Ok(managers::applied_part(&self.whole(object)?))
    }

    /// Reads the object again, with its `managedFields`.
    fn whole(&self, object: &Value) -> Result<Value, ApiError> {
        let api = self.objects(&Collection::of(object))?;
        let whole = ask(api.get(metadata(object).name()))?;
        Ok(json!(whole))
    }

    /// Rebuilds the `managedFields` of an object whose managers are [lost](managers::Managers::Lost).
    pub fn mend_managers(&self, object: &Value) -> Result<Value, ApiError> {
        let whole = self.whole(object)?;
        let patch = json!({"metadata": {"managedFields": managers::mended(&whole)}});
        self.patch(&whole, patch)
    }

    /// Deletes the object with this uid, and not a newer one of the same name. Returns it if finalizers hold it back.
    pub fn delete(&self, object: &Value) -> Result<Option<Value>, ApiError> {
        let uid = metadata(object).uid().unwrap_or_default();
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(uid.to_owned()),
            resource_version: None,
        });
        let api = self.objects(&Collection::of(object))?;
        let answer = self.write(api.delete(metadata(object).name(), &params));
        let Some(object_or_status) = if_found(answer)? else {
            return Ok(None);
        };
        match object_or_status.left() {
            Some(deleted) if deleted.metadata.finalizers.is_some() => Ok(Some(slim(deleted))),
            _ => Ok(None),
        }
    }

    fn write<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        wait(self.lease_guard.bound(within(REQUEST_TIMEOUT, request)))?
    }

    fn objects(&self, of: &Collection) -> Result<kube::Api<DynamicObject>, ApiError> {
        wait(self.discover(of))
    }

    /// Gives kube's handle on a collection. For a provider's kind, it first asks the API server for the resource name.
    pub(crate) async fn discover(
        &self,
        of: &Collection,
    ) -> Result<kube::Api<DynamicObject>, ApiError> {
        let (group, version) = split_api_version(&of.api_version);
        let mut resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &of.kind));
        if !matches!(
            group,
            "apiextensions.k8s.io" | "runtime.cluster.x-k8s.io" | keys::GROUP
        ) {
            let unserved = || ApiError::Unserved(format!("{}.{group}", of.kind));
            resource.plural = self.plural(group, &of.kind).await?.ok_or_else(unserved)?;
        }
        Ok(match &of.namespace {
            Some(namespace) => {
                kube::Api::namespaced_with(self.client.clone(), namespace, &resource)
            }
            None => kube::Api::all_with(self.client.clone(), &resource),
        })
    }

    async fn plural(&self, group: &str, kind: &str) -> Result<Option<String>, ApiError> {
        let wanted = (group.to_owned(), kind.to_owned());
        if let Some(plural) = self.plurals.get(&wanted) {
            return Ok(Some(plural));
        }
        let served = within(REQUEST_TIMEOUT, self.client.list_api_groups()).await?;
        let Some(served) = served.groups.iter().find(|served| served.name == group) else {
            return Ok(None);
        };
        for version in &served.versions {
            let request = self.client.list_api_group_resources(&version.group_version);
            for resource in within(REQUEST_TIMEOUT, request).await?.resources {
                let is_subresource = resource.name.contains('/');
                if !is_subresource {
                    let key = (group.to_owned(), resource.kind);
                    self.plurals.insert(key, resource.name);
                }
            }
            if self.plurals.contains_key(&wanted) {
                break;
            }
        }
        Ok(self.plurals.get(&wanted))
    }
}

/// Waits for the request's answer, but no longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, ApiError> {
    match tokio::time::timeout(limit, request).await {
        Ok(answer) => answer.map_err(ApiError::from),
        Err(_) => Err(ApiError::Silent),
    }
}

/// Makes a request that only reads, and blocks until it is answered.
pub(crate) fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    wait(within(REQUEST_TIMEOUT, request))
}

/// Turns any 404 into `None`. kube's `get_opt` does not do that for a kind that is not served.
fn if_found<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}

/// The object's [resource version](crate::view::ObjectMeta::resource_version).
pub fn revision(object: &Value) -> u64 {
    metadata(object).resource_version()
}
