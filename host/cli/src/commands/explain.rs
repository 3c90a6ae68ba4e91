//! `host explain`: which template or patch set each field.

use std::process::ExitCode;

use anyhow::ensure;

use super::render::TopologyFlags;
use crate::{
    flags::SensitiveFlag,
    print::{
        self,
        explain::{Explainer, Explanation},
    },
};

const EXAMPLES: &str = "\
Examples:
  host explain -f class.yaml -f cluster.yaml
  host explain -f manifests/ KubeadmControlPlane.spec.kubeadmConfigSpec.files";

/// Show which template or patch set each field, and which patches were skipped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show only the fields whose path contains this text. Write a path as KIND.spec.files[0] or /spec/files/0
    text: Option<String>,
    /// The output format. Text shortens long values, and json does not
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    sensitive: SensitiveFlag,
    #[command(flatten)]
    topology: TopologyFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let wanted = self.text.unwrap_or_default();
        let filter = wanted.to_lowercase();
        let mut reporter = self.sensitive.reporter();
        let explanations = self.topology.render(&mut reporter, |rendered, input| {
            let explainer = Explainer {
                sources: &input.sources,
                filter: &filter,
            };
            explainer.explain(rendered.cluster.key(), &rendered.desired)
        })?;
        match self.output {
            Format::Text => {
                let text: String = explanations.iter().map(Explanation::text).collect();
                print::styled(&text)?;
            }
            Format::Json => print::json(&explanations)?,
        }
        let found_nothing = explanations.iter().all(Explanation::is_empty);
        ensure!(!found_nothing, "no field's path contains {wanted:?}");
        Ok(ExitCode::SUCCESS)
    }
}
