//! `host status`: where each class's rollout stands.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use capi_management::Live;
use capi_rollout::{
    CallSummary, Gates, HoldPatch, Member, Policy, Standing, State, class_revision,
};
use capi_topology::{Key, Objects, class_of, is_deleting};
use serde_json::{Value, json};

use super::exit_code::CONDITION_MET;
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
    /// The format of the output
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Exit with 0 when the rollouts are done and no Cluster is failing, or with 3 when one is stuck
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

/// Of all the classes together.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Done,
    UnderWay,
    Stuck,
}

impl Progress {
    fn of(classes: &[ClassStatus]) -> Self {
        let mut progress = Self::Done;
        for cluster in classes.iter().flat_map(|class| &class.clusters) {
            if !cluster.standing.holds_up {
                continue;
            }
            if cluster.standing.state == State::Stuck {
                return Self::Stuck;
            }
            progress = Self::UnderWay;
        }
        progress
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.kube.client()?;
        let started = Instant::now();
        let mut classes = self.look(&client)?;
        let mut shown = None;
        let mut at_last_look = None;
        loop {
            let time_left = self
                .timeout
                .map(|timeout| timeout.saturating_sub(started.elapsed()));
            let is_late = time_left == Some(Duration::ZERO);
            let progress = Progress::of(&classes);
            let is_last = match progress {
                _ if !self.wait => !self.watch,
                // The first look may come before the controller has seen the change or the fix that was just applied.
                Progress::Done | Progress::Stuck => at_last_look == Some(progress) || is_late,
                Progress::UnderWay => is_late,
            };
            if (is_last || self.watch) && shown.as_ref() != Some(&classes) {
                self.show(&classes)?;
                shown = Some(classes.clone());
            }
            if is_last || !self.wait && print::reader_has_gone() {
                return match progress {
                    Progress::Stuck if self.wait => Ok(CONDITION_MET.into()),
                    Progress::UnderWay if self.wait => {
                        bail!("the rollout did not finish within --timeout")
                    }
                    _ => Ok(ExitCode::SUCCESS),
                };
            }

            thread::sleep(time_left.unwrap_or(Duration::MAX).min(self.interval));
            // A wait of hours must outlast a restart of the API server.
            match self.look(&client) {
                Ok(now) => {
                    at_last_look = Some(progress);
                    classes = now;
                }
                Err(error) => {
                    at_last_look = None;
                    print::aside(&print::plain(&format!("warning: {error:#}; trying again")));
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
        let status = |(key, clusters): (Key, Vec<_>)| class_status(&live, &key, &clusters);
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

fn class_status(live: &Live, key: &Key, clusters: &[Arc<Value>]) -> anyhow::Result<ClassStatus> {
    let class = live.get(key, None)?.unwrap_or_default();
    let policy = Policy::of(&class);
    let members = clusters.iter().map(|cluster| Member::of(cluster, &class));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    let now = jiff::Timestamp::now();
    let is_reconciled = class["status"]["observedGeneration"] == class["metadata"]["generation"];
    let policy_of = |cluster: &Arc<Value>| Policy::of_cluster(cluster, &class);
    let policies: Vec<_> = clusters.iter().map(policy_of).collect();
    let mut gates = None;
    if let Some(any) = policy.as_ref().or(policies.iter().flatten().next()) {
        gates = Some(Gates::new(
            any,
            &class_revision(&class, live)?,
            &members,
            now,
        ));
    }
    let warning = gates
        .as_ref()
        .and_then(|_| unheld_warning(&class, clusters, &members));

    let mut rows = Vec::new();
    for ((cluster, member), own_policy) in clusters.iter().zip(members).zip(policies) {
        let valid = own_policy.as_ref().and_then(|policy| policy.as_ref().ok());
        let standing = match &gates {
            Some(gates) if own_policy.is_some() => Standing::staged(&member, gates, valid),
            _ => Standing::unstaged(&member, is_reconciled, now),
        };
        let ran = member.record.and_then(|record| record.ran);
        rows.push(ClusterStatus {
            cluster: print::name(&Key::of(cluster)),
            wave: member.wave.unwrap_or_default(),
            standing,
            opens_at: valid.and_then(|policy| policy.calendar.closed_until(now)),
            modules: ran.map(|ran| ran.modules),
        });
    }
    Ok(ClassStatus::new(key, policy.as_ref(), warning, rows, now))
}

/// For a class with stages that stock cannot be made to wait for. `host controller` needs no patch, and is known by
/// records that no call of stock's stands behind.
fn unheld_warning(class: &Value, clusters: &[Arc<Value>], members: &[Member]) -> Option<String> {
    let problem = HoldPatch::of(class).problem()?;
    let has_records = members.iter().any(|member| member.record.is_some());
    let has_calls = clusters
        .iter()
        .any(|cluster| CallSummary::of(cluster).is_some());
    if has_records && !has_calls {
        return None;
    }
    Some(format!(
        "stock Cluster API cannot roll this class in stages, because it {problem}"
    ))
}
