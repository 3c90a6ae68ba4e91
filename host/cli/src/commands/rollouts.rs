//! `host rollouts`: staged rollouts beside stock Cluster API.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use capi_controller::{Metrics, Rollouts};
use capi_extension::{Callers, Server, TokenOptions};
use capi_hooks::ROLLOUTS_EXTENSION;
use capi_management::{spawn, wait};

use crate::flags::{DaemonFlags, ElectionFlags, KubeFlags, ServiceFlag, duration, listen_address};

const LEASE_NAME: &str = "capi-wasm-rollouts";
const EXAMPLES: &str = "\
Register it as the ExtensionConfig \"rollouts\", and end each class with a patch that calls hold.rollouts.
It answers only calls with the token that it keeps in that ExtensionConfig. docs/rollouts.md has the steps.

Examples:
  host rollouts --listen :9443 --cert-dir /certs --health-listen :8080";

/// Make stock Cluster API roll a class's Clusters in stages
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The address on which to serve HTTPS
    #[arg(long, value_name = "ADDR", value_parser = listen_address, default_value = "127.0.0.1:9443")]
    listen: SocketAddr,
    /// The folder that holds tls.crt and tls.key. A new certificate there is used without a restart
    #[arg(long, value_name = "DIR")]
    cert_dir: PathBuf,
    /// After SIGTERM, keep accepting connections for this long, while the Service stops sending them
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "1s")]
    shutdown_delay: Duration,
    #[command(flatten)]
    service: ServiceFlag,

    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let operations = wait(self.daemon.start(None))?;
        let client = self.kube.client()?;
        let lease = self
            .election
            .lease(LEASE_NAME.to_owned(), client.default_namespace());
        let rollouts = Rollouts::new(
            client.clone(),
            lease,
            operations.register(Metrics::register),
        )?;
        self.service.keep_registered(&client, ROLLOUTS_EXTENSION);
        let (callers, has_token) = Callers::follow(TokenOptions {
            cluster: client,
            extension: ROLLOUTS_EXTENSION.to_owned(),
            is_required: true,
            allows_upgrade: false,
            deployment: None,
        });
        let server = wait(Server::for_holding(
            self.listen,
            &self.cert_dir,
            self.shutdown_delay,
            operations.clone(),
            rollouts.holder(),
            callers,
        ))?;
        tracing::info!(address = %server.address()?, "serving");
        let serving = spawn(server.run());

        // A replica that waits for the lease answers calls too.
        let stop = operations.stop.clone();
        spawn(async move {
            has_token.await;
            operations.set_ready();
        });
        wait(rollouts.run(stop))?;
        wait(serving)?;
        Ok(ExitCode::SUCCESS)
    }
}
