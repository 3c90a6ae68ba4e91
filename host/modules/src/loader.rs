//! The slow path: fetch a module's bytes, check their signature and pin, and compile them.

use std::{sync::Arc, time::Duration};

use capi_management::on_thread;
use capi_sandbox::{Cause, DiskCache, Module, Sandbox};
use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::time::timeout;

use crate::{
    config_map::{self, ConfigMaps},
    directory::Directory,
    load_permits::LoadPermits,
    options::Options,
    policy::Policy,
    reference::{PIN_SETTING, Reference},
    registry::{self, OciReference, Registries},
    signature::{BUNDLE_SUFFIX, Keys, MAX_BUNDLE_BYTES},
    weak_map::WeakMap,
};

/// Ends a fetch from a source that trickles. The largest module arrives in this time at 1 Mbit/s.
const FETCH_TIMEOUT: Duration = Duration::from_secs(300);
/// The same bytes fail to compile in the same way, unless they are close to a limit, so retries are rare.
pub(crate) const RETRY_COMPILE_AFTER: Duration = Duration::from_secs(300);
/// A failure's message is at most about 4 KiB, so this bounds them all to about 40 MiB.
const MAX_REMEMBERED_FAILURES: u64 = 10_000;

pub(crate) enum LoadError {
    /// The source gave no acceptable bytes, but it may do so soon.
    Fetch(String),
    /// The bytes are at fault. The message names the module.
    Compile(String),
    /// The compiler was killed or did not start, which says nothing about the bytes. The message names the module.
    Compiler(String),
}

pub(crate) struct Loader {
    pub(crate) sandbox: Sandbox,
    directory: Option<Arc<Directory>>,
    pub(crate) config_maps: ConfigMaps,
    pub(crate) registries: Registries,
    /// Modules from registries, which have passed the checks of their digests and signatures.
    pulled: Option<Arc<DiskCache>>,
    pub(crate) policy: Policy,
    keys: Keys,
    /// Compiled modules by digest, so that copies of a module share their code.
    pub(crate) compiled: Cache<String, Module>,
    /// The compiler's errors by digest, so that a new name for the same bytes costs no new compilation.
    compile_errors: Cache<String, capi_sandbox::Error>,
    /// Limits the loads of each owner. See [`Reference::owner`].
    load_permits: WeakMap<LoadPermits>,
}

impl Loader {
    pub(crate) fn new(options: Options) -> Result<Self, String> {
        let directory = match &options.directory {
            Some(path) => Some(Arc::new(Directory::new(path)?)),
            None => None,
        };
        let mut pulled = None;
        if let Some(cache_dir) = &options.cache_dir {
            match DiskCache::open(cache_dir, "pulled") {
                Ok(cache) => pulled = Some(Arc::new(cache)),
                Err(error) => tracing::warn!(%error, "cannot use --cache-dir"),
            }
        }
        let cache_bytes = options.cache_bytes;
        let weight = move |_: &String, module: &Module| {
            // A module that weighed more than the whole cache would be compiled again for every call.
            let bytes = module.code_size().min(cache_bytes);
            u32::try_from(bytes).unwrap_or(u32::MAX)
        };
        let compiled = Cache::builder()
            .max_capacity(cache_bytes)
            .weigher(weight)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        let compile_errors = Cache::builder()
            .max_capacity(MAX_REMEMBERED_FAILURES)
            .time_to_live(RETRY_COMPILE_AFTER)
            .build();
        Ok(Self {
            sandbox: options.sandbox,
            directory,
            config_maps: options.config_maps,
            registries: options.registries,
            pulled,
            policy: options.policy,
            keys: options.keys,
            compiled,
            compile_errors,
            load_permits: WeakMap::default(),
        })
    }

    pub(crate) fn directory(&self) -> Result<&Arc<Directory>, String> {
        self.directory
            .as_ref()
            .ok_or_else(|| "this host has no --module-dir; use configmap:// or oci://".to_owned())
    }

    pub(crate) async fn load(
        &self,
        reference: &str,
        pin: Option<&str>,
    ) -> Result<Module, LoadError> {
        let source = Reference::parse(reference).map_err(LoadError::Fetch)?;
        let owner = source.owner();
        let permits = self
            .load_permits
            .get_or_insert_with(owner, LoadPermits::new);
        let fetch = async || {
            self.fetch_pinned(source, pin)
                .await
                .map_err(LoadError::Fetch)
        };

        let fetching = permits.fetching.acquire().await;
        let (mut digest, mut bytes) = fetch().await?;
        if let Some(module) = self.compiled.get(&digest) {
            return Ok(module);
        }
        let compiling = permits.compiling(&bytes);
        let free_permit = compiling.try_acquire();
        drop(fetching);
        let _permit = match free_permit {
            Ok(permit) => permit,
            Err(_) => {
                // Any number of loads may wait here, so they must not hold their bytes meanwhile.
                drop(bytes);
                let permit = compiling.acquire().await;
                (digest, bytes) = fetch().await?;
                permit.expect("it is never closed")
            }
        };

        let compiled = self.compile(owner, digest.clone(), bytes).await;
        compiled.map_err(|error| {
            let message = error.message.replacen(&digest, reference, 1);
            match error.cause {
                Cause::Host => LoadError::Compiler(message),
                _ => LoadError::Compile(message),
            }
        })
    }

