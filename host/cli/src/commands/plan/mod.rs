//! `host plan`: what a change does to a fleet, before it is applied.

mod forecasting;
mod from_files;
mod gates;
mod modules;
mod passed_over;
mod rebases;
mod sides;

use std::{collections::BTreeSet, process::ExitCode};

use capi_fleet::{Edits, Rebase};
use capi_management::{Collection, Live};

use self::{forecasting::Base, gates::GateFlags, sides::OldSideFlags};
use super::{CONDITION_MET, render::TopologyFlags};
use crate::{
    flags::{ControllerFlag, DiagnosticFlags, KubeFlags, TrialFlags},
    input::Input,
    plan::{Report, json, markdown, text},
    print::{self, Reporter},
};

const EXAMPLES: &str = "\
Examples:
  host plan -f new/ --from old/
  host plan -f fleet/ --from-ref origin/main --max-machines 10% -o markdown
  host plan -f class.yaml --from dump.yaml --module azure-json=azure_json.wasm
  host plan -f v2/ --from v1/ --trial-clusters --rebase azure-v1=azure-v2
  host plan -f class.yaml --live --cluster-api 1.14 -o markdown --fail-on rollout";

/// Show what a change updates and which machines it replaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("base").args(["from", "from_ref", "live"]).required(true)))]
#[command(mut_arg("trial_version", |version| version.requires("trial_clusters")))]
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
    trials: TrialFlags,
    /// Plan the Clusters of the class OLD as moved to the class NEW, each [NAMESPACE/]NAME (repeatable)
    #[arg(long, value_name = "OLD=NEW")]
    rebase: Vec<Rebase>,
    #[command(flatten)]
    controller: ControllerFlag,
    /// With --from: the name webhook of `host serve` is installed; --live finds that out
    #[arg(long, conflicts_with = "live")]
    name_webhook: bool,
    /// Format; markdown is for pull requests
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    gates: GateFlags,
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

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let mut report = if self.live {
            self.plan_live(&mut reporter)?
        } else {
            self.plan_files(&mut reporter)?
        };
        report.gates = self.gates.tripped(&report, &reporter);

        reporter.print();
        match self.output {
            Format::Text => print::styled(&text::write(&report, &reporter))?,
            Format::Json => json::print(&report, &reporter)?,
            Format::Markdown => print::styled(&markdown::write(&report, &reporter))?,
        }
        // These formats go to a file or a comment, and the job's log must say why it failed too.
        if !matches!(self.output, Format::Text) {
            for gate in &report.gates {
                print::aside(&gate.sentence);
            }
        }
        reporter.check()?;
        if report.gates.is_empty() {
            Ok(ExitCode::SUCCESS)
        } else {
            Ok(CONDITION_MET.into())
        }
    }

    fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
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
        };
        let edits = Edits::against_live(&live, &base.clusters, &new.objects);
        self.plan(&new, &base, edits, Reporter::default(), reporter)
    }

    fn only_namespace(&self) -> Option<&str> {
        self.topology
            .input
            .namespace
            .as_deref()
            .filter(|_| self.live && !self.all_namespaces)
    }
}
