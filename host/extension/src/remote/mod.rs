//! Runtime Extensions that are not ours, called over HTTPS as Cluster API calls them.

mod endpoint;
mod error;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use capi_hooks::{Call, Failure, LifecycleHook, LifecycleRequest, LifecycleResponse, Settings};
use capi_management::{Api, ExtensionConfig, ExtensionConfigs, wait};
use capi_topology::Key;
use moka::sync::Cache;
use reqwest::Url;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::endpoint::Endpoint;
use self::endpoint::Transport;
use crate::hook;

/// Cluster API's, for a handler that states none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Connections are set up afresh this often, which picks up a renewed client certificate.
const CLIENT_LIFETIME: Duration = Duration::from_secs(600);
/// As in Cluster API. Every pass of an upgrade needs the plan.
const PLAN_LIFETIME: Duration = Duration::from_secs(600);
const REMEMBERED_FAILURES: usize = 100;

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
    upgrade_plans: Cache<PlanQuestion, LifecycleResponse>,
    ignored: Mutex<BTreeSet<String>>,
}

/// A handler, a Cluster and the versions.
type PlanQuestion = (String, Key, BTreeMap<&'static str, String>);

impl Remotes {
    pub fn new(options: RemoteOptions) -> Self {
        let configs = options
            .cluster
            .clone()
            .map(|cluster| ExtensionConfigs::new(Api::new(cluster)));
        let clients = Cache::builder().time_to_live(CLIENT_LIFETIME).build();
        let upgrade_plans = Cache::builder().time_to_live(PLAN_LIFETIME).build();
        Self {
            options,
            configs,
            clients,
            upgrade_plans,
            ignored: Mutex::default(),
        }
    }

    pub(crate) fn ignored_failures(&self) -> Vec<String> {
        self.ignored
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .cloned()
            .collect()
    }

    /// The extension's config, if there is a cluster and it has one.
    pub(crate) fn config(
        &self,
        extension: &str,
        call: &Call<'_>,
    ) -> Result<Option<Arc<ExtensionConfig>>, Failure> {
        let Some(configs) = self.configs.as_ref().filter(|_| is_label(extension)) else {
            return Ok(None);
        };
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
        let names = call
            .handler
            .split_once('.')
            .filter(|(handler, extension)| is_label(handler) && is_label(extension));
        let (handler, extension) =
            names.ok_or_else(|| fail("write a handler as HANDLER.EXTENSION".to_owned()))?;
        let config = self.config(extension, call)?;
        let (mut url, transport) = self.address(extension, config.as_deref()).map_err(fail)?;
        url.set_path(&format!(
            "{}{}",
            url.path().trim_end_matches('/'),
            hook::path(hook, handler)
        ));
        let mut endpoint = Endpoint {
            hook,
            name: call.handler.to_owned(),
            url,
            transport,
            timeout: DEFAULT_TIMEOUT,
            ignore: false,
        };
        let Some(config) = config else {
            return Ok((endpoint, Cow::Borrowed(settings)));
        };

        let mut handlers = config.status.handlers.iter();
        let found =
            handlers.find(|found| found.name == call.handler && found.request_hook.hook == hook);
        let found = found.ok_or_else(|| {
            fail(format!(
                "the status of the ExtensionConfig {extension} lists no such handler of {hook}"
            ))
        })?;
        if found.timeout_seconds > 0 {
            endpoint.timeout = Duration::from_secs(found.timeout_seconds);
        }
        endpoint.ignore = found.failure_policy == "Ignore";
        Ok((endpoint, config.settings_under(settings)))
    }

    fn address(
        &self,
        extension: &str,
        config: Option<&ExtensionConfig>,
    ) -> Result<(Url, Transport), String> {
        let client_config = config.map(|config| &config.spec.client_config);
        let service = client_config
            .and_then(|config| config.service.as_ref())
            .map(|service| service.url());
        let ca = client_config
            .and_then(|config| config.ca_bundle.clone())
            .map(|bundle| bundle.0);
        let ca = ca.filter(|bundle| !bundle.is_empty());
        let parse = |url: &str| match Url::parse(url) {
            Ok(url) if url.scheme() == "https" => Ok(url),
            _ => Err(format!(
                "the ExtensionConfig {extension} has no valid https:// address"
            )),
        };
        match (self.options.urls.get(extension), service) {
            (Some(given), Some(service)) if self.options.ca.is_none() => {
                Ok(Transport::through_port_forward(given, parse(&service)?, ca))
            }
            (Some(given), _) => Ok((
                given.clone(),
                Transport::direct(self.options.ca.clone().or(ca)),
            )),
            (None, Some(service)) => Ok((parse(&service)?, Transport::direct(ca))),
            (None, None) => match client_config {
                Some(config) => Ok((
                    parse(config.url.as_deref().unwrap_or_default())?,
                    Transport::direct(ca),
                )),
                None if self.configs.is_some() => {
                    Err(format!("there is no ExtensionConfig named {extension}"))
                }
                None => Err(format!(
                    "its address is unknown: pass --extension {extension}=URL, \
                     or --extension-name {extension} if that is the extension that runs your modules"
                )),
            },
        }
    }

    pub(crate) fn call_lifecycle(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        let cluster = Key::of(&request.cluster);
        let ask = || {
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
            Ok(self.call(&endpoint, &request)?.unwrap_or_default())
        };
        if hook != LifecycleHook::GenerateUpgradePlan {
            return ask();
        }
        let question = (
            handler.to_owned(),
            cluster.clone(),
            request.versions.clone(),
        );
        self.upgrade_plans
            .try_get_with(question, ask)
            .map_err(Arc::unwrap_or_clone)
    }

    /// The extension's answer; `None` if it gave none and its failure policy is Ignore.
    pub(crate) fn call<Response: DeserializeOwned>(
        &self,
        endpoint: &Endpoint,
        request: &impl Serialize,
    ) -> Result<Option<Response>, Failure> {
        let connect = || endpoint.transport.client(self.options.identity.as_ref());
        let client = self
            .clients
            .try_get_with_by_ref(&endpoint.transport, connect);
        let client = client.map_err(|why| failure(&endpoint.name, &why))?;
        match wait(endpoint.post(&client, request)) {
            Ok(response) => Ok(Some(response)),
            Err(why) if endpoint.ignore && !why.is_verdict() => {
                tracing::warn!(
                    handler = endpoint.name,
                    "no answer; going on, as the failure policy is Ignore"
                );
                let mut ignored = self.ignored.lock().unwrap_or_else(PoisonError::into_inner);
                if ignored.len() < REMEMBERED_FAILURES {
                    ignored.insert(failure(&endpoint.name, &why).message);
                }
                Ok(None)
            }
            Err(why) => Err(failure(&endpoint.name, &why)),
        }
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
