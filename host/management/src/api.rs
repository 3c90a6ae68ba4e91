//! Requests to the API server, for objects of any kind.

use std::{sync::Arc, time::Duration};

use capi_topology::{Crd, json::text, keys, split_api_version};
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
    wait,
};

/// For plain patches. What `capi-topology` does not own, a later apply cannot drop.
const PATCH_MANAGER: &str = "capi-wasm";
const PAGE_SIZE: u32 = 500;
/// The API server gives up after a minute; this is for one that has gone silent.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// Every object that it returns has been through [`slim`]. Clones share what they have discovered.
#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// No write starts or goes on without it.
    pub lease_guard: LeaseGuard,
    /// By group and kind.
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
        let (api, mut params, mut objects) =
            (self.objects(of)?, params.limit(PAGE_SIZE), Vec::new());
        loop {
            let page = match ask(api.list(&params)) {
                Err(error) if of.is_empty_by(&error) => return Ok((objects, 0)),
                page => page.map_err(|error| of.list_failure(error))?,
            };
            objects.extend(page.items.into_iter().map(keep));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((
                    objects,
                    page.metadata
                        .resource_version
                        .and_then(|it| it.parse().ok())
                        .unwrap_or(0),
                ));
            }
        }
    }

    pub fn get(&self, of: &Collection, name: &str) -> Result<Option<Value>, ApiError> {
        Ok(if_found(ask(self.objects(of)?.get(name)))?.map(slim))
    }

    /// `None` if no such kind is served.
    pub fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ApiError> {
        let Some(plural) = wait(self.plural(group, kind))? else {
            return Ok(None);
        };
        let crds = Collection::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None);
        Ok(self
            .get(&crds, &format!("{plural}.{group}"))?
            .map(|crd| Arc::new(Crd::new(Arc::new(crd)))))
    }

    /// A forced server-side apply. With a uid in the body it cannot bring a deleted object back.
    pub fn apply(&self, body: &Value, dry_run: bool) -> Result<Value, ApiError> {
        let params = PatchParams {
            dry_run,
            ..PatchParams::apply(keys::FIELD_MANAGER).force()
        };
        self.write(self.objects(&Collection::of(body))?.patch(
            name(body),
            &params,
            &Patch::Apply(body),
        ))
        .map(slim)
    }

    /// A merge patch that fails with a conflict unless the object is still as it was read.
    pub fn patch(&self, object: &Value, mut patch: Value) -> Result<Value, ApiError> {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let params = PatchParams {
            field_manager: Some(PATCH_MANAGER.into()),
            ..PatchParams::default()
        };
        let api = self.objects(&Collection::of(object))?;
        match patch.get("status") {
            Some(_) => self
                .write(api.patch_status(name(object), &params, &Patch::Merge(&patch)))
                .map(slim),
            None => self
                .write(api.patch(name(object), &params, &Patch::Merge(&patch)))
                .map(slim),
        }
    }

    /// The topology's own fields of an object, as a body to apply.
    pub fn last_applied(&self, object: &Value) -> Result<Value, ApiError> {
        Ok(managers::last_applied(&self.whole(object)?))
    }

    fn whole(&self, object: &Value) -> Result<Value, ApiError> {
        Ok(json!(ask(self
            .objects(&Collection::of(object))?
            .get(name(object)))?))
    }

    /// For an object whose managers are [lost](managers::Managers::Lost).
    pub fn mend_managers(&self, object: &Value) -> Result<Value, ApiError> {
        let whole = self.whole(object)?;
        self.patch(
            &whole,
            json!({"metadata": {"managedFields": managers::mended(&whole)}}),
        )
    }

    /// Deletes this very object, and not a namesake. Returns it if finalizers hold it back.
    pub fn delete(&self, object: &Value) -> Result<Option<Value>, ApiError> {
        let uid = Some(text(&object["metadata"]["uid"]).to_owned());
        let params = DeleteParams::default().preconditions(Preconditions {
            uid,
            resource_version: None,
        });
        let answer = if_found(
            self.write(
                self.objects(&Collection::of(object))?
                    .delete(name(object), &params),
            ),
        )?;
        Ok(answer
            .and_then(|answer| answer.left())
            .filter(|left| left.metadata.finalizers.is_some())
            .map(slim))
    }

    fn write<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        wait(self.lease_guard.bound(within(REQUEST_TIMEOUT, request)))?
    }

    fn objects(&self, of: &Collection) -> Result<kube::Api<DynamicObject>, ApiError> {
        wait(self.discover(of))
    }

    /// kube's handle on a collection. Only a provider's kind takes requests, to find its plural.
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
        if !self.plurals.contains_key(&wanted) {
            let groups = within(REQUEST_TIMEOUT, self.client.list_api_groups())
                .await?
                .groups;
            for version in groups
                .into_iter()
                .filter(|served| served.name == group)
                .flat_map(|served| served.versions)
            {
                let listed = within(
                    REQUEST_TIMEOUT,
                    self.client.list_api_group_resources(&version.group_version),
                );
                for resource in listed
                    .await?
                    .resources
                    .into_iter()
                    .filter(|resource| !resource.name.contains('/'))
                {
                    self.plurals
                        .insert((group.to_owned(), resource.kind), resource.name);
                }
                if self.plurals.contains_key(&wanted) {
                    break;
                }
            }
        }
        Ok(self.plurals.get(&wanted))
    }
}

/// The request's answer, unless it takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, ApiError> {
    Ok(tokio::time::timeout(limit, request)
        .await
        .map_err(|_| ApiError::Silent)??)
}

pub(crate) fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    wait(within(REQUEST_TIMEOUT, request))
}

/// A kind that is not served answers 404 too, but not with the reason that kube's `get_opt` looks for.
fn if_found<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    answer.map(Some).or_else(|error| {
        if error.is_not_found() {
            Ok(None)
        } else {
            Err(error)
        }
    })
}

/// The resource version. Those of one kind are ordered.
pub fn revision(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"])
        .parse()
        .unwrap_or(0)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
