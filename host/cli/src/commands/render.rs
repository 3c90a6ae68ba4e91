//! `host render`: every object that Cluster API would apply.

use std::process::ExitCode;

use capi_extension::Router;
use capi_topology::{Desired, Group, Severity};
use serde_json::Value;

use super::CONDITION_MET;
use crate::{
    flags::{ClusterFlags, DiagnosticFlags, ModuleFlags},
    input::{Input, InputFlags},
    print::{self, Reporter, tree},
    renderer::{Rendered, Renderer, omissions},
};

const EXAMPLES: &str = "\
Examples:
  host render -f class.yaml -f cluster.yaml -o tree
  host render -f manifests/ --module-dir modules/ --fail-on warning
  clusterctl generate cluster demo --flavor topology | host render -f -";

/// Print every object that Cluster API would make of your Clusters
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: TopologyFlags,
    /// Format; json is a v1 List
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
    /// Exit with 3 if there is a warning
    #[arg(long, value_enum, value_name = "CONDITION")]
    fail_on: Option<Condition>,
    #[command(flatten)]
    diagnostics: DiagnosticFlags,
}

/// What it takes to compute topologies from files.
#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(true)))]
pub(super) struct TopologyFlags {
    #[command(flatten)]
    pub(super) input: InputFlags,
    /// Leave a patch out, and say that the output is incomplete (repeatable)
    #[arg(long = "skip-patch", value_name = "NAME")]
    pub(super) skipped_patches: Vec<String>,
    #[command(flatten)]
    pub(super) only: ClusterFlags,
    #[command(flatten)]
    pub(super) modules: ModuleFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
    Tree,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Condition {
    Warning,
}

impl Condition {
    pub(super) fn exit_code(wanted: Option<Self>, reporter: &Reporter) -> ExitCode {
        if wanted.is_some() && reporter.has(Severity::Warning) {
            let warnings = print::count(reporter.all(Severity::Warning).count(), "warning");
            print::aside(&format!("--fail-on warning is met by {warnings}."));
            CONDITION_MET.into()
        } else {
            ExitCode::SUCCESS
        }
    }
}

impl TopologyFlags {
    pub(super) fn renderer<'a>(&'a self, input: &'a Input, router: &'a Router) -> Renderer<'a> {
        let (options, swapped) = (
            self.input.rules.options(&self.skipped_patches),
            self.modules.swapped_patches().collect(),
        );
        Renderer {
            input,
            extensions: router,
            options,
            swapped,
            only: &self.only,
        }
    }

    /// Prints every problem, and returns nothing at all if one is an error.
    pub(super) fn render<T: Send>(
        &self,
        reporter: &mut Reporter,
        finish: impl Fn(Rendered, &Input) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let input = self.input.load(reporter)?;
        let router = self.modules.router(input.config_maps(), None)?;
        let finished = self
            .renderer(&input, &router)
            .render(reporter, |rendered| finish(rendered, &input))?;
        reporter.add(omissions(&self.skipped_patches, &router), &[]);
        reporter.check().map(|()| finished)
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let parts = self.topology.render(
            &mut reporter,
            |Rendered {
                 cluster,
                 current,
                 desired,
             },
             _| match self.output {
                Format::Tree => tree::draw(&cluster, &current, &desired),
                Format::Yaml => texts(desired, capi_yaml::to_string).join("---\n"),
                Format::Json => texts(desired, |object| {
                    format!("{object:#}").replace('\n', "\n    ")
                })
                .join(",\n    "),
            },
        )?;
        let (start, separator, end) = match self.output {
            Format::Tree => ("", "\n", ""),
            Format::Yaml => ("", "---\n", ""),
            Format::Json => (
                "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [\n    ",
                ",\n    ",
                "\n  ]\n}\n",
            ),
        };
        let output = [start, &parts.join(separator), end].concat();
        match self.output {
            Format::Tree => print::styled(&output)?,
            Format::Yaml | Format::Json => print::verbatim(output)?,
        }
        Ok(Condition::exit_code(self.fail_on, &reporter))
    }
}

fn texts(mut desired: Desired, write: impl Fn(&Value) -> String) -> Vec<String> {
    if let Some(Value::Object(cluster)) = desired
        .objects
        .get_mut(&Group::Cluster.main())
        .map(std::sync::Arc::make_mut)
    {
        cluster.remove("status");
        if let Some(Value::Object(metadata)) = cluster.get_mut("metadata") {
            metadata.retain(|field, _| {
                ![
                    "managedFields",
                    "resourceVersion",
                    "generation",
                    "creationTimestamp",
                ]
                .contains(&field.as_str())
            });
        }
    }
    desired
        .objects
        .values()
        .map(|object| write(object))
        .collect()
}
