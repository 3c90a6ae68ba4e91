//! Groups of flags that several subcommands share, each with the code that acts on it.

mod budget;
mod controller;
mod daemon;
mod diagnostics;
mod election;
mod extensions;
mod https;
mod kube;
mod modules;
mod origin;
mod sandbox;
mod selector;
mod service;
mod trials;
mod values;

use std::{num::NonZero, thread};

pub(crate) use self::{
    budget::WorkLimitFlags,
    controller::ControllerFlag,
    daemon::DaemonFlags,
    diagnostics::{DiagnosticFlags, SensitiveFlag},
    election::{ElectionFlags, namespace},
    extensions::{ExtensionNameFlag, RemoteFlags},
    https::HttpsFlags,
    kube::{KubeFlags, is_in_pod},
    modules::{ClusterModuleFlags, ModuleFlags, RegistryFlags},
    origin::OriginFlags,
    sandbox::SandboxFlags,
    selector::{ClusterFlags, LabelSelector},
    service::ServiceFlag,
    trials::TrialFlags,
    values::{duration, listen_address, pair, size},
};

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}
