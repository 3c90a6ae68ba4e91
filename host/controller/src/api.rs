//! Requests to the API server, for objects of any kind.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use capi_topology::{Crd, Key, ReadError, json::text, keys, split_api_version};
use kube::{
    Client,
    api::{ApiResource, DeleteParams, GetParams, ListParams, Patch, PatchParams, Preconditions},
    core::Request,
};
use serde_json::{Value, json};

use crate::{
    lock,
    object::{FIELD_MANAGER, mended_managers, name, revision, slim},
};

/// For plain patches. What `capi-topology` does not own, a later apply cannot drop.
const PATCH_MANAGER: &str = "capi-wasm";
pub(crate) const RUNTIME_GROUP: &str = "runtime.cluster.x-k8s.io";
const PAGE_SIZE: u32 = 500;
/// The API server gives up after a minute; this is for one that has gone silent.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    /// `None` if the API server did not answer.
    pub(crate) code: Option<u16>,
    pub(crate) message: String,
}

impl ApiError {
    pub(crate) fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub(crate) fn unanswered(message: &str) -> Self {
        Self { code: None, message: message.to_owned() }
    }

    pub(crate) fn unserved(what: impl std::fmt::Display) -> Self {
        Self { code: Some(404), message: format!("the API server does not serve {what}") }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let code = if let kube::Error::Api(status) = &error { Some(status.code) } else { None };
        Self { code, message: capi_management::ApiError::from(error).to_string() }
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        kube::Error::BuildRequest(error).into()
    }
}

impl From<ApiError> for ReadError {
    fn from(error: ApiError) -> Self {
        Self(error.message)
    }
}

/// The objects of one kind at one API version, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Collection {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) namespace: Option<String>,
}

impl Collection {
    pub(crate) fn new(api_version: &str, kind: &str, namespace: Option<&str>) -> Self {
        let (group, version) = split_api_version(api_version);
        Self { group: group.into(), version: version.into(), kind: kind.into(), namespace: namespace.map(Into::into) }
    }

    pub(crate) fn holding(key: &Key, version: &str) -> Self {
        Self::new(&format!("{}/{version}", key.group), &key.kind, Some(&key.namespace))
    }

    pub(crate) fn of(object: &Value) -> Self {
        Self::new(text(&object["apiVersion"]), text(&object["kind"]), object["metadata"]["namespace"].as_str())
    }

    /// What a reader of one namespace, or of all if `scope` is `None`, lists to see this collection.
    pub(crate) fn within(self, scope: Option<&str>) -> Self {
        Self { namespace: scope.and(self.namespace), ..self }
    }

    pub(crate) fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
    }

    /// A management cluster can do without these kinds, and then has no such objects.
    pub(crate) fn is_optional(&self) -> bool {
        matches!((&*self.group, &*self.kind), (keys::GROUP, "MachinePool") | (RUNTIME_GROUP, "ExtensionConfig"))
    }

    pub(crate) fn list_failure(&self, error: ApiError) -> ApiError {
        match error.is_not_found() {
            true => ApiError::unserved(format_args!("{} of {}", self.kind, self.api_version())),
            false => ApiError { message: format!("cannot list {} objects: {error}", self.kind), ..error },
        }
    }
}

/// Every object that it returns has been through [`slim`].
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
    /// By group and kind.
    plurals: Arc<Mutex<HashMap<(String, String), String>>>,
}

