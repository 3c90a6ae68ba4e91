//! The token by which Cluster API's manager proves that a call is its own.
//!
//! It is a setting of our ExtensionConfig, which the manager sends with every call and needs no flag for. Whichever
//! replica first finds it missing makes one up, so no manifest holds it.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use capi_hooks::{Settings, TOKEN_SETTING};
use capi_management::{Api, REQUEST_TIMEOUT, on_thread, spawn, within};
use k8s_openapi::api::apps::v1::Deployment;
use kube::Client;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    own_config::{Found, OwnConfig, RETRY_PAUSE},
    refusal::Refusal,
};

/// How long the manager may go on calling as it did before the token changed. It needs about a second.
const GRACE: Duration = Duration::from_secs(15);
/// A pod that is no longer counted still answers calls for its `--shutdown-delay`.
const LAST_CALLS: Duration = Duration::from_secs(10);

pub struct TokenOptions {
    pub cluster: Client,
    /// The name of our ExtensionConfig.
    pub extension: String,
    /// Whether to refuse all calls until there is a token. Otherwise there is none unless the ExtensionConfig has a
    /// URL, because one with a Service is that of some other server, which runs in the cluster.
    pub is_required: bool,
    /// Whether a manager that has been calling without a token may go on until it has been given one.
    pub allows_upgrade: bool,
    /// The Deployment of this server, in its own namespace.
    pub deployment: Option<String>,
}

/// Who may call. Clones share it, and the default lets anyone.
#[derive(Clone, Default)]
pub struct Callers(Option<Arc<Mutex<Accepted>>>);

#[derive(Clone, Default, PartialEq)]
enum Caller {
    #[default]
    Nobody,
    Anyone,
    /// The token's digest, so that the time that a comparison takes gives nothing away.
    WithToken(String),
}

#[derive(Default)]
struct Accepted {
    current: Caller,
    /// What was accepted before, and until when it still is.
    previous: Option<(Caller, Instant)>,
}

impl Callers {
    /// The future completes once the manager's calls are accepted, or there is no ExtensionConfig to send any.
    pub fn follow(options: TokenOptions) -> (Self, impl Future<Output = ()>) {
        let accepted = Arc::<Mutex<Accepted>>::default();
        let (ready, mut is_ready) = watch::channel(false);
        let keeper = Keeper {
            api: Api::new(options.cluster.clone()),
            options,
            accepted: accepted.clone(),
            ready,
        };
        spawn(keeper.run());
        let until_ready = async move {
            // The sender lives as long as the process.
            let _ = is_ready.wait_for(|is_ready| *is_ready).await;
        };
        (Self(Some(accepted)), until_ready)
    }

    /// Takes the token out of a call's settings, so that it goes no further.
    pub(super) fn admit(&self, settings: &mut Settings) -> Result<(), Refusal> {
        let token = settings.remove(TOKEN_SETTING);
        let Some(accepted) = &self.0 else {
            return Ok(());
        };
        let shown = Caller::with_token(token.as_deref().unwrap_or_default());
        let admits = |caller: &Caller| *caller == Caller::Anyone || *caller == shown;
        let accepted = accepted.lock();
        let in_grace = accepted
            .previous
            .as_ref()
            .filter(|(_, until)| Instant::now() < *until);
        if admits(&accepted.current) || in_grace.is_some_and(|(caller, _)| admits(caller)) {
            return Ok(());
        }
        let reason = format!(
            "only Cluster API's manager may call, with the ExtensionConfig's setting {TOKEN_SETTING}"
        );
        Err(Refusal::new(StatusCode::FORBIDDEN, reason))
    }
}

impl Caller {
    fn with_token(token: &str) -> Self {
        Self::WithToken(capi_sandbox::digest(token.as_bytes()))
    }
}

/// Keeps a token in the ExtensionConfig, and [`Accepted`] in step with it.
struct Keeper {
    api: Api,
    options: TokenOptions,
    accepted: Arc<Mutex<Accepted>>,
    ready: watch::Sender<bool>,
}

impl Keeper {
    async fn run(self) {
        let mut config = OwnConfig::follow(self.api.clone(), self.options.extension.clone());
        loop {
            let is_done = self.see(config.latest()).await;
            config.wait(is_done).await;
        }
    }

    /// Says whether nothing is left to do until the ExtensionConfig changes.
    async fn see(&self, found: Found) -> bool {
        let is_required = self.options.is_required;
        match found {
            Found::NotYet => {}
            // This replica stays unready, so a rolling update leaves the ones that work in place.
            Found::Unreadable if is_required => {}
            Found::Absent if is_required => self.accept(Caller::Nobody),
            Found::Config(config)
                if is_required || config["spec"]["clientConfig"]["url"].is_string() =>
            {
                return self.see_own(config).await;
            }
            Found::Unreadable | Found::Absent | Found::Config(_) => self.accept(Caller::Anyone),
        }
        true
    }

    async fn see_own(&self, config: Value) -> bool {
        let token = config["spec"]["settings"][TOKEN_SETTING].as_str();
        if let Some(token) = token.filter(|token| !token.is_empty()) {
            self.accept(Caller::with_token(token));
            return true;
        }
        let is_being_called = config["status"]["handlers"].is_array();
        let has_had_token = matches!(self.accepted.lock().current, Caller::WithToken(_));
        if is_being_called && self.options.allows_upgrade && !has_had_token {
            self.accept(Caller::Anyone);
            self.wait_for_earlier_pods().await;
        }

        let api = self.api.clone();
        let patch = json!({"spec": {"settings": {TOKEN_SETTING: random_token()}}});
        match on_thread(move || api.patch(&config, patch)).await {
            Ok(Ok(_)) => {
                tracing::info!("gave the ExtensionConfig a token");
                true
            }
            // Another replica was faster, or the manager has written the status.
            Ok(Err(error)) if error.code() == Some(409) => false,
            Ok(Err(error)) => {
                // The API server's message may quote the token.
                tracing::error!(
                    status = error.code(),
                    "cannot give the ExtensionConfig a token"
                );
                self.accept(Caller::Nobody);
                false
            }
            Err(_) => false,
        }
    }

    fn accept(&self, caller: Caller) {
        let mut accepted = self.accepted.lock();
        if accepted.current != caller {
            let previous = std::mem::replace(&mut accepted.current, caller);
            accepted.previous = Some((previous, Instant::now() + GRACE));
        }
        self.ready.send_replace(true);
    }

    /// A release that knows of no token would hand it to modules as an ordinary setting.
    async fn wait_for_earlier_pods(&self) {
        let mut has_waited = false;
        while self.has_earlier_pods().await {
            has_waited = true;
            sleep(RETRY_PAUSE).await;
        }
        if has_waited {
            sleep(LAST_CALLS).await;
        }
    }

    /// In doubt there are none, because the port stays open for as long as there are any.
    async fn has_earlier_pods(&self) -> bool {
        let Some(name) = &self.options.deployment else {
            return false;
        };
        let deployments = kube::Api::<Deployment>::default_namespaced(self.api.client.clone());
        match within(REQUEST_TIMEOUT, deployments.get(name)).await {
            Ok(deployment) => {
                let status = deployment.status.unwrap_or_default();
                status.replicas.unwrap_or(0) > status.updated_replicas.unwrap_or(0)
            }
            Err(error) => {
                tracing::warn!(%error, "cannot tell whether pods of an earlier release are left");
                false
            }
        }
    }
}

fn random_token() -> String {
    let mut bytes = [0; 32];
    let random = capi_management::tls::provider().secure_random;
    random
        .fill(&mut bytes)
        .expect("the system gives random numbers");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
