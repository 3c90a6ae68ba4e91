//! `host check`: judges classes, with or without Clusters.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{bail, ensure};
use capi_fleet::{Classes, Coverage, MAX_TRIALS, Trials, VersionHints};
use capi_topology::{Blueprint, Key, Severity};
use serde::Serialize;
use serde_json::json;

use super::{exit_code::Condition, render::TopologyFlags};
use crate::{
    flags::{ControllerFlag, DiagnosticFlags, TrialFlags},
    input::Input,
    parallel,
    print::{self, BOLD, DIM, Reporter, count, paint, plain},
    renderer::omissions,
};

const EXAMPLES: &str = "\
Examples:
  host check -f class.yaml
  host check -f manifests/ --fail-on warning --allow dropped-values:proxy
  host check -f class.yaml --emit-cluster > cluster.yaml";

/// Check classes by rendering trial Clusters made up from their schemas, and any Clusters that you give
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: TopologyFlags,
    #[command(flatten)]
    controller: ControllerFlag,
    #[command(flatten)]
    trials: TrialFlags,
    /// Print an example Cluster for each class, in place of the report
    #[arg(long, conflicts_with = "output")]
    emit_cluster: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 3 if there is a warning
    #[arg(long, value_enum, value_name = "CONDITION")]
    fail_on: Option<Condition>,
    #[command(flatten)]
    diagnostics: DiagnosticFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What the report says about one class.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checked {
    class: String,
    clusters: usize,
    trials: usize,
    /// The trial Clusters that were not made, because the class or a variable had too many.
    trials_left_out: usize,
    /// The trial Clusters that the class did not admit. That is the fault of the made-up values, and not of the class.
    trials_refused: usize,
    trial_versions: Vec<String>,
    /// For each patch that had no effect on any Cluster, the reason.
    unreached: BTreeMap<String, String>,
    unvalidated_kinds: Vec<String>,
    #[serde(skip)]
    starter: Option<String>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let flags = &self.topology;
        let mut reporter = self.diagnostics.reporter();
        let input = flags.input.load(&mut reporter)?;
        let router = flags.modules.router(input.config_maps(), None)?;
        let renderer = flags.renderer(&input, &router);
        let classes = renderer.classes(&mut reporter)?;

        let coverages = renderer.clusters(&classes, &mut reporter, |rendered| {
            (
                rendered.cluster.class_key(),
                Coverage::of(Ok(&rendered.desired)),
            )
        })?;
        let mut coverages_by_class = BTreeMap::<Key, Vec<Coverage>>::new();
        for (class, coverage) in coverages {
            coverages_by_class.entry(class).or_default().push(coverage);
        }

        let versions = self.trials.versions(&input.objects);
        let mut checked = Vec::new();
        for blueprint in classes.blueprints() {
            let key = blueprint.class().key();
            if input.sources.is_flawed(key) {
                continue;
            }
            let hints = versions.hints_for(key);
            let given = coverages_by_class.remove(key).unwrap_or_default();
            checked.push(try_class(
                blueprint,
                &classes,
                hints,
                given,
                &input,
                &mut reporter,
            ));
        }
        self.check_rollout_settings(&input, &classes, &mut reporter);
        reporter.add(omissions(&flags.skipped_patches, &router), &[]);
        reporter.print();
        ensure!(
            !classes.compiled.is_empty() || reporter.has(Severity::Error),
            "the input has no ClusterClass"
        );

        if self.emit_cluster {
            reporter.check()?;
            print_starters(&checked)?;
        } else {
            self.print_report(&checked, &reporter)?;
        }
        reporter.check()?;
        Ok(Condition::exit_code(self.fail_on, &reporter))
    }

    fn check_rollout_settings(
        &self,
        input: &Input,
        classes: &Classes<'_>,
        reporter: &mut Reporter,
    ) {
        for (key, object) in input.objects.iter() {
            if !key.is("Cluster") && !key.is("ClusterClass") {
                continue;
            }
            let mut diagnostics = self.controller.staging_diagnostics(object, &input.objects);
            if let Some(class) = classes.class(key) {
                diagnostics.retain(|diagnostic| !class.allows(diagnostic));
            }
            reporter.add(diagnostics, &[&input.sources]);
            reporter.add(capi_topology::roll_now_in_file(object), &[&input.sources]);
        }
    }

    fn print_report(&self, checked: &[Checked], reporter: &Reporter) -> anyhow::Result<()> {
        if let Format::Json = self.output {
            let report = json!({"version": 1, "classes": checked, "diagnostics": reporter.json()});
            return print::json(&report);
        }
        let classes: String = checked.iter().map(Checked::text).collect();
        let errors = count(reporter.all(Severity::Error).count(), "error");
        let warnings = count(reporter.all(Severity::Warning).count(), "warning");
        let verdict = paint(BOLD, format!("{errors}, {warnings}."));
        Ok(print::styled(&format!("{classes}{verdict}\n"))?)
    }
}

