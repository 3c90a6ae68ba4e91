//! `host serve`: the Runtime Extension for stock Cluster API.

use std::{path::PathBuf, process::ExitCode};

use capi_extension::{CallLimits, Callers, Server, ServerOptions, TokenOptions, warm_up};
use capi_management::{spawn, wait};
use capi_modules::ConfigMaps;
use clap::builder::RangedU64ValueParser;

use crate::flags::{
    ClusterModuleFlags, DaemonFlags, HttpsFlags, KubeFlags, ServiceFlag, cores, is_in_pod, size,
};

const LIMITS: &str = "Server limits";
const EXAMPLES: &str = "\
Without --kubeconfig, --context, $KUBECONFIG or a pod's service account, the server runs without an API \
server. It then cannot read modules from ConfigMaps, compile modules ahead of their first call, or record Events.

In a pod, or with --deployment, it answers only calls with the token that it keeps in its ExtensionConfig. It does \
the same elsewhere if that ExtensionConfig has a URL. --client-ca takes the place of the token.

Examples:
  host serve --listen 127.0.0.1:9443 --cert-dir certs --module-dir modules
  host serve --listen :9443 --cert-dir /certs --allow-registry registry.example.com/patches";

/// Serve modules to stock Cluster API, as a Runtime Extension
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    https: HttpsFlags,
    /// Answer only callers whose client certificate is signed by a CA in this PEM file
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// The Deployment that runs this server. An upgrade from a release without tokens gets one once its old pods are gone
    #[arg(long, value_name = "NAME")]
    deployment: Option<String>,
    #[command(flatten)]
    service: ServiceFlag,
    /// Save each Cluster's latest requests in this folder, for `run-patch --request`. They include the values of
    /// variables
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,

    /// The largest request to accept
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "20MiB", help_heading = LIMITS)]
    max_body: u64,
    /// The most memory that all requests may use together. Above it, the largest request is refused
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MiB", help_heading = LIMITS)]
    max_bodies: u64,
    /// How many calls may run at once [default: four times --max-calls-per-module]
    #[arg(long, value_name = "COUNT", value_parser = count(1..=1024), help_heading = LIMITS)]
    max_calls: Option<usize>,
    /// How many calls to one module may run at once [default: the number of cores, from 2 to 8]
    #[arg(long, value_name = "COUNT", value_parser = count(1..=256), help_heading = LIMITS)]
    max_calls_per_module: Option<usize>,
    /// How many calls to one module may wait for their turn
    #[arg(long, value_name = "COUNT", value_parser = count(0..=100_000), default_value = "256", help_heading = LIMITS)]
    max_queue: usize,

    #[command(flatten)]
    modules: ClusterModuleFlags,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let operations = wait(self.daemon.start(None))?;
        let is_installed = self.deployment.is_some() || self.service.is_given();
        let cluster = if self.kube.is_chosen() || is_installed {
            Some(self.kube.client()?)
        } else {
            None
        };
        let per_module = self.max_calls_per_module.unwrap_or(cores().clamp(2, 8));
        let call_limits = CallLimits {
            total: self.max_calls.unwrap_or(4 * per_module),
            per_module,
            queue: self.max_queue,
        };
        let config_maps = cluster
            .clone()
            .map(|cluster| ConfigMaps::watched(cluster, drop));
        let store = self
            .modules
            .store(config_maps.unwrap_or_default(), call_limits.total)?;
        let extension_name = self.modules.extension_name().to_owned();
        if let Some(cluster) = &cluster {
            self.service.keep_registered(cluster, &extension_name);
        }
        let mut callers = Callers::default();
        let mut has_token = None;
        if let Some(cluster) = &cluster
            && self.client_ca.is_none()
        {
            let (followed, until_ready) = Callers::follow(TokenOptions {
                cluster: cluster.clone(),
                extension: extension_name.clone(),
                is_required: is_in_pod() || is_installed,
                allows_upgrade: true,
                deployment: self.deployment,
            });
            callers = followed;
            has_token = Some(until_ready);
        }
        let options = ServerOptions {
            https: self.https.options(),
            client_ca: self.client_ca,
            callers,
            body_bytes: usize::try_from(self.max_body).unwrap_or(usize::MAX),
            all_body_bytes: usize::try_from(self.max_bodies).unwrap_or(usize::MAX),
            call_limits,
            record: self.record,
            cluster: cluster.clone(),
        };
        let server = wait(Server::bind(options, store.clone(), operations.clone()))?;
        tracing::info!(address = %server.address()?, api_access = cluster.is_some(), "serving");

        spawn(async move {
            if let Some(has_token) = has_token {
                has_token.await;
            }
            if let Some(cluster) = cluster {
                warm_up(cluster, store, extension_name).await;
            }
            operations.set_ready();
        });
        // On a worker thread, a new connection is served by the thread that accepted it.
        wait(spawn(server.run()))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn count(range: std::ops::RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}
