//! ExtensionConfigs, with the fields that it takes to find and call their handlers.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use capi_hooks::Settings;
use k8s_openapi::{
    ByteString, api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    api::ObjectMeta,
    core::{ParseExpressionError, Selector, SelectorExt},
};
use moka::sync::Cache;
use serde::Deserialize;
use serde_json::Value;

use crate::{Api, ApiError, Collection, api::ask};

/// A fleet shares one reading, and a changed ExtensionConfig or namespace label still takes effect promptly.
const FRESH_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the ExtensionConfig {0}: {1}")]
    Unread(String, Arc<ApiError>),
    #[error("cannot read the namespace {0}: {1}")]
    Namespace(String, Arc<ApiError>),
    #[error("the namespaceSelector of the ExtensionConfig {0} is invalid: {1}")]
    Selector(String, Arc<ParseExpressionError>),
    #[error(
        "the namespaceSelector of the ExtensionConfig {name} does not match the namespace {namespace}"
    )]
    NotSelected { name: String, namespace: String },
}

#[derive(Debug, Deserialize)]
pub struct ExtensionConfig {
    metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub client_config: ClientConfig,
    #[serde(default)]
    namespace_selector: LabelSelector,
    #[serde(default)]
    settings: Settings,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub url: Option<String>,
    pub service: Option<Service>,
    pub ca_bundle: Option<ByteString>,
}

#[derive(Debug, Deserialize)]
pub struct Service {
    namespace: String,
    name: String,
    #[serde(default)]
    path: String,
    port: Option<u16>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Status {
    #[serde(default)]
    pub handlers: Vec<Handler>,
}

/// What Cluster API's discovery found.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    pub name: String,
    pub request_hook: RequestHook,
    #[serde(default)]
    pub timeout_seconds: u64,
    #[serde(default)]
    pub failure_policy: String,
}

#[derive(Debug, Deserialize)]
pub struct RequestHook {
    pub hook: String,
}

impl ExtensionConfig {
    pub fn parse(object: Value) -> Result<Self, ApiError> {
        serde_json::from_value(object).map_err(|error| ApiError::Client(Arc::new(error)))
    }

    /// The patch's settings laid over this config's.
    pub fn settings_under<'s>(&self, patch: &'s Settings) -> Cow<'s, Settings> {
        if self.spec.settings.is_empty() {
            return Cow::Borrowed(patch);
        }
        let mut settings = self.spec.settings.clone();
        settings.extend(patch.clone());
        Cow::Owned(settings)
    }
}

impl Service {
    pub fn url(&self) -> String {
        let port = self.port.unwrap_or(443);
        let path = self.path.trim_start_matches('/');
        format!("https://{}.{}.svc:{port}/{path}", self.name, self.namespace)
    }
}

/// Reads ExtensionConfigs and the namespace labels that they select on.
pub struct ExtensionConfigs {
    api: Api,
    configs: Cache<String, Option<Arc<ExtensionConfig>>>,
    namespace_labels: Cache<String, BTreeMap<String, String>>,
}

impl ExtensionConfigs {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            configs: Cache::builder().time_to_live(FRESH_FOR).build(),
            namespace_labels: Cache::builder().time_to_live(FRESH_FOR).build(),
        }
    }

    /// The config of that name, if there is one. It is an error if it does not select the namespace.
    pub fn get(
        &self,
        name: &str,
        namespace: &str,
    ) -> Result<Option<Arc<ExtensionConfig>>, ConfigError> {
        let config = self
            .configs
            .try_get_with_by_ref(name, || self.read_config(name))
            .map_err(|cause| ConfigError::Unread(name.into(), cause))?;
        if let Some(config) = &config
            && !self.selects(config, namespace)?
        {
            return Err(ConfigError::NotSelected {
                name: name.into(),
                namespace: namespace.into(),
            });
        }
        Ok(config)
    }

    pub fn selects(&self, config: &ExtensionConfig, namespace: &str) -> Result<bool, ConfigError> {
        let selector = match Selector::try_from(config.spec.namespace_selector.clone()) {
            Ok(selector) => selector,
            Err(cause) => {
                let name = config.metadata.name.clone().unwrap_or_default();
                return Err(ConfigError::Selector(name, Arc::new(cause)));
            }
        };
        if selector.selects_all() {
            return Ok(true);
        }
        let labels = self
            .namespace_labels
            .try_get_with_by_ref(namespace, || self.read_labels(namespace))
            .map_err(|cause| ConfigError::Namespace(namespace.into(), cause))?;
        Ok(selector.matches(&labels))
    }

    fn read_config(&self, name: &str) -> Result<Option<Arc<ExtensionConfig>>, ApiError> {
        let Some(object) = self.api.get(&Collection::extension_configs(), name)? else {
            return Ok(None);
        };
        let config = ExtensionConfig::parse(object)?;
        Ok(Some(Arc::new(config)))
    }

    fn read_labels(&self, namespace: &str) -> Result<BTreeMap<String, String>, ApiError> {
        let namespaces = kube::Api::<Namespace>::all(self.api.client.clone());
        let namespace = ask(namespaces.get(namespace))?;
        Ok(namespace.metadata.labels.unwrap_or_default())
    }
}
