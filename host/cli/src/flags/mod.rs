//! Groups of flags that several subcommands share, each with the code that acts on it.

mod daemon;
mod extensions;
mod kube;
mod modules;
mod sandbox;
mod selector;
mod values;

use std::{num::NonZero, sync::OnceLock, thread};

use tokio::runtime::{Builder, Runtime};

pub(crate) use self::{
    daemon::DaemonFlags,
    extensions::{ExtensionNameFlag, RemoteFlags},
    kube::KubeFlags,
    modules::{ClusterModuleFlags, ModuleFlags, RegistryFlags},
    sandbox::SandboxFlags,
    selector::label_selector,
    values::{duration, listen_address, pair, size},
};

const MAX_ASYNC_THREADS: usize = 8;

/// The process's one async runtime, started on first use.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        // These only move bytes, and wake each other for every request; modules and rendering run on others.
        let threads = (cores() / 2).clamp(1, MAX_ASYNC_THREADS);
        let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build();
        runtime.expect("the system lets a process start threads")
    })
}

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}