    /// The digest and the bytes of a module that matches its pin.
    async fn fetch_pinned(
        &self,
        source: Reference<'_>,
        pin: Option<&str>,
    ) -> Result<(String, Vec<u8>), String> {
        let Ok(fetched) = timeout(FETCH_TIMEOUT, self.fetch_signed(source)).await else {
            return Err("fetching it took too long".to_owned());
        };
        let bytes = fetched?;
        let (digest, bytes) = blocking(|| Ok((capi_sandbox::digest(&bytes), bytes))).await?;
        if let Some(pin) = pin
            && pin != digest
        {
            return Err(format!(
                "its digest is {digest}, but the setting {PIN_SETTING} pins {pin}"
            ));
        }
        Ok((digest, bytes))
    }

    /// The bytes of a module. If there are keys, one of them must have signed it.
    async fn fetch_signed(&self, source: Reference<'_>) -> Result<Vec<u8>, String> {
        let limit = self.sandbox.limits().module_bytes;
        let keys = self.keys.clone();
        match source {
            Reference::File(path) => {
                let directory = self.directory()?.clone();
                let path = path.to_owned();
                blocking(move || {
                    let module = directory.read(&path, limit)?;
                    if keys.are_required() {
                        let bundle_path = format!("{path}{BUNDLE_SUFFIX}");
                        let bundle = directory.read(&bundle_path, MAX_BUNDLE_BYTES).ok();
                        keys.check(&module, bundle.as_deref())?;
                    }
                    Ok(module)
                })
                .await
            }
            Reference::ConfigMap { namespace, name } => {
                let packed = self.config_maps.get(namespace, name).await?;
                blocking(move || {
                    let module = config_map::unpack(&packed, limit)?;
                    keys.check(&module, config_map::bundle(&packed))?;
                    Ok(module)
                })
                .await
            }
            Reference::Artifact(text) => {
                let text = text.to_owned();
                let artifact = blocking(move || registry::parse(&text)).await?;
                self.policy.check_artifact(&artifact)?;
                self.pull(&artifact, limit).await
            }
        }
    }

    async fn pull(&self, artifact: &OciReference, limit: u64) -> Result<Vec<u8>, String> {
        let Some(cache) = self.pulled.clone().filter(|_| artifact.digest().is_some()) else {
            return self.registries.pull(artifact, limit, &self.keys).await;
        };
        // An entry vouches only for the repository that it came from, and for the keys that it was checked against.
        let checked = format!("{} {}", artifact.whole(), self.keys.fingerprint());
        let name = capi_sandbox::digest(checked.as_bytes());
        let load = {
            let cache = cache.clone();
            let name = name.clone();
            move || Ok(cache.load(&name))
        };
        if let Some(module) = blocking(load).await? {
            return Ok(module);
        }
        let module = self.registries.pull(artifact, limit, &self.keys).await?;
        blocking(move || {
            if let Err(error) = cache.store(&name, &module) {
                tracing::warn!(%error, "cannot keep a module in --cache-dir");
            }
            Ok(module)
        })
        .await
    }

    /// Callers with other references may share this compilation, so the module and any error are named by the digest.
    async fn compile(
        &self,
        owner: &str,
        digest: String,
        bytes: Vec<u8>,
    ) -> Result<Module, capi_sandbox::Error> {
        let owner = owner.to_owned();
        let sandbox = self.sandbox.clone();
        let compiled = self.compiled.clone();
        let errors = self.compile_errors.clone();
        let stopped = capi_sandbox::Error {
            message: format!("module {digest} could not be compiled: the host failed"),
            cause: Cause::Host,
            log: String::new(),
        };
        let work = move || {
            let compile = || {
                if let Some(error) = errors.get(&digest) {
                    return Err(error);
                }
                let result = sandbox.compile_for(&owner, &digest, &bytes);
                if let Err(error) = &result
                    && error.cause != Cause::Host
                {
                    let mut error = error.clone();
                    error.log = String::new();
                    errors.insert(digest.clone(), error);
                }
                result
            };
            let module = compiled.try_get_with_by_ref(&digest, compile);
            // moka evicts lazily, and the memory of an evicted module should be freed now.
            compiled.run_pending_tasks();
            module.map_err(Arc::unwrap_or_clone)
        };
        on_thread(work).await.unwrap_or(Err(stopped))
    }
}

/// Runs work that reads files or computes for long, away from the async runtime's threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    on_thread(work)
        .await
        .map_err(|error| format!("loading stopped: {error}"))?
}
