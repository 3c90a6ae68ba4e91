//! `host status`: where each class's rollout stands.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use capi_fleet::rollout::{Member, Policy, Standing, State, class_revision};
use capi_management::Live;
use capi_topology::{Key, Objects, class_of, is_deleting};
use serde_json::{Value, json};

use super::CONDITION_MET;
use crate::{
    flags::{KubeFlags, duration},
    print::{
        self,
        status::{ClassStatus, ClusterStatus, table},
    },
};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const EXAMPLES: &str = "\
Examples:
  host status
  host status azure --watch
  kubectl apply -f class.yaml && host status azure --wait --timeout 4h";

/// Show which Clusters of each class are done, rolling, waiting and stuck
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Only these classes, as NAME or NAMESPACE/NAME
    #[arg(value_name = "CLASS")]
    classes: Vec<String>,
    /// Only the Clusters of this namespace [default: all]
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Format
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Exit with 0 when the rollouts are done, or with 3 when one is stuck
    #[arg(long)]
    wait: bool,
    /// With --wait, fail after this long
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "wait")]
    timeout: Option<Duration>,
    /// How often to look, with --watch or --wait
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "5s")]
    interval: Duration,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let (client, started) = (self.kube.client()?, Instant::now());
        let (mut classes, mut shown) = (self.look(&client)?, None);
        loop {
            let holding_up = || {
                classes
                    .iter()
                    .flat_map(|class| &class.clusters)
                    .filter(|it| it.standing.holds_up)
            };
            let is_stuck = holding_up().any(|cluster| cluster.standing.state == State::Stuck);
            let is_late = self
                .timeout
                .is_some_and(|timeout| started.elapsed() >= timeout);
            let is_last = if self.wait {
                is_stuck || is_late || holding_up().next().is_none()
            } else {
                !self.watch
            };
            if (is_last || self.watch) && shown.as_ref() != Some(&classes) {
                self.show(&classes)?;
                shown = Some(classes.clone());
            }
            match is_last || !self.wait && print::reader_has_gone() {
                true if self.wait && is_stuck => return Ok(CONDITION_MET.into()),
                true if self.wait && holding_up().next().is_some() => {
                    bail!("the rollout did not finish within --timeout")
                }
                true => return Ok(ExitCode::SUCCESS),
                false => thread::sleep(self.timeout.map_or(self.interval, |it| {
                    it.saturating_sub(started.elapsed()).min(self.interval)
                })),
            }
            // A wait of hours must outlast a restart of the API server.
            match self.look(&client) {
                Ok(now) => classes = now,
                Err(error) => {
                    print::aside(&print::plain(&format!("warning: {error:#}; trying again")))
                }
            }
        }
    }

    fn look(&self, client: &kube::Client) -> anyhow::Result<Vec<ClassStatus>> {
        let live = Live::new(client.clone(), self.namespace.clone());
        let mut by_class = BTreeMap::<Key, Vec<_>>::new();
        for cluster in live
            .clusters()?
            .into_iter()
            .filter(|cluster| !is_deleting(cluster))
        {
            by_class
                .entry(class_of(&cluster))
                .or_default()
                .push(cluster);
        }
        let names = |wanted: &String, key: &Key| *wanted == key.name || *wanted == print::name(key);
        for wanted in &self.classes {
            ensure!(
                by_class.keys().any(|key| names(wanted, key)),
                "no Cluster uses a class {wanted:?}"
            );
        }
        by_class.retain(|key, _| {
            self.classes.is_empty() || self.classes.iter().any(|wanted| names(wanted, key))
        });
        let status = |(key, clusters): (Key, Vec<_>)| {
            let class = live.get(&key, None)?.unwrap_or_default();
            let policy = Policy::of(&class);
            let revision = policy
                .as_ref()
                .map(|_| class_revision(&class, &live))
                .transpose()?
                .unwrap_or_default();
            let of_cluster = |cluster: &std::sync::Arc<Value>| {
                let Member { wave, record, .. } = Member::of(cluster);
                ClusterStatus {
                    cluster: print::name(&Key::of(cluster)),
                    wave: wave.ok().flatten(),
                    standing: Standing::of(
                        cluster,
                        policy.as_ref(),
                        &revision,
                        jiff::Timestamp::now(),
                    ),
                    modules: record.and_then(|record| record.ran).map(|ran| ran.modules),
                }
            };
            Ok(ClassStatus::new(
                &key,
                policy.as_ref(),
                clusters.iter().map(of_cluster).collect(),
            ))
        };
        by_class.into_iter().map(status).collect()
    }

    fn show(&self, classes: &[ClassStatus]) -> anyhow::Result<()> {
        if self.output == Format::Json {
            return print::json(&json!({"version": 1, "classes": classes}));
        }
        let start = if self.watch && io::stdout().is_terminal() {
            CLEAR_SCREEN
        } else {
            ""
        };
        Ok(print::styled(&format!("{start}{}", table(classes)))?)
    }
}
