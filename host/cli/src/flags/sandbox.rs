//! The sandbox's limits and its cache of compiled code.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use anyhow::anyhow;
use capi_modules::{Keys, bundle_beside};
use capi_sandbox::{Clock, Effort, Limits, Module, Options, Sandbox};

use super::{duration, size};

const LIMITS: &str = "Module limits";

#[derive(clap::Args)]
pub(crate) struct SandboxFlags {
    /// Keep compiled modules in this folder between runs. serve and controller also keep what they pull from
    /// registries [default: the user's cache folder; none for serve and controller]
    #[arg(
        long,
        value_name = "DIR",
        env = "CAPI_WASM_CACHE_DIR",
        help_heading = "Modules"
    )]
    cache_dir: Option<PathBuf>,
    /// Compile every module again, and keep no compiled code on disk
    #[arg(long, help_heading = "Modules")]
    no_cache: bool,
    /// Run only modules that cosign signed with one of these public keys (repeatable)
    #[arg(long = "verify-key", value_name = "FILE", help_heading = "Modules")]
    verify_keys: Vec<PathBuf>,

    /// The largest .wasm file to accept
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "32MiB", help_heading = LIMITS)]
    max_module_size: u64,
    /// The most memory that compiling one module may use
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1GiB", help_heading = LIMITS)]
    max_compile_memory: u64,
    /// The most CPU time that compiling one module may take
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "5m", help_heading = LIMITS)]
    max_compile_time: Duration,
    /// The most memory that one call to a module may use
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "128MiB", help_heading = LIMITS)]
    max_memory: u64,
    /// The most fuel that one call may use. One WebAssembly instruction uses about one unit
    #[arg(long, value_name = "UNITS", default_value_t = Limits::default().fuel, help_heading = LIMITS)]
    max_fuel: u64,
    /// The most time that one call may take. This is wall time for serve and controller, and CPU time otherwise
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2s", help_heading = LIMITS)]
    deadline: Duration,
    /// The largest answer that a module may give
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "4MiB", help_heading = LIMITS)]
    max_output: u64,
    /// How much to keep of what a module prints during one call
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "64KiB", help_heading = LIMITS)]
    max_log: u64,
    /// The most WebAssembly table elements that one call may use
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().table_elements, help_heading = LIMITS)]
    max_table_elements: u64,

    #[arg(skip)]
    started: OnceLock<Sandbox>,
}

impl SandboxFlags {
    /// The sandbox of a command that runs once. Every call returns the same one.
    pub(crate) fn sandbox(&self) -> anyhow::Result<Sandbox> {
        self.sandbox_for(Effort::Full)
    }

    /// Starts the sandbox if it has not been started. Only the first call's `effort` counts.
    pub(crate) fn sandbox_for(&self, effort: Effort) -> anyhow::Result<Sandbox> {
        if let Some(sandbox) = self.started.get() {
            return Ok(sandbox.clone());
        }
        let cache_dir = dirs::cache_dir().map(|folder| folder.join("capi-wasm"));
        let sandbox = self.start(Options {
            cache_dir,
            effort,
            // Nobody waits for the answer with a timeout, and a busy machine must not fail a healthy module.
            clock: Clock::Cpu,
            ..Options::default()
        })?;
        Ok(self.started.get_or_init(|| sandbox).clone())
    }

    /// The folder that the user has named, if any.
    pub(super) fn named_cache_dir(&self) -> Option<PathBuf> {
        self.cache_dir.clone().filter(|_| !self.no_cache)
    }

    /// Starts a sandbox with these flags laid over `defaults`.
    pub(super) fn start(&self, defaults: Options) -> anyhow::Result<Sandbox> {
        let cache_dir = if self.no_cache {
            None
        } else {
            self.cache_dir.clone().or(defaults.cache_dir)
        };
        Ok(Sandbox::new(Options {
            limits: self.limits(),
            cache_dir,
            ..defaults
        })?)
    }

    pub(crate) fn requires_signatures(&self) -> bool {
        !self.verify_keys.is_empty()
    }

    pub(crate) fn keys(&self) -> anyhow::Result<Keys> {
        Keys::read(&self.verify_keys).map_err(anyhow::Error::msg)
    }

    /// The bytes of a module that the user named by its path, wherever that is.
    pub(crate) fn read_file(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        let file = File::open(path).map_err(|error| error.to_string());
        let bytes = file.and_then(|file| capi_modules::read_within(file, self.max_module_size));
        bytes.map_err(|why| anyhow!("cannot read the module {}: {why}", path.display()))
    }

    pub(crate) fn compile_file(&self, path: &Path) -> anyhow::Result<Module> {
        self.compile(path, &self.read_file(path)?)
    }

    /// Like [`Self::compile`], with the compiler's settings and the stack that `serve` has.
    pub(crate) fn compile_as_served(&self, path: &Path, bytes: &[u8]) -> anyhow::Result<Module> {
        self.sandbox_for(Effort::Full)?;
        self.compile(path, bytes)
    }

    /// Checks the module's signature and compiles it. That uses `Effort::Quick`, unless the sandbox is already started.
    pub(crate) fn compile(&self, path: &Path, bytes: &[u8]) -> anyhow::Result<Module> {
        let keys = self.keys()?;
        if keys.are_required() {
            let verdict =
                bundle_beside(path).and_then(|bundle| keys.check(bytes, bundle.as_deref()));
            verdict.map_err(|why| anyhow!("module {}: {why}", path.display()))?;
        }
        Ok(self
            .sandbox_for(Effort::Quick)?
            .compile(&path.display().to_string(), bytes)?)
    }

    fn limits(&self) -> Limits {
        Limits {
            module_bytes: self.max_module_size,
            compile_bytes: self.max_compile_memory,
            compile_time: self.max_compile_time,
            memory_bytes: self.max_memory,
            fuel: self.max_fuel,
            deadline: self.deadline,
            output_bytes: self.max_output,
            log_bytes: self.max_log,
            table_elements: self.max_table_elements,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn the_defaults_in_the_help_are_the_sandboxs_own() {
        let matches = SandboxFlags::augment_args(Command::new("host")).get_matches_from(["host"]);
        assert_eq!(
            SandboxFlags::from_arg_matches(&matches).unwrap().limits(),
            Limits::default()
        );
    }
}