fn print_starters(checked: &[Checked]) -> anyhow::Result<()> {
    let mut starters = Vec::new();
    for class in checked {
        let Some(starter) = &class.starter else {
            bail!("no trial Cluster of {} renders", class.class);
        };
        starters.push(starter.as_str());
    }
    Ok(print::verbatim(starters.join("---\n"))?)
}

fn try_class(
    blueprint: &Blueprint,
    classes: &Classes<'_>,
    hints: VersionHints<'_>,
    given: Vec<Coverage>,
    input: &Input,
    reporter: &mut Reporter,
) -> Checked {
    let class = blueprint.class();
    let clusters = given.len();
    let mut coverage = Coverage::default();
    for of_cluster in given {
        coverage.add(of_cluster);
    }
    let trials = Trials::of(class, classes.objects, hints);
    let runs = parallel::map(&trials.trials, None, |trial| trial.run(class, classes).ok());
    let tried = runs.iter().flatten().count();
    let starter = trials
        .starter(&runs)
        .map(|trial| capi_yaml::to_string(&trial.cluster(class, "example")));
    reporter.add(
        trials.findings(class, classes, runs, &mut coverage),
        &[&input.sources],
    );
    Checked {
        class: print::name(class.key()),
        clusters,
        trials: tried,
        trials_left_out: trials.left_out,
        trials_refused: trials.trials.len() - tried,
        trial_versions: trials.versions.clone(),
        unreached: coverage
            .unreached(class)
            .map(|(patch, why)| (patch.to_owned(), why.to_owned()))
            .collect(),
        unvalidated_kinds: blueprint
            .unvalidated_kinds()
            .into_iter()
            .map(str::to_owned)
            .collect(),
        starter,
    }
}

impl Checked {
    fn text(&self) -> String {
        let title = paint(BOLD, format!("ClusterClass {}", self.class));
        let trials = count(self.trials, "trial Cluster");
        let mut text = format!("{title}: {trials} and {} given\n", self.clusters);

        let mut patches_by_reason = BTreeMap::<&str, Vec<&str>>::new();
        for (patch, reason) in &self.unreached {
            patches_by_reason.entry(reason).or_default().push(patch);
        }
        for (reason, patches) in patches_by_reason {
            let patches = patches.join(", ");
            text += &plain(&format!("  not reached, as {reason}: patch {patches}\n"));
        }

        let mut notes = Vec::new();
        if self.trials_left_out > 0 {
            notes.push(format!(
                "not tried: up to {} more, past the limits of a class ({MAX_TRIALS}) or a variable",
                self.trials_left_out
            ));
        }
        if self.trials_refused > 0 {
            notes.push(format!(
                "not tried: {} more, which the class does not admit",
                self.trials_refused
            ));
        }
        if !self.unvalidated_kinds.is_empty() {
            let kinds = self.unvalidated_kinds.join(", ");
            notes.push(format!("not validated, for want of a CRD: {kinds}"));
        }
        for note in notes {
            text += &format!("  {}\n", paint(DIM, note));
        }
        text
    }
}
