//! Runtime Extensions that are not ours, called over HTTPS as Cluster API calls them.

mod endpoint;
mod error;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use capi_hooks::{Call, Failure, LifecycleHook, LifecycleRequest, LifecycleResponse, Settings};
use capi_management::{Api, ExtensionConfig, ExtensionConfigs, wait};
use capi_topology::Key;
use moka::sync::Cache;
use parking_lot::Mutex;
use reqwest::Url;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::endpoint::Endpoint;
use self::endpoint::Transport;
use crate::hook;

/// Cluster API's timeout for a handler that states none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Connections are set up afresh this often, which picks up a renewed client certificate.
const CLIENT_LIFETIME: Duration = Duration::from_secs(600);
/// Every reconciliation during an upgrade needs its plan, so we keep one for as long as Cluster API does.
const UPGRADE_PLAN_LIFETIME: Duration = Duration::from_secs(600);
/// Commands print the ignored failures as warnings. A controller never does, so their number needs a bound.
const MAX_IGNORED_FAILURES: usize = 100;

#[derive(Clone, Default)]
pub struct RemoteOptions {
    /// Addresses by extension name. They take the place of an ExtensionConfig's address, and keep the rest of it.
    pub urls: BTreeMap<String, Url>,
    /// PEM certificates to trust for `urls`, in place of the ExtensionConfig's or the system's.
    pub ca: Option<Vec<u8>>,
    /// PEM files with a client certificate and its key, for extensions that ask for one.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Where ExtensionConfigs are read.
    pub cluster: Option<kube::Client>,
}

/// Finds and calls other extensions. Nothing is set up before the first call.
pub struct Remotes {
    options: RemoteOptions,
    configs: Option<ExtensionConfigs>,
    clients: Cache<Transport, reqwest::Client>,
    upgrade_plans: Cache<UpgradePlanKey, LifecycleResponse>,
    ignored_failures: Mutex<BTreeSet<String>>,
}

#[derive(PartialEq, Eq, Hash)]
struct UpgradePlanKey {
    handler: String,
    cluster: Key,
    versions: BTreeMap<&'static str, String>,
}

impl Remotes {
    pub fn new(options: RemoteOptions) -> Self {
        let configs = options
            .cluster
            .clone()
            .map(|cluster| ExtensionConfigs::new(Api::new(cluster)));
        let clients = Cache::builder().time_to_live(CLIENT_LIFETIME).build();
        let upgrade_plans = Cache::builder().time_to_live(UPGRADE_PLAN_LIFETIME).build();
        Self {
            options,
            configs,
            clients,
            upgrade_plans,
            ignored_failures: Mutex::default(),
        }
    }

    pub(crate) fn ignored_failures(&self) -> Vec<String> {
        self.ignored_failures.lock().iter().cloned().collect()
    }

    /// The extension's config, if there is a cluster and it has one.
    pub(crate) fn config(
        &self,
        extension: &str,
        call: &Call<'_>,
    ) -> Result<Option<Arc<ExtensionConfig>>, Failure> {
        let Some(configs) = &self.configs else {
            return Ok(None);
        };
        if !is_label(extension) {
            return Ok(None);
        }
        let namespace = call.cluster_namespace.unwrap_or(call.class_namespace);
        configs
            .get(extension, namespace)
            .map_err(|why| failure(call.handler, &why))
    }

