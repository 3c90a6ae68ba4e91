//! The flags of `host plan`.

use capi_fleet::Rebase;

use super::{gates::GateFlags, sides::OldSideFlags};
use crate::{
    commands::render::TopologyFlags,
    flags::{ControllerFlag, DiagnosticFlags, KubeFlags, TrialFlags},
};

const EXAMPLES: &str = "\
Examples:
  host plan -f new/ --from old/
  host plan -f fleet/ --from-ref origin/main --max-machines 10% -o markdown
  host plan -f fleet/ --from-ref origin/main --group-by env --fail-on env=prod:rollout
  host plan --flux clusters/management --from-ref origin/main
  host plan -f class.yaml --from dump.yaml --module azure-json=azure_json.wasm
  host plan -f v2/ --from v1/ --trial-clusters --rebase azure-v1=azure-v2
  host plan -f class.yaml --live --cluster-api 1.14 -o markdown --fail-on rollout";

/// Show what a change would update, and which machines it would replace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("base").args(["from", "from_ref", "live"]).required(true)))]
#[command(mut_arg("trial_version", |version| version.requires("trial_clusters")))]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) old_side: OldSideFlags,
    /// Compare with the management cluster, using dry runs that write nothing. With -n, plan only that namespace
    #[arg(long, requires = "cluster_api")]
    pub(super) live: bool,
    /// With --live and -n, still plan the Clusters of every namespace
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
    /// Also plan trial Clusters, which are made up from each class that both sides have
    #[arg(long, conflicts_with = "live")]
    pub(super) trial_clusters: bool,
    #[command(flatten)]
    pub(super) trials: TrialFlags,
    /// Plan as if the Clusters of the class OLD moved to the class NEW. Write each as [NAMESPACE/]NAME (repeatable)
    #[arg(long, value_name = "OLD=NEW")]
    pub(super) rebase: Vec<Rebase>,
    #[command(flatten)]
    pub(super) controller: ControllerFlag,
    /// Assume that the name webhook of `host serve` is installed. A plan with --live finds that out by itself
    #[arg(long, conflicts_with = "live")]
    pub(super) name_webhook: bool,
    /// The output format. Use markdown for a comment on a pull request
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: Format,
    /// Sum up the Clusters by their value of this label. Without it, Markdown sums them up by class. JSON ignores it
    #[arg(long, value_name = "LABEL")]
    pub(super) group_by: Option<String>,
    #[command(flatten)]
    pub(super) gates: GateFlags,
    #[command(flatten)]
    pub(super) diagnostics: DiagnosticFlags,
    #[command(flatten)]
    pub(super) topology: TopologyFlags,
    #[command(flatten)]
    pub(super) kube: KubeFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
}

impl Args {
    /// The namespace to which a live plan is narrowed. With files, `-n` only fills in missing namespaces.
    pub(super) fn only_namespace(&self) -> Option<&str> {
        if self.live && !self.all_namespaces {
            self.topology.input.namespace.as_deref()
        } else {
            None
        }
    }
}