impl Api {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, plurals: Arc::default() }
    }

    /// The objects, and the resource version at which they were listed.
    pub(crate) async fn list(&self, of: &Collection, params: ListParams) -> Result<(Vec<Value>, u64), ApiError> {
        let (path, mut params) = (self.path(of).await?, params.limit(PAGE_SIZE));
        let mut objects = Vec::new();
        loop {
            let page = timed(self.client.request::<Value>(path.list(&params)?)).await;
            let mut page = page.map_err(|error| of.list_failure(error))?;
            if let Value::Array(items) = page["items"].take() {
                objects.extend(items.into_iter().map(slim));
            }
            match text(&page["metadata"]["continue"]) {
                "" => return Ok((objects, revision(&page))),
                token => params.continue_token = Some(token.to_owned()),
            }
        }
    }

    /// `None` if no such kind is served.
    pub(crate) async fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ApiError> {
        let Some(plural) = self.plural(group, kind).await? else { return Ok(None) };
        let crds = Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        match timed(self.client.request(crds.get(&format!("{plural}.{group}"), &GetParams::default())?)).await {
            Ok(crd) => Ok(Some(Arc::new(Crd::new(Arc::new(slim(crd)))))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A forced server-side apply. With a uid in the body it cannot bring a deleted object back.
    pub(crate) async fn apply(&self, body: &Value, dry_run: bool) -> Result<Value, ApiError> {
        let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force() };
        let request = self.path(&Collection::of(body)).await?.patch(name(body), &params, &Patch::Apply(body))?;
        timed(self.client.request(request)).await.map(slim)
    }

    /// A merge patch that fails with a conflict unless the object is still as it was read.
    pub(crate) async fn patch(&self, object: &Value, mut patch: Value) -> Result<Value, ApiError> {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let params = PatchParams { field_manager: Some(PATCH_MANAGER.into()), ..PatchParams::default() };
        let path = self.path(&Collection::of(object)).await?;
        let request = match patch.get("status") {
            Some(_) => path.patch_subresource("status", name(object), &params, &Patch::Merge(&patch))?,
            None => path.patch(name(object), &params, &Patch::Merge(&patch))?,
        };
        timed(self.client.request(request)).await.map(slim)
    }

    /// See [`mended_managers`].
    pub(crate) async fn mend_managers(&self, object: &Value) -> Result<Value, ApiError> {
        let request = self.path(&Collection::of(object)).await?.get(name(object), &GetParams::default())?;
        let whole: Value = timed(self.client.request(request)).await?;
        self.patch(&whole, json!({"metadata": {"managedFields": mended_managers(&whole)}})).await
    }

    /// Deletes this very object, and not a namesake. Returns it if finalizers hold it back.
    pub(crate) async fn delete(&self, object: &Value) -> Result<Option<Value>, ApiError> {
        let uid = Some(text(&object["metadata"]["uid"]).to_owned());
        let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let request = self.path(&Collection::of(object)).await?.delete(name(object), &params)?;
        match timed(self.client.request::<Value>(request)).await {
            Ok(answer) => Ok(answer["metadata"].get("finalizers").is_some().then(|| slim(answer))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn resource(&self, of: &Collection) -> Result<ApiResource, ApiError> {
        let plural = self.plural(&of.group, &of.kind).await?;
        let plural = plural.ok_or_else(|| ApiError::unserved(format_args!("{}.{}", of.kind, of.group)))?;
        let Collection { group, version, kind, .. } = of.clone();
        Ok(ApiResource { api_version: of.api_version(), group, version, kind, plural })
    }

    async fn path(&self, of: &Collection) -> Result<Request, ApiError> {
        let ApiResource { api_version, plural, .. } = self.resource(of).await?;
        Ok(Request::new(match &of.namespace {
            Some(namespace) => format!("/apis/{api_version}/namespaces/{namespace}/{plural}"),
            None => format!("/apis/{api_version}/{plural}"),
        }))
    }

    async fn plural(&self, group: &str, kind: &str) -> Result<Option<String>, ApiError> {
        let wanted = (group.to_owned(), kind.to_owned());
        if let Some(plural) = lock(&self.plurals).get(&wanted) {
            return Ok(Some(plural.clone()));
        }
        let groups = timed(self.client.list_api_groups()).await?.groups;
        for version in groups.into_iter().filter(|served| served.name == group).flat_map(|served| served.versions) {
            let resources = timed(self.client.list_api_group_resources(&version.group_version)).await?.resources;
            let resources = resources.into_iter().filter(|resource| !resource.name.contains('/'));
            let mut plurals = lock(&self.plurals);
            plurals.extend(resources.map(|resource| ((group.to_owned(), resource.kind), resource.name)));
            if let Some(plural) = plurals.get(&wanted) {
                return Ok(Some(plural.clone()));
            }
        }
        Ok(None)
    }
}

/// The version at which to read a kind when nothing names one.
pub(crate) fn contract_version(
    key: &Key,
    crd: impl FnOnce() -> Result<Option<Arc<Crd>>, ReadError>,
) -> Result<String, ReadError> {
    if key.group == keys::GROUP {
        return Ok(split_api_version(keys::API_VERSION).1.to_owned());
    }
    let kind = format!("{}.{}", key.kind, key.group);
    let crd = crd()?.ok_or_else(|| ApiError::unserved(&kind))?;
    let version = crd.preferred_version().map(str::to_owned);
    version.ok_or_else(|| ReadError(format!("the CRD of {kind} has no contract label, such as {}", keys::API_VERSION)))
}

pub(crate) async fn timed<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let silent = |_| ApiError::unanswered("the API server did not answer in time");
    Ok(tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(silent)??)
}
