//! The fast path: from a patch's settings to a compiled module, with one load however many callers ask.

use std::{
    collections::HashMap,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use capi_hooks::Failure;
use capi_management::{spawn, wait};
use capi_sandbox::{Module, Sandbox};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::Mutex;

use crate::{
    config_map::{ConfigMapVersion, ConfigMaps},
    directory::FileVersion,
    loader::{LoadError, Loader, RETRY_COMPILE_AFTER},
    options::Options,
    policy::Policy,
    provenance::Provenance,
    reference::{Reference, Wanted, parse_pin},
};

/// How long a failed fetch is remembered. This spares the source a request for every call, yet a repair shows soon.
const RETRY_FETCH_AFTER: Duration = Duration::from_secs(2);
/// Far more than a fleet's classes name. A reference that is forgotten is only fetched again.
const MAX_REMEMBERED_LOADS: u64 = 10_000;
/// The reason that callers get if a load panics or is cancelled.
const STOPPED: &str = "loading stopped";

/// Compiled modules, by reference. Clones share everything.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    loader: Loader,
    finished: Cache<LoadKey, FinishedLoad>,
    running: Mutex<HashMap<LoadKey, RunningLoad>>,
}

/// A digest alone would not do as the key: knowing one must not be enough to run another tenant's module.
#[derive(Clone, PartialEq, Eq, Hash)]
struct LoadKey {
    reference: String,
    pin: Option<String>,
    version: SourceVersion,
}

/// What a source says cheaply about its content. When it changes, the module is loaded again.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SourceVersion {
    File(FileVersion),
    ConfigMap(ConfigMapVersion),
    /// An artifact, or a file in a command that runs once: a rebuild must not give half a fleet another module.
    Fixed,
}

#[derive(Clone)]
struct FinishedLoad {
    /// Only the digest is kept here, so that the loader's cache alone decides which code stays in memory.
    digest: Result<Arc<str>, Failure>,
    /// When to load again, if ever.
    expires: Option<Instant>,
}

/// A load that any number of callers can await.
type RunningLoad = Shared<BoxFuture<'static, Result<Module, Failure>>>;

enum Lookup {
    Finished(Result<Module, Failure>),
    Running(RunningLoad),
}

impl Store {
    pub fn new(options: Options) -> Result<Self, Failure> {
        let finished = Cache::builder()
            .max_capacity(MAX_REMEMBERED_LOADS)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        let loader = Loader::new(options).map_err(Failure::new)?;
        Ok(Self(Arc::new(Inner {
            loader,
            finished,
            running: Mutex::default(),
        })))
    }

    /// The module, under the name that the caller gave it. Dropping the future does not stop a load.
    pub async fn get(&self, wanted: Wanted<'_>) -> Result<Module, Failure> {
        let key = self
            .0
            .key_if_allowed(wanted)
            .map_err(|why| refusal(wanted.reference, &why))?;
        let module = match self.find_or_start_load(key) {
            Lookup::Finished(result) => result?,
            Lookup::Running(load) => load.await?,
        };
        Ok(module.named(wanted.reference))
    }

    /// [`Self::get`] for threads that may block.
    pub fn get_blocking(&self, wanted: Wanted<'_>) -> Result<Module, Failure> {
        wait(self.get(wanted))
    }

    /// Asks the source of a module that has been loaded for what it keeps beside the bytes. This blocks.
    pub fn provenance(&self, reference: &str) -> Result<Provenance, String> {
        wait(self.0.loader.provenance(reference))
    }

    /// Returns when the store has seen the cluster's ConfigMaps, if it watches them.
    pub async fn synced(&self) {
        self.0.loader.config_maps.synced().await;
    }

    pub fn config_maps(&self) -> &ConfigMaps {
        &self.0.loader.config_maps
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.0.loader.sandbox
    }

    /// The size of the compiled code that is kept.
    pub fn cached_bytes(&self) -> u64 {
        self.0.loader.compiled.weighted_size()
    }

    fn find_or_start_load(&self, key: LoadKey) -> Lookup {
        if let Some(result) = self.0.finished_load(&key) {
            return Lookup::Finished(result);
        }
        let mut running = self.0.running.lock();
        // A load may have ended between the first look and the lock.
        if let Some(result) = self.0.finished_load(&key) {
            return Lookup::Finished(result);
        }
        let load = running
            .entry(key)
            .or_insert_with_key(|key| self.start_load(key));
        Lookup::Running(load.clone())
    }

