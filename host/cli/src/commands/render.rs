//! `host render`: every object that Cluster API would apply.

use std::{process::ExitCode, sync::Arc};

use capi_extension::Router;
use capi_topology::{Desired, Group};
use serde_json::Value;

use super::exit_code::Condition;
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
  host render --flux clusters/management
  host render -f cluster-template.yaml -f clusterclass.yaml --vars demo.env --var CLUSTER_NAME=demo
  clusterctl generate cluster demo --flavor topology | host render -f -";

const YAML_SEPARATOR: &str = "---\n";
/// Each Cluster's objects become text on their own thread, so the List around them is written as text too.
const JSON_LIST_START: &str =
    "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [\n    ";
const JSON_SEPARATOR: &str = ",\n    ";
const JSON_LIST_END: &str = "\n  ]\n}\n";
/// An exported Cluster has these, but only the API server may write them.
const SERVER_METADATA: [&str; 4] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "creationTimestamp",
];

/// Print every object that Cluster API would create for your Clusters
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: TopologyFlags,
    /// The output format. With json, the objects are printed as one v1 List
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
#[command(mut_arg("paths", |paths| paths.required_unless_present("flux")))]
pub(super) struct TopologyFlags {
    #[command(flatten)]
    pub(super) input: InputFlags,
    /// Do not run the patch with this name, and warn that the output is incomplete (repeatable)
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

impl TopologyFlags {
    pub(super) fn renderer<'a>(&'a self, input: &'a Input, router: &'a Router) -> Renderer<'a> {
        Renderer {
            input,
            extensions: router,
            options: self.input.rules.options(&self.skipped_patches),
            swapped: self.modules.swapped_patches().collect(),
            only: &self.only,
        }
    }

    /// Renders every Cluster and keeps what `finish` makes of it. Prints every problem, and fails if one is an error.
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
        reporter.check()?;
        Ok(finished)
    }
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let clusters = self.topology.render(&mut reporter, |rendered, _| {
            self.output.cluster_text(rendered)
        })?;
        match self.output {
            Format::Tree => print::styled(&clusters.join("\n"))?,
            Format::Yaml => print::verbatim(clusters.join(YAML_SEPARATOR))?,
            Format::Json => {
                let items = clusters.join(JSON_SEPARATOR);
                print::verbatim([JSON_LIST_START, &items, JSON_LIST_END].concat())?;
            }
        }
        Ok(Condition::exit_code(self.fail_on, &reporter))
    }
}

impl Format {
    fn cluster_text(self, rendered: Rendered) -> String {
        match self {
            Self::Tree => tree::draw(&rendered.cluster, &rendered.current, &rendered.desired),
            Self::Yaml => object_texts(rendered.desired, capi_yaml::to_string).join(YAML_SEPARATOR),
            Self::Json => object_texts(rendered.desired, json_list_item).join(JSON_SEPARATOR),
        }
    }
}

fn json_list_item(object: &Value) -> String {
    format!("{object:#}").replace('\n', "\n    ")
}

fn object_texts(mut desired: Desired, write: impl Fn(&Value) -> String) -> Vec<String> {
    if let Some(cluster) = desired.objects.get_mut(&Group::Cluster.main())
        && let Value::Object(cluster) = Arc::make_mut(cluster)
    {
        cluster.remove("status");
        if let Some(Value::Object(metadata)) = cluster.get_mut("metadata") {
            metadata.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()));
        }
    }
    desired
        .objects
        .values()
        .map(|object| write(object))
        .collect()
}
