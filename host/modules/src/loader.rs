//! The slow path: fetch a module's bytes, check the pin, compile.

use std::{sync::Arc, time::Duration};

use capi_management::on_thread;
use capi_sandbox::{Module, Sandbox};
use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    ConfigMaps, InUse, Keys, Options, Policy, Registries, config_map,
    directory::Directory,
    reference::{PIN_SETTING, Reference},
    registry,
    signature::{BUNDLE_BYTES, BUNDLE_SUFFIX},
};

/// Bounds a source that trickles. The largest module arrives in this time at 1 Mbit/s.
const FETCH_TIMEOUT: Duration = Duration::from_secs(300);

/// The same bytes fail the same way, unless the machine was short of memory.
pub(crate) const RETRY_COMPILE_AFTER: Duration = Duration::from_secs(300);
/// Each holds a module's bytes and a thread while it waits for the compiler.
const LOADS_FOR_AN_OWNER: usize = 4;
const REMEMBERED_FAILURES: u64 = 10_000;

pub(crate) enum LoadError {
    /// The source may answer differently soon.
    Fetch(String),
    /// The bytes are at fault. The message names the module.
    Compile(String),
}

pub(crate) struct Loader {
    pub(crate) sandbox: Sandbox,
    directory: Option<Arc<Directory>>,
    pub(crate) config_maps: ConfigMaps,
    registries: Registries,
    pub(crate) policy: Policy,
    keys: Keys,
    /// By digest, so that copies of a module share their code.
    pub(crate) compiled: Cache<String, Module>,
    /// And their failure, so that a new name for the same bytes costs no new compilation.
    failed: Cache<String, String>,
    /// Those that someone is loading from.
    owners: InUse<Semaphore>,
}

impl Loader {
    pub(crate) fn new(options: Options) -> Result<Self, String> {
        // A module heavier than the whole cache would be compiled again for every call.
        let heaviest = u32::try_from(options.cache_bytes).unwrap_or(u32::MAX);
        let compiled = Cache::builder()
            .max_capacity(options.cache_bytes)
            .weigher(move |_, module: &Module| {
                u32::try_from(module.code_size())
                    .unwrap_or(u32::MAX)
                    .min(heaviest)
            })
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Ok(Self {
            sandbox: options.sandbox,
            directory: options
                .directory
                .as_deref()
                .map(Directory::open)
                .transpose()?
                .map(Arc::new),
            config_maps: options.config_maps,
            registries: options.registries,
            policy: options.policy,
            keys: options.keys,
            compiled,
            failed: Cache::builder()
                .max_capacity(REMEMBERED_FAILURES)
                .time_to_live(RETRY_COMPILE_AFTER)
                .build(),
            owners: InUse::default(),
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
        let owner = Reference::parse(reference)
            .map_err(LoadError::Fetch)?
            .owner()
            .to_owned();
        let _turn = self
            .owners
            .entry(&owner, || Semaphore::new(LOADS_FOR_AN_OWNER))
            .acquire_owned()
            .await;
        let bytes = timeout(FETCH_TIMEOUT, self.fetch(reference)).await;
        let bytes = bytes
            .unwrap_or_else(|_| Err("fetching it took too long".to_owned()))
            .map_err(LoadError::Fetch)?;
        let (digest, bytes) = blocking(|| Ok((capi_sandbox::digest(&bytes), bytes)))
            .await
            .map_err(LoadError::Fetch)?;
        if let Some(pin) = pin.filter(|pin| *pin != digest) {
            return Err(LoadError::Fetch(format!(
                "its digest is {digest}, but the setting {PIN_SETTING} pins {pin}"
            )));
        }
        let (sandbox, compiled, failed) = (
            self.sandbox.clone(),
            self.compiled.clone(),
            self.failed.clone(),
        );
        let reference = reference.to_owned();
        blocking(move || {
            // Callers with other references may share this compilation, so it goes by the digest.
            let compile = || {
                failed.get(&digest).map_or(Ok(()), Err)?;
                let module = sandbox
                    .compile_for(&owner, &digest, &bytes)
                    .map_err(|error| error.message);
                module.inspect_err(|message| failed.insert(digest.clone(), message.clone()))
            };
            let module = compiled.try_get_with_by_ref(&digest, compile);
            compiled.run_pending_tasks();
            module.map_err(|message| message.replacen(&digest, &reference, 1))
        })
        .await
        .map_err(LoadError::Compile)
    }

    /// Only bytes that the keys vouch for.
    async fn fetch(&self, reference: &str) -> Result<Vec<u8>, String> {
        let (limit, keys) = (self.sandbox.limits().module_bytes, self.keys.clone());
        match Reference::parse(reference)? {
            Reference::File(path) => {
                let (directory, path) = (self.directory()?.clone(), path.to_owned());
                blocking(move || {
                    let module = directory.read(&path, limit)?;
                    let bundle = keys.are_required().then(|| {
                        directory
                            .read(&format!("{path}{BUNDLE_SUFFIX}"), BUNDLE_BYTES)
                            .ok()
                    });
                    keys.check(&module, bundle.flatten().as_deref())
                        .map(|()| module)
                })
                .await
            }
            Reference::ConfigMap { namespace, name } => {
                let packed = self.config_maps.get(namespace, name).await?;
                blocking(move || {
                    let module = config_map::unpack(&packed, limit)?;
                    keys.check(&module, config_map::bundle(&packed))
                        .map(|()| module)
                })
                .await
            }
            Reference::Artifact(artifact) => {
                let artifact = artifact.to_owned();
                let artifact = blocking(move || registry::parse(&artifact)).await?;
                self.policy.check_artifact(&artifact)?;
                self.registries.pull(&artifact, limit, &keys).await
            }
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    on_thread(work)
        .await
        .map_err(|error| format!("loading stopped: {error}"))?
}
