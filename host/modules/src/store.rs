//! The fast path: from a patch's settings to a compiled module, with one load however many callers ask.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use capi_hooks::{Failure, Settings};
use capi_management::{spawn, wait};
use capi_sandbox::{Module, Sandbox};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use moka::{policy::EvictionPolicy, sync::Cache};

use crate::{
    ConfigMaps, Keys, MODULE_SETTING, Policy, Registries,
    config_map::Revision,
    directory::Stamp,
    loader::{LoadError, Loader, RETRY_COMPILE_AFTER},
    reference::{PIN_SETTING, Reference, parse_pin},
};

/// How long a source's refusal stands. It spares the source a request for every call.
const RETRY_FETCH_AFTER: Duration = Duration::from_secs(2);
const REMEMBERED_REFERENCES: u64 = 10_000;
const LONGEST_REFERENCE: usize = 1024;
const STOPPED: &str = "loading stopped";

pub struct Options {
    pub sandbox: Sandbox,
    pub policy: Policy,
    pub keys: Keys,
    pub directory: Option<PathBuf>,
    pub config_maps: ConfigMaps,
    pub registries: Registries,
    /// How much compiled code to keep. The module that was used longest ago goes first.
    pub cache_bytes: u64,
}

/// A module as a patch names it.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    pub reference: &'a str,
    pub pin: Option<&'a str>,
    /// `None` waives the check of a ConfigMap's namespace, for DiscoverVariables, which does not say who is calling.
    pub class_namespace: Option<&'a str>,
}

impl<'a> Wanted<'a> {
    pub fn from_settings(
        settings: &'a Settings,
        class_namespace: Option<&'a str>,
    ) -> Result<Self, Failure> {
        let reference = settings
            .get(MODULE_SETTING)
            .filter(|reference| !reference.is_empty())
            .ok_or_else(|| {
                Failure::new(format!(
                    "the patch names no module: add `{MODULE_SETTING}` to its external.settings"
                ))
            })?;
        if reference.len() > LONGEST_REFERENCE {
            return Err(Failure::new(format!(
                "the setting {MODULE_SETTING} is over {LONGEST_REFERENCE} bytes long"
            )));
        }
        Ok(Self {
            reference,
            pin: settings.get(PIN_SETTING).map(String::as_str),
            class_namespace,
        })
    }
}

/// Compiled modules, by reference. Clones share everything.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    loader: Loader,
    known: Cache<Key, Known>,
    loading: Mutex<HashMap<Key, Load>>,
}

/// A digest alone would not do as the key: knowing one must not be enough to run another tenant's module.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    reference: String,
    pin: Option<String>,
    version: Version,
}

/// What a source says cheaply about its content. When it changes, the module is loaded again.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Version {
    File(Stamp),
    ConfigMap(Revision),
    /// An artifact, or a file in a command that runs once: a rebuild must not give half a fleet another module.
    Fixed,
}

/// How the last load ended.
#[derive(Clone)]
struct Known {
    digest: Result<Arc<str>, Failure>,
    expires: Option<Instant>,
}

type Load = Shared<BoxFuture<'static, Result<Module, Failure>>>;

enum Lookup {
    Ready(Module),
    Loading(Load),
}

impl Store {
    pub fn new(options: Options) -> Result<Self, Failure> {
        let known = Cache::builder()
            .max_capacity(REMEMBERED_REFERENCES)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        let loader = Loader::new(options).map_err(Failure::new)?;
        Ok(Self(Arc::new(Inner {
            loader,
            known,
            loading: Mutex::default(),
        })))
    }

    /// The module, under the name that the caller gave it. Dropping the future does not stop a load.
    pub async fn get(&self, wanted: Wanted<'_>) -> Result<Module, Failure> {
        let module = match self.look_up(wanted)? {
            Lookup::Ready(module) => module,
            Lookup::Loading(load) => load.await?,
        };
        Ok(module.named(wanted.reference))
    }

    /// [`Self::get`] for threads that may block.
    pub fn get_blocking(&self, wanted: Wanted<'_>) -> Result<Module, Failure> {
        wait(self.get(wanted))
    }

    /// Returns when the store has seen the cluster's ConfigMaps, if it watches them.
    pub async fn synced(&self) {
        self.0.loader.config_maps.synced().await;
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.0.loader.sandbox
    }

