//! `host controller`: the topology controller, with modules in process.

use std::{process::ExitCode, sync::Arc, time::Duration};

use capi_controller::{Controller, LeaseOptions, Metrics, Options};
use capi_extension::Router;
use capi_management::wait;
use capi_modules::ConfigMaps;
use capi_topology::Release;
use clap::builder::RangedU64ValueParser;

use crate::flags::{ClusterModuleFlags, DaemonFlags, KubeFlags, RemoteFlags, duration};

const LEASE_NAME: &str = "capi-wasm-controller";
const ELECTION: &str = "Leader election";
const EXAMPLES: &str = "\
Stock Cluster API must run with ClusterTopology=false, or two controllers write the same objects.

Examples:
  host controller --cluster-api 1.13 --module-dir modules
  host controller --cluster-api 1.14 --namespace team-a --allow-registry registry.example.com/patches";

/// Reconcile managed topologies, in place of the stock topology controller
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The release of Cluster API that the management cluster runs: 1.13 or 1.14. Changing it can roll machines
    #[arg(long, value_name = "RELEASE")]
    cluster_api: Release,
    /// Reconcile only the Clusters and ClusterClasses in this namespace [default: all]
    #[arg(long, short, value_name = "NAMESPACE", value_parser = namespace)]
    namespace: Option<String>,
    /// Clusters that are reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "10")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    concurrency: usize,

    /// Work at once, without a Lease. Only safe if no other replica runs
    #[arg(long, conflicts_with_all = ["lease_namespace", "lease_duration"], help_heading = ELECTION)]
    no_leader_election: bool,
    /// Where the Lease is kept [default: the pod's or the context's namespace]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace, help_heading = ELECTION)]
    lease_namespace: Option<String>,
    /// How long the other replicas wait for a leader that has gone silent
    #[arg(long, value_name = "DURATION", value_parser = lease_duration, default_value = "15s", help_heading = ELECTION)]
    lease_duration: Duration,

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
        let operations = wait(self.daemon.start())?;
        let client = self.kube.client()?;
        let store = self.modules.store(ConfigMaps::watched(client.clone(), drop), self.concurrency)?;
        let mut router = Router::new(self.modules.extension_name(), store, self.remotes.remotes(Some(client.clone()))?);
        router.measure(&operations);

        let lease = (!self.no_leader_election).then(|| LeaseOptions {
            namespace: self.lease_namespace.unwrap_or_else(|| client.default_namespace().to_owned()),
            name: self
                .namespace
                .as_ref()
                .map_or(LEASE_NAME.to_owned(), |namespace| format!("{LEASE_NAME}-{namespace}")),
            duration: self.lease_duration,
        });
        let options =
            Options { release: self.cluster_api, namespace: self.namespace, concurrency: self.concurrency, lease };
        let controller = Controller::new(client, Arc::new(router), options, operations.register(Metrics::register))?;
        // A replica that waits for the lease is ready too, or a rolling update could never finish.
        operations.set_ready();
        wait(controller.run(operations.stop))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn namespace(text: &str) -> Result<String, String> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    match (1..=63).contains(&text.len()) && text.bytes().all(is_allowed) {
        true => Ok(text.to_owned()),
        false => Err("write one namespace: up to 63 lower-case letters, digits and dashes".to_owned()),
    }
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(3600);
    Some(duration(text)?).filter(|length| allowed.contains(length)).ok_or_else(|| "use 1s to 3600s".to_owned())
}
