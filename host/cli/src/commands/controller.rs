//! `host controller`: the topology controller, with modules in process.

use std::{process::ExitCode, sync::Arc};

use capi_controller::{Controller, Metrics, Options};
use capi_extension::{Router, Server};
use capi_management::{spawn, wait};
use capi_modules::ConfigMaps;
use capi_topology::Release;
use clap::builder::RangedU64ValueParser;

use crate::flags::{
    ClusterModuleFlags, DaemonFlags, ElectionFlags, HttpsFlags, KubeFlags, RemoteFlags,
    WorkLimitFlags, namespace,
};

const LEASE_NAME: &str = "capi-wasm-controller";
const WEBHOOK: &str = "Validating webhook";
const EXAMPLES: &str = "\
The controller reconciles only while its webhook is registered and stock Cluster API runs with
ClusterTopology=false. Until then it logs what is missing. docs/controller.md has the steps.

Examples:
  host controller --cluster-api 1.13 --module-dir modules --listen :9443 --cert-dir /certs
  host controller --cluster-api 1.14 -n team-a --cert-dir /certs --allow-registry registry.example.com/patches";

/// Reconcile managed topologies, in place of the stock topology controller
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The release of Cluster API that the management cluster runs: 1.13, 1.14, 1.15, or a patch release such as 1.14.2. Changing it can roll machines
    #[arg(long, value_name = "RELEASE")]
    cluster_api: Release,
    /// Reconcile only the Clusters and ClusterClasses in this namespace [default: all]
    #[arg(long, short, value_name = "NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,
    /// How many Clusters and classes are reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "10")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    concurrency: usize,
    /// Judge the upgrade of a pool that reports no kubelet versions by its Nodes. Needs the kubeconfig Secrets
    #[arg(long)]
    read_nodes: bool,

    #[command(flatten, next_help_heading = WEBHOOK)]
    https: HttpsFlags,
    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    budget: WorkLimitFlags,
    #[command(flatten)]
    modules: ClusterModuleFlags,
    #[command(flatten)]
    remotes: RemoteFlags,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let operations = wait(self.daemon.start(self.caveat()))?;
        let client = self.kube.client()?;
        let store = self
            .modules
            .store(ConfigMaps::watched(client.clone(), drop), self.concurrency)?;
        let mut router = Router::new(
            self.modules.extension_name(),
            store,
            self.remotes.remotes(Some(client.clone()))?,
        );
        router.measure(&operations);

        let options = self.options(client.default_namespace());
        let controller = Controller::new(
            client,
            Arc::new(router),
            options,
            operations.register(Metrics::register),
        )?;

        let webhook = controller.webhook();
        let server = wait(Server::for_admission(
            self.https.options(),
            operations.clone(),
            move |review| webhook.answer(&review),
        ))?;
        tracing::info!(address = %server.address()?, "serving");
        let serving = spawn(server.run());

        // A replica that waits for the lease is ready too, or a rolling update could never finish.
        operations.set_ready();
        wait(controller.run(operations.stop))?;
        wait(serving)?;
        Ok(ExitCode::SUCCESS)
    }

    fn caveat(&self) -> Option<String> {
        let release = self.cluster_api;
        release.is_untested().then(|| {
            format!("support for Cluster API {release} follows its source, and is untested against its controllers")
        })
    }

    fn options(&self, default_namespace: &str) -> Options {
        // Controllers for different namespaces work side by side, so each needs a Lease of its own.
        let lease_name = match &self.namespace {
            Some(namespace) => format!("{LEASE_NAME}-{namespace}"),
            None => LEASE_NAME.to_owned(),
        };
        Options {
            release: self.cluster_api,
            namespace: self.namespace.clone(),
            concurrency: self.concurrency,
            budget: self.budget.limits(),
            lease: self.election.lease(lease_name, default_namespace),
            reads_nodes: self.read_nodes,
        }
    }
}
