//! `host run-patch`: what one module does to a Cluster's templates.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
use capi_fleet::TextKind;
use capi_hooks::{GeneratePatchesResponse, Status, TopologyRequest, ValidateTopologyResponse};
use capi_sandbox::{Module, Outcome};
use capi_topology::{Code, Diagnostic, json::text};
use indicatif::{HumanBytes, HumanCount};
use serde::Deserialize;

use crate::{
    flags::{ClusterFlags, ModuleFlags, SensitiveFlag, pair},
    golden::{Case, Verdict},
    input::{File, Input, InputFlags},
    print::{self, BOLD, DIM, Reporter, diff, paint, plain},
    stand_in::{Edited, Run, StandIn},
    watch,
};

const EXAMPLES: &str = "\
Examples:
  host run-patch azure_json.wasm -f class.yaml -f cluster.yaml
  host run-patch policy.wasm -f manifests/ --set oddControlPlane=true --watch
  host run-patch azure_json.wasm --request recorded.json -o json";

/// Run one module, and show what it changes in each template
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("source").args(["paths", "flux", "request"]).multiple(true).required(true)))]
pub(crate) struct Args {
    /// The .wasm file to run. It takes the place of the class's module of the same name, or else runs after all patches
    #[arg(value_name = "MODULE")]
    file: PathBuf,
    /// Replay the GeneratePatches or ValidateTopology request in this file, such as one saved by `serve --record`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["paths", "flux"])]
    request: Option<PathBuf>,
    /// Give the module this setting, overriding the one in the class or the request (repeatable)
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair::<String>)]
    settings: Vec<(String, String)>,
    /// Run the module in place of the patch with this name, if that patch's module has a different name
    #[arg(long, value_name = "NAME", conflicts_with = "request")]
    patch: Option<String>,
    /// The output format. With json, the Runtime SDK response for each Cluster is printed
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Run again whenever the module or an input file changes
    #[arg(long, conflicts_with = "flux")]
    watch: bool,
    /// Create this folder as a golden case for `host test`, with the Cluster, its class and the module's result
    #[arg(long, value_name = "DIR", conflicts_with_all = ["request", "patch", "watch"])]
    save_case: Option<PathBuf>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    only: ClusterFlags,
    /// Do not run the class's patch with this name (repeatable)
    #[arg(long = "skip-patch", value_name = "NAME", conflicts_with = "request")]
    skipped_patches: Vec<String>,
    #[command(flatten)]
    sensitive: SensitiveFlag,
    #[command(flatten)]
    modules: ModuleFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        if self.watch {
            let mut paths = self.input.paths.clone();
            paths.extend(self.input.variable_files.clone());
            paths.extend(self.request.clone());
            paths.push(self.file.clone());
            ensure!(
                !paths.iter().any(|path| path == Path::new("-")),
                "--watch cannot read stdin again; give files"
            );
            return Ok(watch::forever(&paths, || self.run_once()));
        }
        self.run_once()?;
        Ok(ExitCode::SUCCESS)
    }

    fn run_once(&self) -> anyhow::Result<()> {
        let module = self.modules.sandbox.compile_file(&self.file)?;
        let mut reporter = self.sensitive.reporter();
        if let Some(path) = &self.request {
            return self.replay(&module, path, &mut reporter);
        }
        let mut input = self.input.load(&mut reporter)?;
        let router = self.modules.router(input.config_maps(), None)?;
        let stand_in = StandIn {
            module: &module,
            file: &self.file,
            patch: self.patch.as_deref(),
            settings: &self.settings,
            only: &self.only,
        };
        let options = self.input.rules.options(&self.skipped_patches);
        let runs = stand_in.run(&mut input, router, options, &mut reporter)?;
        reporter.check()?;
        ensure!(
            !runs.is_empty(),
            "the module was not called: no Cluster's class has an external patch of that name"
        );
        if let Some(folder) = &self.save_case {
            self.save(folder, &module, &input)?;
        }
        for run in &runs {
            self.show(run, &reporter)?;
        }
        Ok(())
    }

    fn save(&self, folder: &Path, module: &Module, input: &Input) -> anyhow::Result<()> {
        let clusters: Vec<_> = input
            .objects
            .clusters()
            .filter(|(_, cluster)| self.only.select(cluster))
            .collect();
        let [(_, cluster)] = clusters[..] else {
            bail!("--save-case takes one Cluster; name it with --cluster")
        };
        let case = Case {
            folder,
            module,
            file: &self.file,
            module_dir: &self.modules.module_dir,
            rules: &self.input.rules,
            sandbox: &self.modules.sandbox,
            registries: &self.modules.registries,
            remotes: &self.modules.remotes,
            skipped_patches: &self.skipped_patches,
            sensitive: &self.sensitive,
        };
        if let Verdict::Failed(why) = case.save(input, cluster)? {
            bail!(
                "the case is saved in {}, but it fails:\n{why}",
                folder.display()
            );
        }
        print::aside(&plain(&format!(
            "saved the case {}; it holds the Cluster's variables",
            folder.display()
        )));
        Ok(())
    }

    fn replay(&self, module: &Module, path: &Path, reporter: &mut Reporter) -> anyhow::Result<()> {
        let documents = File::read(path)?.documents().map_err(|problem| {
            let (problem, place) = *problem;
            reporter.add_at(problem, || Some(place));
            reporter.refuse()
        })?;
        let [document] = documents.as_slice() else {
            bail!(
                "{} must hold one request, not {}",
                path.display(),
                documents.len()
            )
        };
        let request = TopologyRequest::deserialize(&document.value);
        let mut request = request.with_context(|| {
            format!(
                "{} is not a GeneratePatches or ValidateTopology request",
                path.display()
            )
        })?;
        request.settings.extend(self.settings.iter().cloned());

        if document.value["kind"] != "ValidateTopologyRequest" {
            let outcome = module
                .generate(&request, None)
                .map_err(|error| report_failure(error, reporter))?;
            return self.show(&Run { outcome, request }, reporter);
        }
        let outcome = module
            .validate(&request, None)
            .map_err(|error| report_failure(error, reporter))?;
        match self.output {
            Format::Text => print::styled("The module accepts the topology.\n")?,
            Format::Json => print::json(&ValidateTopologyResponse {
                status: Status::Success,
                message: String::new(),
            })?,
        }
        self.show_usage(&outcome, reporter);
        Ok(())
    }

    fn show(&self, run: &Run, reporter: &Reporter) -> anyhow::Result<()> {
        let edits = run
            .edits()
            .with_context(|| format!("module {}", self.file.display()))?;
        if self.output == Format::Json {
            let items = run.outcome.value.clone();
            print::json(&GeneratePatchesResponse {
                status: Status::Success,
                message: String::new(),
                items,
            })?;
        } else {
            print::styled(&edits_text(run, &edits))?;
        }
        self.show_usage(&run.outcome, reporter);
        Ok(())
    }

    fn show_usage<T>(&self, outcome: &Outcome<T>, reporter: &Reporter) {
        if self.output == Format::Text {
            let usage = &outcome.usage;
            let used = format!(
                "time {:.2?}, fuel {}, memory {}",
                usage.time,
                HumanCount(usage.fuel),
                HumanBytes(usage.memory_bytes)
            );
            anstream::eprintln!("\n{}", paint(DIM, used));
        }
        if !outcome.log.is_empty() {
            let log = match reporter.mask() {
                Some(mut mask) => mask.text(&outcome.log, TextKind::Data),
                None => outcome.log.clone(),
            };
            anstream::eprintln!(
                "{}\n{}",
                paint(DIM, "the module printed:"),
                plain(log.trim_end())
            );
        }
    }
}

fn report_failure(error: capi_sandbox::Error, reporter: &mut Reporter) -> anyhow::Error {
    let diagnostic = Diagnostic {
        log: error.log,
        ..Code::PatchFailed.error(error.message)
    };
    reporter.add_at(diagnostic, || None);
    reporter.refuse()
}

fn edits_text(run: &Run, edits: &[Edited]) -> String {
    let cluster = plain(&run.cluster());
    let templates = print::count(run.request.items.len(), "template");
    let mut shown = format!(
        "Cluster {cluster}: {} of {templates} patched\n",
        edits.len()
    );
    for edited in edits {
        let role = paint(BOLD, &edited.role);
        let kind = plain(text(&edited.before["kind"]));
        let name = plain(text(&edited.before["metadata"]["name"]));
        shown += &format!("\n{role}  {kind}/{name}\n");
        for operation in &edited.operations {
            shown += &format!("  {} {}\n", operation.verb(), plain(operation.path()));
        }
        shown += &diff::coloured(&diff::lines(&edited.before, &edited.after), "  ");
    }
    shown
}
