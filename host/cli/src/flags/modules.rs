//! Where modules come from: on a workstation, and in a cluster.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Context;
use capi_extension::Router;
use capi_modules::{ConfigMaps, Options, Policy, Registries, RegistryOptions, Store};
use serde_json::Value;

use super::{ExtensionNameFlag, RemoteFlags, SandboxFlags, duration, pair, size};

const MODULES: &str = "Modules";

/// For commands that a person runs on their own files.
#[derive(clap::Args)]
pub(crate) struct ModuleFlags {
    /// The folder in which to find the modules that classes name as files
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = MODULES)]
    pub(crate) module_dir: PathBuf,
    /// Run FILE for the patch PATCH, in place of the module that the class names and pins (repeatable)
    #[arg(long = "module", value_name = "PATCH=FILE", value_parser = pair::<PathBuf>, help_heading = MODULES)]
    swaps: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub(crate) registries: RegistryFlags,
    #[command(flatten)]
    pub(crate) sandbox: SandboxFlags,
    #[command(flatten)]
    name: ExtensionNameFlag,
    #[command(flatten)]
    pub(crate) remotes: RemoteFlags,
}

impl ModuleFlags {
    /// `config_maps` are those among the input files; they are looked at before the cluster's.
    pub(crate) fn router(
        &self,
        config_maps: Vec<Value>,
        cluster: Option<kube::Client>,
    ) -> anyhow::Result<Router> {
        let mut router = self.router_without_swaps(None, config_maps, cluster)?;
        for (patch, file) in &self.swaps {
            router.swap(patch, self.sandbox.compile_file(file)?);
        }
        Ok(router)
    }

    /// Ignores `--module`, and looks for files in `module_dir` if one is given.
    pub(crate) fn router_without_swaps(
        &self,
        module_dir: Option<&std::path::Path>,
        config_maps: Vec<Value>,
        cluster: Option<kube::Client>,
    ) -> anyhow::Result<Router> {
        let config_maps = ConfigMaps::once(config_maps, cluster.clone());
        let module_dir = module_dir.unwrap_or(&self.module_dir).to_owned();
        let store = self
            .registries
            .workstation_store(&self.sandbox, module_dir, config_maps)?;
        Ok(Router::new(
            &self.name.extension_name,
            store,
            self.remotes.remotes(cluster)?,
        ))
    }

    /// The patches that `--module` names.
    pub(crate) fn swapped_patches(&self) -> impl Iterator<Item = &str> {
        self.swaps.iter().map(|(patch, _)| patch.as_str())
    }
}

/// For commands that run other people's classes.
#[derive(clap::Args)]
pub(crate) struct ClusterModuleFlags {
    /// A folder of modules that any class may name as files
    #[arg(long, value_name = "DIR", help_heading = MODULES)]
    module_dir: Option<PathBuf>,
    /// Let every class use the module ConfigMaps in this namespace (repeatable)
    #[arg(long = "shared-namespace", value_name = "NAMESPACE", value_delimiter = ',', help_heading = MODULES)]
    shared_namespaces: Vec<String>,
    /// Let classes pull from this registry, or from the repositories under this path (repeatable)
    #[arg(long = "allow-registry", value_name = "HOST[/PATH]", value_delimiter = ',', value_parser = registry)]
    #[arg(help_heading = MODULES)]
    allowed_registries: Vec<String>,
    /// The most compiled code to keep in memory
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MiB", help_heading = MODULES)]
    max_cache_size: u64,
    #[command(flatten)]
    registries: RegistryFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    name: ExtensionNameFlag,
}

impl ClusterModuleFlags {
    pub(crate) fn extension_name(&self) -> &str {
        &self.name.extension_name
    }

    /// A store that keeps tenants apart.
    pub(crate) fn store(
        &self,
        config_maps: ConfigMaps,
        concurrent_calls: usize,
    ) -> anyhow::Result<Store> {
        Ok(Store::new(Options {
            sandbox: self.sandbox.start(capi_sandbox::Options {
                concurrent_calls,
                ..Default::default()
            })?,
            keys: self.sandbox.keys()?,
            policy: Policy::Cluster {
                shared_namespaces: self.shared_namespaces.clone(),
                allowed_registries: self.allowed_registries.clone(),
            },
            directory: self.module_dir.clone(),
            config_maps,
            registries: self.registries.registries()?,
            cache_bytes: self.max_cache_size,
            cache_dir: self.sandbox.named_cache_dir(),
        })?)
    }
}

#[derive(clap::Args)]
pub(crate) struct RegistryFlags {
    /// A PEM file of certificates to trust for registries, in addition to the system's
    #[arg(long, value_name = "FILE", help_heading = MODULES)]
    registry_ca: Option<PathBuf>,
    /// Use plain HTTP for this registry. Loopback registries get plain HTTP anyway, unless --registry-ca is given
    /// (repeatable)
    #[arg(long = "insecure-registry", value_name = "HOST", value_parser = registry, help_heading = MODULES)]
    insecure_registries: Vec<String>,
    /// Give up on a registry transfer that makes no progress for this long
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "60s", help_heading = MODULES)]
    registry_timeout: Duration,
}

impl RegistryFlags {
    pub(crate) fn registries(&self) -> anyhow::Result<Registries> {
        let read = |path: &PathBuf| {
            fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let ca = self.registry_ca.as_ref().map(read).transpose()?;
        Ok(Registries::new(RegistryOptions {
            ca,
            plain_http: self.insecure_registries.clone(),
            patience: self.registry_timeout,
        }))
    }

    /// A store that trusts its user, and keeps every module for the length of the run.
    pub(crate) fn workstation_store(
        &self,
        sandbox: &SandboxFlags,
        module_dir: PathBuf,
        config_maps: ConfigMaps,
    ) -> anyhow::Result<Store> {
        Ok(Store::new(Options {
            sandbox: sandbox.sandbox()?,
            keys: sandbox.keys()?,
            policy: Policy::Workstation,
            directory: Some(module_dir),
            config_maps,
            registries: self.registries()?,
            cache_bytes: u64::MAX,
            // A plan must tell that the registry no longer has a module.
            cache_dir: None,
        })?)
    }
}

fn registry(text: &str) -> Result<String, String> {
    let name = text.strip_prefix("oci://").unwrap_or(text);
    if name.is_empty() || name.contains("://") || name.contains(['*', '@']) {
        return Err(
            "write a registry as its references do, such as registry.example.com:5000".to_owned(),
        );
    }
    Ok(name.to_owned())
}
