//! `host explain`: which template or patch set each field.

use std::process::ExitCode;

use anyhow::ensure;

use super::render::TopologyFlags;
use crate::{
    flags::SensitiveFlag,
    print::{self, explain::Explainer},
};

const EXAMPLES: &str = "\
Examples:
  host explain -f class.yaml -f cluster.yaml
  host explain -f manifests/ KubeadmControlPlane.spec.kubeadmConfigSpec.files";

/// Show which template or patch set each field, and which patches were skipped
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show only fields whose path, such as KIND.spec.files[0] or /spec/files/0, contains this
    text: Option<String>,
    /// Format; json holds long values whole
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
        let explanations =
            self.topology
                .render(&mut self.sensitive.reporter(), |rendered, input| {
                    Explainer {
                        sources: &input.sources,
                        filter: &filter,
                    }
                    .explain(rendered.cluster.key(), &rendered.desired)
                })?;
        match self.output {
            Format::Text => print::styled(
                &explanations
                    .iter()
                    .map(|explanation| explanation.text())
                    .collect::<String>(),
            )?,
            Format::Json => print::json(&explanations)?,
        }
        ensure!(
            !explanations
                .iter()
                .all(|explanation| explanation.is_empty()),
            "no field's path contains {wanted:?}"
        );
        Ok(ExitCode::SUCCESS)
    }
}
