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
    stand_in::{Run, StandIn},
    watch,
};

const EXAMPLES: &str = "\
Examples:
  host run-patch azure_json.wasm -f class.yaml -f cluster.yaml
  host run-patch policy.wasm -f manifests/ --set oddControlPlane=true --watch
  host run-patch azure_json.wasm --request recorded.json -o json";

/// Run one module, and show its patches and a diff
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("source").args(["paths", "request"]).required(true)))]
pub(crate) struct Args {
    /// The .wasm file; it stands in for the class's patch of the same module, or runs last
    #[arg(value_name = "MODULE")]
    file: PathBuf,
    /// Replay a GeneratePatches or ValidateTopology request, such as `serve --record` saves
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// A setting for the module, over those in the class or request (repeatable)
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair::<String>)]
    settings: Vec<(String, String)>,
    /// The patch to stand in for, if its module has another name
    #[arg(long, value_name = "NAME", conflicts_with = "request")]
    patch: Option<String>,
    /// Format; json is the Runtime SDK response, one for each Cluster
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Run again whenever the module or an input changes
    #[arg(long)]
    watch: bool,
    /// Save the one Cluster, with its class and the result, as a new golden case in this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["request", "patch", "watch"])]
    save_case: Option<PathBuf>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    only: ClusterFlags,
    /// Leave another patch out (repeatable)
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
            let paths: Vec<PathBuf> = self
                .input
                .paths
                .iter()
                .chain(&self.request)
                .chain([&self.file])
                .cloned()
                .collect();
            ensure!(
                !paths.iter().any(|path| path == Path::new("-")),
                "--watch cannot read stdin again; give files"
            );
            return Ok(watch::forever(&paths, || self.run_once()));
        }
        self.run_once().map(|()| ExitCode::SUCCESS)
    }

    fn run_once(&self) -> anyhow::Result<()> {
        let module = self.modules.sandbox.compile_file(&self.file)?;
        let mut reporter = self.sensitive.reporter();
        if let Some(path) = &self.request {
            return self.replay(&module, path, &mut reporter);
        }
        let mut input = self.input.load(&mut reporter)?;
        let router = self.modules.router(input.config_maps(), None)?;
        let Self {
            file,
            settings,
            only,
            ..
        } = self;
        let stand_in = StandIn {
            module: &module,
            file,
            patch: self.patch.as_deref(),
            settings,
            only,
        };
        let runs = stand_in.run(
            &mut input,
            router,
            self.input.rules.options(&self.skipped_patches),
            &mut reporter,
        )?;
        reporter.check()?;
        ensure!(
            !runs.is_empty(),
            "the module was not called: no Cluster's class has an external patch of that name"
        );
        self.save_case
            .iter()
            .try_for_each(|folder| self.save(folder, &module, &input))?;
        runs.iter().try_for_each(|run| self.show(run, &reporter))
    }

    fn save(&self, folder: &Path, module: &Module, input: &Input) -> anyhow::Result<()> {
        let Self {
            file,
            skipped_patches,
            modules:
                ModuleFlags {
                    module_dir,
                    sandbox,
                    registries,
                    remotes,
                    ..
                },
            ..
        } = self;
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
            file,
            module_dir,
            rules: &self.input.rules,
            sandbox,
            registries,
            remotes,
            skipped_patches,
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
        let documents = File::read(&path.into())?.documents().map_err(|problem| {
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

        let mut failed = |error: capi_sandbox::Error| {
            reporter.add_at(
                Diagnostic {
                    log: error.log,
                    ..Code::PatchFailed.error(error.message)
                },
                || None,
            );
            reporter.refuse()
        };
        if document.value["kind"] != "ValidateTopologyRequest" {
            let outcome = module.generate(&request, None).map_err(failed)?;
            return self.show(&Run { outcome, request }, reporter);
        }
        let outcome = module.validate(&request, None).map_err(&mut failed)?;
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
            let mut shown = format!(
                "Cluster {}: {} of {} patched\n",
                plain(&run.cluster()),
                edits.len(),
                print::count(run.request.items.len(), "template")
            );
            for edited in &edits {
                let template = format!(
                    "{}/{}",
                    text(&edited.before["kind"]),
                    text(&edited.before["metadata"]["name"])
                );
                shown += &format!("\n{}  {}\n", paint(BOLD, &edited.role), plain(&template));
                shown.extend(
                    edited
                        .operations
                        .iter()
                        .map(|op| format!("  {} {}\n", op.verb(), plain(op.path()))),
                );
                shown += &diff::coloured(&diff::lines(&edited.before, &edited.after), "  ");
            }
            print::styled(&shown)?;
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