    /// The size of the compiled code that is kept.
    pub fn cached_bytes(&self) -> u64 {
        self.0.loader.compiled.weighted_size()
    }

    fn look_up(&self, wanted: Wanted<'_>) -> Result<Lookup, Failure> {
        let key = self
            .0
            .admit(wanted)
            .map_err(|why| refusal(wanted.reference, &why))?;
        if let Some(outcome) = self.0.recall(&key) {
            return outcome.map(Lookup::Ready);
        }
        let mut loading = self
            .0
            .loading
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // A load may have ended between the first look and the lock.
        if let Some(outcome) = self.0.recall(&key) {
            return outcome.map(Lookup::Ready);
        }
        let load = loading.entry(key).or_insert_with_key(|key| {
            let stopped = refusal(&key.reference, STOPPED);
            let task = spawn(self.0.clone().load(key.clone()));
            task.map(|outcome| outcome.unwrap_or(Err(stopped)))
                .boxed()
                .shared()
        });
        Ok(Lookup::Loading(load.clone()))
    }
}

impl Inner {
    /// The checks that depend on the caller or the moment, and so run for every call.
    fn admit(&self, wanted: Wanted<'_>) -> Result<Key, String> {
        let pin = wanted.pin.map(parse_pin).transpose()?;
        let version = match Reference::parse(wanted.reference)? {
            Reference::File(_) if matches!(self.loader.policy, Policy::Workstation) => {
                Version::Fixed
            }
            Reference::File(path) => Version::File(self.loader.directory()?.stamp(path)?),
            Reference::ConfigMap { namespace, name } => {
                self.loader.policy.check_config_map(
                    namespace,
                    pin.is_some(),
                    wanted.class_namespace,
                )?;
                Version::ConfigMap(self.loader.config_maps.revision(namespace, name))
            }
            Reference::Artifact(_) => Version::Fixed,
        };
        Ok(Key {
            reference: wanted.reference.to_owned(),
            pin,
            version,
        })
    }

    fn recall(&self, key: &Key) -> Option<Result<Module, Failure>> {
        let known = self
            .known
            .get(key)
            .filter(|known| known.expires.is_none_or(|end| Instant::now() < end))?;
        known
            .digest
            .map(|digest| self.loader.compiled.get(&*digest))
            .transpose()
    }

    async fn load(self: Arc<Self>, key: Key) -> Result<Module, Failure> {
        let (module, started) = (key.reference.as_str(), Instant::now());
        // A panic in a client library must not leave this key loading for ever.
        let loaded = AssertUnwindSafe(self.loader.load(module, key.pin.as_deref()))
            .catch_unwind()
            .await;
        let (outcome, mut lifetime) =
            match loaded.unwrap_or_else(|_| Err(LoadError::Fetch(STOPPED.to_owned()))) {
                Ok(loaded) => (Ok(loaded), None),
                Err(LoadError::Fetch(why)) => (Err(refusal(module, &why)), Some(RETRY_FETCH_AFTER)),
                Err(LoadError::Compile(message)) => {
                    (Err(Failure::new(message)), Some(RETRY_COMPILE_AFTER))
                }
            };
        // "Unseen" is also what the watch will say once this ConfigMap has been deleted.
        if key.version == Version::ConfigMap(Revision::Unseen) {
            lifetime = Some(RETRY_FETCH_AFTER);
        }
        let seconds = started.elapsed().as_secs_f64();
        match &outcome {
            Ok(loaded) => {
                let snapshot = loaded.has_snapshot();
                tracing::info!(module, digest = %loaded.digest(), seconds, snapshot, "module loaded");
            }
            Err(error) => tracing::warn!(module, %error, "module not loaded"),
        }
        let digest = outcome
            .as_ref()
            .map(|loaded| loaded.digest().into())
            .map_err(Failure::clone);
        self.known.insert(
            key.clone(),
            Known {
                digest,
                expires: lifetime.map(|lifetime| Instant::now() + lifetime),
            },
        );
        self.loading
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&key);
        outcome
    }
}

fn refusal(reference: &str, why: &str) -> Failure {
    Failure::new(format!("module {reference}: {why}"))
}
