//! ExtensionConfigs, as much of them as a caller needs.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use capi_hooks::Settings;
use capi_modules::api_error;
use k8s_openapi::{ByteString, api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    core::{Selector, SelectorExt},
};
use moka::sync::Cache;
use serde::Deserialize;
use tokio::runtime::Handle;

/// A fleet shares one reading, and a changed ExtensionConfig or namespace label still takes effect promptly.
const FRESH_FOR: Duration = Duration::from_secs(10);
const API_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Deserialize)]
pub(crate) struct ExtensionConfig {
    pub(super) spec: Spec,
    #[serde(default)]
    pub(super) status: Status,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) client_config: ClientConfig,
    namespace_selector: Option<LabelSelector>,
    #[serde(default)]
    settings: Settings,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClientConfig {
    pub(super) url: Option<String>,
    pub(super) service: Option<Service>,
    pub(super) ca_bundle: Option<ByteString>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Service {
    namespace: String,
    name: String,
    #[serde(default)]
    path: String,
    port: Option<u16>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Status {
    #[serde(default)]
    pub(super) handlers: Vec<Handler>,
}

/// What Cluster API's discovery found.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Handler {
    pub(super) name: String,
    pub(super) request_hook: RequestHook,
    #[serde(default)]
    pub(super) timeout_seconds: u64,
    #[serde(default)]
    pub(super) failure_policy: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct RequestHook {
    pub(super) hook: String,
}

impl ExtensionConfig {
    /// The patch's settings laid over this config's.
    pub(crate) fn settings_under<'s>(&self, patch: &'s Settings) -> Cow<'s, Settings> {
        if self.spec.settings.is_empty() {
            return Cow::Borrowed(patch);
        }
        Cow::Owned(self.spec.settings.iter().chain(patch).map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl Service {
    pub(super) fn url(&self) -> String {
        let (port, path) = (self.port.unwrap_or(443), self.path.trim_start_matches('/'));
        format!("https://{}.{}.svc:{port}/{path}", self.name, self.namespace)
    }
}

/// Reads ExtensionConfigs and the namespace labels that they select on.
pub(super) struct Configs {
    client: Client,
    runtime: Handle,
    configs: Cache<String, Option<Arc<ExtensionConfig>>>,
    namespace_labels: Cache<String, Arc<BTreeMap<String, String>>>,
}

impl Configs {
    pub(super) fn new(client: Client, runtime: Handle) -> Self {
        Self {
            client,
            runtime,
            configs: Cache::builder().time_to_live(FRESH_FOR).build(),
            namespace_labels: Cache::builder().time_to_live(FRESH_FOR).build(),
        }
    }

    /// The config of that name, if there is one. It is an error if it does not select the namespace.
    pub(super) fn get(&self, name: &str, namespace: &str) -> Result<Option<Arc<ExtensionConfig>>, String> {
        let config = self.configs.try_get_with_by_ref(name, || self.read(name));
        let config = config.map_err(|why| format!("cannot read the ExtensionConfig {name}: {why}"))?;
        let Some(selector) = config.as_ref().and_then(|config| config.spec.namespace_selector.clone()) else {
            return Ok(config);
        };
        let selector = Selector::try_from(selector)
            .map_err(|error| format!("the namespaceSelector of the ExtensionConfig {name} is invalid: {error}"))?;
        if selector.selects_all() || selector.matches(&*self.labels(namespace)?) {
            return Ok(config);
        }
        Err(format!("the namespaceSelector of the ExtensionConfig {name} does not match the namespace {namespace}"))
    }

    fn read(&self, name: &str) -> Result<Option<Arc<ExtensionConfig>>, String> {
        let kind = GroupVersionKind::gvk("runtime.cluster.x-k8s.io", "v1beta2", "ExtensionConfig");
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &ApiResource::from_gvk(&kind));
        // A cluster without the CRD answers 404 too, but not with the reason that `get_opt` looks for.
        let found = self.ask(async {
            match api.get(name).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                found => found.map(Some),
            }
        })?;
        found.map(|object| serde_json::from_value(object.data)).transpose().map_err(|error| error.to_string())
    }

    fn labels(&self, namespace: &str) -> Result<Arc<BTreeMap<String, String>>, String> {
        let read = || {
            let found = self.ask(Api::<Namespace>::all(self.client.clone()).get(namespace))?;
            Ok::<_, String>(Arc::new(found.metadata.labels.unwrap_or_default()))
        };
        let labels = self.namespace_labels.try_get_with_by_ref(namespace, read);
        labels.map_err(|why| format!("cannot read the namespace {namespace}: {why}"))
    }

    fn ask<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(API_TIMEOUT, request).await });
        answer.map_err(|_| "the API server did not answer".to_owned())?.map_err(|error| api_error(&error))
    }
}