    /// The load is a task of its own, so that it goes on when its callers give up.
    fn start_load(&self, key: &LoadKey) -> RunningLoad {
        let stopped = refusal(&key.reference, STOPPED);
        let task = spawn(self.0.clone().load(key.clone()));
        let result = async move { task.await.unwrap_or(Err(stopped)) };
        result.boxed().shared()
    }
}

impl Inner {
    /// Makes the checks that depend on the caller or the moment, and so must run for every call.
    fn key_if_allowed(&self, wanted: Wanted<'_>) -> Result<LoadKey, String> {
        let loader = &self.loader;
        let pin = wanted.pin.map(parse_pin).transpose()?;
        let version = match Reference::parse(wanted.reference)? {
            Reference::File(_) if matches!(loader.policy, Policy::Workstation) => {
                SourceVersion::Fixed
            }
            Reference::File(path) => SourceVersion::File(loader.directory()?.version(path)?),
            Reference::ConfigMap { namespace, name } => {
                let is_pinned = pin.is_some();
                loader
                    .policy
                    .check_config_map(namespace, is_pinned, wanted.class_namespace)?;
                SourceVersion::ConfigMap(loader.config_maps.version(namespace, name))
            }
            Reference::Artifact(_) => SourceVersion::Fixed,
        };
        Ok(LoadKey {
            reference: wanted.reference.to_owned(),
            pin,
            version,
        })
    }

    /// The result of the last load. `None` if there was none, it has expired, or its code has been evicted.
    fn finished_load(&self, key: &LoadKey) -> Option<Result<Module, Failure>> {
        let load = self.finished.get(key)?;
        if load.expires.is_some_and(|end| Instant::now() >= end) {
            return None;
        }
        match load.digest {
            Ok(digest) => self.loader.compiled.get(&*digest).map(Ok),
            Err(failure) => Some(Err(failure)),
        }
    }

    fn has_file_changed(&self, key: &LoadKey) -> bool {
        let SourceVersion::File(loaded) = &key.version else {
            return false;
        };
        let (Ok(directory), Ok(Reference::File(path))) =
            (self.loader.directory(), Reference::parse(&key.reference))
        else {
            return false;
        };
        directory.version(path).as_ref() != Ok(loaded)
    }

    async fn load(self: Arc<Self>, key: LoadKey) -> Result<Module, Failure> {
        let started = Instant::now();
        let load = self.loader.load(&key.reference, key.pin.as_deref());
        // A panic in a client library must not leave this key loading for ever.
        let loaded = match AssertUnwindSafe(load).catch_unwind().await {
            Ok(loaded) => loaded,
            Err(_panic) => Err(LoadError::Fetch(STOPPED.to_owned())),
        };
        let lifetime = if self.has_file_changed(&key) {
            // The bytes may be those of another version, and a link can be swapped back to this one.
            Some(Duration::ZERO)
        } else {
            lifetime(&key, &loaded)
        };
        let result = loaded.map_err(|error| match error {
            LoadError::Fetch(why) => refusal(&key.reference, &why),
            LoadError::Compile(message) | LoadError::Compiler(message) => Failure::new(message),
        });
        log_load(&key.reference, &result, started.elapsed());

        let digest = match &result {
            Ok(module) => Ok(module.digest().into()),
            Err(failure) => Err(failure.clone()),
        };
        let expires = lifetime.map(|lifetime| Instant::now() + lifetime);
        self.finished
            .insert(key.clone(), FinishedLoad { digest, expires });
        self.running.lock().remove(&key);
        result
    }
}

/// How long the result of a load holds. `None` means until the source's version changes.
fn lifetime(key: &LoadKey, loaded: &Result<Module, LoadError>) -> Option<Duration> {
    // The watch will also say "unseen" once this ConfigMap has been deleted, and the module must not outlive it.
    if key.version == SourceVersion::ConfigMap(ConfigMapVersion::Unseen) {
        return Some(RETRY_FETCH_AFTER);
    }
    match loaded {
        Ok(_) => None,
        Err(LoadError::Fetch(_) | LoadError::Compiler(_)) => Some(RETRY_FETCH_AFTER),
        Err(LoadError::Compile(_)) => Some(RETRY_COMPILE_AFTER),
    }
}

fn log_load(module: &str, result: &Result<Module, Failure>, took: Duration) {
    match result {
        Ok(loaded) => {
            let seconds = took.as_secs_f64();
            let snapshot = loaded.has_snapshot();
            tracing::info!(module, digest = %loaded.digest(), seconds, snapshot, "module loaded");
        }
        Err(error) => tracing::warn!(module, %error, "module not loaded"),
    }
}

fn refusal(reference: &str, why: &str) -> Failure {
    Failure::new(format!("module {reference}: {why}"))
}