    /// Where the call goes, and with which settings.
    pub(crate) fn endpoint<'s>(
        &self,
        hook: &'static str,
        call: &Call<'_>,
        settings: &'s Settings,
    ) -> Result<(Endpoint, Cow<'s, Settings>), Failure> {
        let fail = |why: String| failure(call.handler, &why);
        let (handler, extension) = call.handler.split_once('.').unwrap_or_default();
        if !is_label(handler) || !is_label(extension) {
            return Err(fail("write a handler as HANDLER.EXTENSION".to_owned()));
        }
        let config = self.config(extension, call)?;
        let (mut url, transport) = self.address(extension, config.as_deref()).map_err(fail)?;
        let prefix = url.path().trim_end_matches('/');
        let path = format!("{prefix}{}", hook::path(hook, handler));
        url.set_path(&path);
        let mut endpoint = Endpoint {
            hook,
            name: call.handler.to_owned(),
            url,
            transport,
            timeout: DEFAULT_TIMEOUT,
            ignores_failures: false,
        };
        let Some(config) = config else {
            return Ok((endpoint, Cow::Borrowed(settings)));
        };

        let mut handlers = config.status.handlers.iter();
        let listed = handlers.find(|it| it.name == call.handler && it.request_hook.hook == hook);
        let Some(listed) = listed else {
            return Err(fail(format!(
                "the status of the ExtensionConfig {extension} lists no such handler of {hook}"
            )));
        };
        if listed.timeout_seconds > 0 {
            endpoint.timeout = Duration::from_secs(listed.timeout_seconds);
        }
        endpoint.ignores_failures = listed.failure_policy == "Ignore";
        Ok((endpoint, config.settings_under(settings)))
    }

    /// An address that was given as a flag comes first, then the ExtensionConfig's Service, and then its URL.
    fn address(
        &self,
        extension: &str,
        config: Option<&ExtensionConfig>,
    ) -> Result<(Url, Transport), String> {
        let mut service_url = None;
        let mut config_ca = None;
        if let Some(config) = config {
            let client_config = &config.spec.client_config;
            service_url = client_config.service.as_ref().map(|service| service.url());
            if let Some(bundle) = &client_config.ca_bundle
                && !bundle.0.is_empty()
            {
                config_ca = Some(bundle.0.clone());
            }
        }

        if let Some(given) = self.options.urls.get(extension) {
            if self.options.ca.is_none()
                && let Some(service_url) = service_url
            {
                let service_url = https_url(&service_url, extension)?;
                return Ok(Transport::through_port_forward(
                    given,
                    service_url,
                    config_ca,
                ));
            }
            let ca = self.options.ca.clone().or(config_ca);
            return Ok((given.clone(), Transport::direct(ca)));
        }
        if let Some(config) = config {
            let url = service_url.or_else(|| config.spec.client_config.url.clone());
            let url = https_url(&url.unwrap_or_default(), extension)?;
            return Ok((url, Transport::direct(config_ca)));
        }
        if self.configs.is_some() {
            return Err(format!("there is no ExtensionConfig named {extension}"));
        }
        Err(format!(
            "its address is unknown: pass --extension {extension}=URL, \
             or --extension-name {extension} if that is the extension that runs your modules"
        ))
    }

    pub(crate) fn call_lifecycle(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        if hook != LifecycleHook::GenerateUpgradePlan {
            return self.call_lifecycle_uncached(hook, handler, request);
        }
        let key = UpgradePlanKey {
            handler: handler.to_owned(),
            cluster: Key::of(&request.cluster),
            versions: request.versions.clone(),
        };
        self.upgrade_plans
            .try_get_with(key, || self.call_lifecycle_uncached(hook, handler, request))
            .map_err(Arc::unwrap_or_clone)
    }

    fn call_lifecycle_uncached(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        // A lifecycle hook belongs to no patch, and only the Cluster's namespace selects its ExtensionConfig.
        let cluster = Key::of(&request.cluster);
        let call = Call {
            patch: "",
            handler,
            class_namespace: &cluster.namespace,
            cluster_namespace: None,
        };
        let (endpoint, settings) = self.endpoint(hook.into(), &call, &request.settings)?;
        let request = LifecycleRequest {
            settings: settings.into_owned(),
            ..request.clone()
        };
        let response = self.call(&endpoint, &request)?;
        Ok(response.unwrap_or_default())
    }

    /// The extension's answer; `None` if it gave none and its failure policy is Ignore.
    pub(crate) fn call<Response: DeserializeOwned>(
        &self,
        endpoint: &Endpoint,
        request: &impl Serialize,
    ) -> Result<Option<Response>, Failure> {
        let new_client = || endpoint.transport.client(self.options.identity.as_ref());
        let client = self
            .clients
            .try_get_with_by_ref(&endpoint.transport, new_client)
            .map_err(|why| failure(&endpoint.name, &why))?;
        match wait(endpoint.post(&client, request)) {
            Ok(response) => Ok(Some(response)),
            Err(why) if endpoint.ignores_failures && !why.has_status() => {
                tracing::warn!(
                    handler = endpoint.name,
                    "no answer; going on, as the failure policy is Ignore"
                );
                let mut ignored = self.ignored_failures.lock();
                if ignored.len() < MAX_IGNORED_FAILURES {
                    ignored.insert(failure(&endpoint.name, &why).message);
                }
                Ok(None)
            }
            Err(why) => Err(failure(&endpoint.name, &why)),
        }
    }
}

fn https_url(text: &str, extension: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" => Ok(url),
        _ => Err(format!(
            "the ExtensionConfig {extension} has no valid https:// address"
        )),
    }
}

/// Names go into URLs, so only what Cluster API accepts for them may pass.
fn is_label(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn failure(handler: &str, why: &dyn Display) -> Failure {
    Failure::new(format!("extension {handler}: {why}"))
}
