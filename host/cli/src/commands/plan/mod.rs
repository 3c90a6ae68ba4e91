//! `host plan`: what a change does to a fleet, before it is applied.

mod forecasting;
mod sides;

use std::{collections::BTreeSet, mem::take, process::ExitCode};

use anyhow::ensure;
use capi_fleet::{Budget, Outcome, only_on_old_side, still_used};
use capi_management::{Collection, Live};
use capi_topology::{Key, Severity, some_of};

use self::{
    forecasting::{Base, Planned},
    sides::OldSideFlags,
};
use super::{CONDITION_MET, render::TopologyFlags};
use crate::{
    flags::{ControllerFlag, DiagnosticFlags, KubeFlags},
    input::Input,
    plan::{json, markdown, text},
    print::{self, Reporter, count},
};

const EXAMPLES: &str = "\
Examples:
  host plan -f new/ --from old/
  host plan -f fleet/ --from-ref origin/main --max-machines 10% -o markdown
  host plan -f class.yaml --from dump.yaml --module azure-json=azure_json.wasm
  host plan -f class.yaml --live --cluster-api 1.14 -o markdown --fail-on rollout";

/// Show what a change updates and which machines it replaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("base").args(["from", "from_ref", "live"]).required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    old_side: OldSideFlags,
    /// Compare with the management cluster, by dry runs that write nothing; -n narrows it to one namespace
    #[arg(long, requires = "cluster_api")]
    live: bool,
    /// With --live and -n, still plan the Clusters of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Also plan made-up Clusters of each class that both sides have, as `host check` makes them
    #[arg(long, conflicts_with = "live")]
    trial_clusters: bool,
    #[command(flatten)]
    controller: ControllerFlag,
    /// With --from: the name webhook of `host serve` is installed; --live finds that out
    #[arg(long, conflicts_with = "live")]
    name_webhook: bool,
    /// Format; markdown is for pull requests
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 3 if this is found (repeatable); what may happen counts
    #[arg(long, value_enum, value_name = "CONDITION", value_delimiter = ',')]
    fail_on: Vec<Condition>,
    /// Exit with 3 if more machines than this are, or may be, replaced or removed
    #[arg(long, value_name = "N|P%")]
    max_machines: Option<Budget>,
    #[command(flatten)]
    diagnostics: DiagnosticFlags,
    #[command(flatten)]
    topology: TopologyFlags,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Condition {
    /// Anything changes
    Change,
    /// Machines are replaced, or go with their deployment, pool or Cluster
    Rollout,
    /// Machines or Clusters are removed, also by scaling down
    Delete,
    /// The change brings a warning
    Warning,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let (mut report, details) = if self.live {
            self.plan_live(&mut reporter)?
        } else {
            self.plan_files(&mut reporter)?
        };
        let summary = report.outcomes.summary();
        let is_over_budget = self
            .max_machines
            .is_some_and(|budget| summary.exceeds(budget));
        let lost = count(summary.machines_lost(), "machine");
        report.notes.splice(
            ..0,
            is_over_budget
                .then(|| format!("Replacing or removing {lost} is above --max-machines.")),
        );
        reporter.print();
        match self.output {
            Format::Text => print::styled(&text::write(&report, &reporter))?,
            Format::Json => print::json(&json::write(&report, details, &reporter))?,
            Format::Markdown => print::styled(&markdown::write(&report, &reporter))?,
        }
        reporter.check()?;
        let is_met = |condition: &Condition| match condition {
            Condition::Change => report.outcomes.any(Outcome::changes),
            Condition::Rollout => report.outcomes.any(Outcome::rolls),
            Condition::Delete => report.outcomes.any(Outcome::deletes),
            Condition::Warning => reporter.has(Severity::Warning),
        };
        let is_met = is_over_budget || self.fail_on.iter().any(is_met);
        Ok(if is_met {
            CONDITION_MET.into()
        } else {
            ExitCode::SUCCESS
        })
    }

    fn plan_files(&self, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let (flags, mut of_old) = (&self.topology, Reporter::default());
        let sides = self.old_side.load(
            &flags.input,
            &flags.modules.module_dir,
            [&mut of_old, reporter],
        )?;
        if of_old.has(Severity::Error) {
            return Err(of_old.refuse());
        }
        let (objects, mut deleted) = (
            &sides.old.objects,
            only_on_old_side(&sides.old.objects, &sides.new.objects),
        );
        let left: Vec<String> = if sides.prunes {
            Vec::new()
        } else {
            Vec::from_iter(take(&mut deleted).iter().map(Key::to_string))
        };
        reporter.add(
            still_used(&deleted, &sides.new.objects),
            &[&sides.new.sources],
        );
        let (sure, unsure): (Vec<_>, Vec<_>) = sides
            .shared_modules
            .iter()
            .partition(|(_, is_warning)| *is_warning);
        reporter.add(sure.into_iter().map(|(warning, _)| warning.clone()), &[]);

        let base = Base {
            objects,
            files: &sides.old,
            clusters: objects
                .iter()
                .filter(|(key, _)| key.is("Cluster"))
                .map(|(_, cluster)| cluster.clone())
                .collect(),
            extension_configs: objects,
            dry_run: None,
            client: None,
            module_dir: sides.old_module_dir.as_deref(),
            deleted,
            reporter: of_old,
        };
        let (mut report, details) = self.plan(&sides.new, base, reporter)?;
        ensure!(
            !report.outcomes.0.is_empty()
                || self.trial_clusters
                || sides.prunes && reporter.has(Severity::Error),
            "neither side has a Cluster with spec.topology; --trial-clusters makes some up"
        );
        if !left.is_empty() {
            report.notes.push(format!(
                "Only on the old side, and left as it is: {}. --prune deletes such objects.",
                some_of(&left)
            ));
        }
        if !report.outcomes.any(Outcome::changes) {
            report.notes.extend(
                unsure
                    .iter()
                    .map(|(note, _)| format!("Note that {}.", note.message)),
            );
        }
        Ok((report, details))
    }

    fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let flags = &self.topology.input;
        let client = self.kube.client()?;
        let new = flags
            .loader(client.default_namespace())
            .load(&flags.paths, reporter)?;
        let live = Live::new(client.clone(), self.only_namespace().map(Into::into));
        let base = Base {
            objects: &live,
            files: &Input::default(),
            clusters: live.clusters()?,
            // They can only turn "rolls" into "may roll", so whoever may not list them gets the graver answer.
            extension_configs: &live
                .list(Collection::extension_configs())
                .unwrap_or_default(),
            dry_run: Some(&live.dry_run()),
            client: Some(client),
            module_dir: self.old_side.from_module_dir.as_deref(),
            deleted: BTreeSet::new(),
            reporter: Reporter::default(),
        };
        self.plan(&new, base, reporter)
    }

    fn only_namespace(&self) -> Option<&str> {
        self.topology
            .input
            .namespace
            .as_deref()
            .filter(|_| self.live && !self.all_namespaces)
    }
}
