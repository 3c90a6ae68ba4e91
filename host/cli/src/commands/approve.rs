//! `host approve`: lets the changes that wait for approval go ahead.

use std::{
    io::{self, BufRead},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use capi_management::{Api, Collection, Live};
use capi_rollout::{Change, Gates, Hold, Member, Policy, class_revision};
use capi_topology::{Key, Objects, class_of, is_deleting, keys};
use serde_json::{Value, json};

use crate::{
    flags::{ClusterFlags, KubeFlags},
    print::{self, count},
};

/// Other controllers write a Cluster's status at any time.
const PATCH_TRIES: usize = 5;
const EXAMPLES: &str = "\
An approval is the annotation capi-wasm/approved, which names one change to one Cluster. To approve through Git, answer
no, and commit the annotations that are shown.

Examples:
  host approve --cluster shop/east
  host approve --wave 1 -n shop
  host approve -l env=dev --yes";

/// Show the changes that wait for approval, and approve them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    only: ClusterFlags,
    /// Use only the Clusters of this wave
    #[arg(long, value_name = "WAVE", allow_negative_numbers = true)]
    wave: Option<i64>,
    /// Use only the Clusters of this namespace [default: all]
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    kube: KubeFlags,
}

/// A change that waits for approval.
struct Waiting {
    cluster: Key,
    change: Change,
    digest: String,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.kube.client()?;
        let live = Live::new(client.clone(), self.namespace.clone());
        let mut waiting = Vec::new();
        for cluster in self.chosen(&live)? {
            waiting.extend(waiting_change(&cluster, &live)?);
        }
        if waiting.is_empty() {
            print::verbatim("No change waits for approval.\n")?;
            return Ok(ExitCode::SUCCESS);
        }

        for one in &waiting {
            print::verbatim(one.description())?;
        }
        let changes = count(waiting.len(), "change");
        if !self.yes && !confirms(&format!("Approve {changes}? [y/N] "))? {
            bail!("nothing was approved");
        }
        let api = Api::new(client);
        for one in &waiting {
            let name = print::name(&one.cluster);
            one.approve(&api)
                .with_context(|| format!("cannot approve the change to {name}"))?;
            print::verbatim(format!("Approved the change to {name}.\n"))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn chosen(&self, live: &Live) -> anyhow::Result<Vec<Arc<Value>>> {
        let mut clusters = live.clusters()?;
        self.only.check(clusters.iter().map(Arc::as_ref))?;
        clusters.retain(|cluster| self.only.select(cluster) && !is_deleting(cluster));
        if let Some(wave) = self.wave {
            clusters.retain(|cluster| capi_rollout::wave_of(cluster) == Ok(Some(wave)));
            ensure!(!clusters.is_empty(), "no chosen Cluster is in wave {wave}");
        }
        Ok(clusters)
    }
}

/// Fails if the Cluster's record is behind its class, because what it shows may not be what would be replaced.
fn waiting_change(cluster: &Value, live: &Live) -> anyhow::Result<Option<Waiting>> {
    let class = live.get(&class_of(cluster), None)?.unwrap_or_default();
    let Some(policy) = Policy::of_cluster(cluster, &class) else {
        return Ok(None);
    };
    if !policy.as_ref().map_err(Clone::clone)?.needs_approval {
        return Ok(None);
    }
    let key = Key::of(cluster);
    let member = Member::of(cluster, &class)?;
    let gates = Gates::new(
        &policy,
        &class_revision(&class, live)?,
        &[],
        jiff::Timestamp::now(),
    );
    let Some(record) = gates.current_record(&member) else {
        ensure!(
            capi_topology::is_paused(cluster),
            "the latest change has not reached {} yet; `host status` says why, or try again in a moment",
            print::name(&key)
        );
        return Ok(None);
    };
    let (Some(change), Some(digest)) = (&record.change, member.digest_to_approve()) else {
        return Ok(None);
    };
    if record.own_hold != Some(Hold::Approval) || member.approved.as_ref() == Some(&digest) {
        return Ok(None);
    }
    Ok(Some(Waiting {
        cluster: key,
        change: change.clone(),
        digest,
    }))
}

impl Waiting {
    fn description(&self) -> String {
        let mut text = format!("Cluster {}\n", print::name(&self.cluster));
        if let Some(upgrade) = &self.change.upgrade {
            text += &format!(
                "  upgrades to {}, which replaces all its machines\n",
                upgrade.version
            );
        }
        for (group, change) in &self.change.groups {
            let effect = match change.machines {
                Some(machines) => {
                    format!(
                        "replaces up to {} ({})",
                        count(machines, "machine"),
                        change.reasons.join(", ")
                    )
                }
                None => "changes, and replaces no machine".to_owned(),
            };
            text += &format!("  {group}: {effect}\n");
        }
        text += &format!("  {}: \"{}\"\n\n", keys::APPROVED, self.digest);
        // A Cluster's owner can write anything into its record.
        print::plain(&text).to_string()
    }

    fn approve(&self, api: &Api) -> anyhow::Result<()> {
        let clusters = Collection::core("Cluster", Some(&self.cluster.namespace));
        for _ in 0..PATCH_TRIES {
            let cluster = api
                .get(&clusters, &self.cluster.name)?
                .context("it has been deleted")?;
            let digest = Member::of(&cluster, &Value::Null)?.digest_to_approve();
            ensure!(
                digest.as_ref() == Some(&self.digest),
                "it has been edited since it was shown"
            );
            let patch = json!({"metadata": {"annotations": {keys::APPROVED: self.digest}}});
            match api.patch(&cluster, patch) {
                Ok(_) => return Ok(()),
                Err(error) if error.code() == Some(409) => {}
                Err(error) => return Err(error.into()),
            }
        }
        bail!("others keep changing the Cluster")
    }
}

/// The end of the input, as in a pipeline without `--yes`, is a no.
fn confirms(question: &str) -> anyhow::Result<bool> {
    print::verbatim(question)?;
    let mut answer = String::new();
    io::stdin().lock().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
