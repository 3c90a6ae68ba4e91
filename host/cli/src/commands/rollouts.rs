//! `host rollouts`: staged rollouts beside stock Cluster API.

use std::process::ExitCode;

use capi_controller::{Metrics, Rollouts};
use capi_extension::{Callers, Server, TokenOptions};
use capi_hooks::ROLLOUTS_EXTENSION;
use capi_management::{spawn, wait};

use crate::flags::{DaemonFlags, ElectionFlags, HttpsFlags, KubeFlags, ServiceFlag};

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
    #[command(flatten)]
    https: HttpsFlags,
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
            self.https.options(),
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
