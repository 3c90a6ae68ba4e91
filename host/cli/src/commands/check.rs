//! `host check`: judges classes, with or without Clusters.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, ensure};
use capi_fleet::{Classes, Coverage, MAX_TRIALS, Trials, VersionHints};
use capi_topology::{Blueprint, Key, Severity};
use serde::Serialize;
use serde_json::json;

use super::render::{Condition, TopologyFlags};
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

/// Try classes on made-up Clusters, and on any that are given
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: TopologyFlags,
    #[command(flatten)]
    controller: ControllerFlag,
    #[command(flatten)]
    trials: TrialFlags,
    /// Print a starter Cluster for each class, in place of the report
    #[arg(long, conflicts_with = "output")]
    emit_cluster: bool,
    /// Format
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Checked {
    class: String,
    clusters: usize,
    trials: usize,
    /// Past a limit.
    trials_left_out: usize,
    /// By the class, which is the fault of the values that were made up.
    trials_refused: usize,
    trial_versions: Vec<String>,
    /// Why, for each patch that had no effect on any Cluster.
    unreached: BTreeMap<String, String>,
    unvalidated_kinds: Vec<String>,
    #[serde(skip)]
    starter: Option<String>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let (flags, mut reporter) = (&self.topology, self.diagnostics.reporter());
        let input = flags.input.load(&mut reporter)?;
        let router = flags.modules.router(input.config_maps(), None)?;
        let renderer = flags.renderer(&input, &router);
        let classes = renderer.classes(&mut reporter)?;

        let mut given = BTreeMap::<Key, Vec<Coverage>>::new();
        let coverages = renderer.clusters(&classes, &mut reporter, |it| {
            (it.cluster.class_key(), Coverage::of(Ok(&it.desired)))
        });
        coverages?
            .into_iter()
            .for_each(|(class, coverage)| given.entry(class).or_default().push(coverage));
        let sound = classes
            .blueprints()
            .filter(|blueprint| !input.sources.is_flawed(blueprint.class().key()));
        let versions = self.trials.versions(&input.objects);
        let check = |it: &Blueprint| {
            try_class(
                it,
                &classes,
                versions.hints_for(it.class().key()),
                given.remove(it.class().key()).unwrap_or_default(),
                &input,
                &mut reporter,
            )
        };
        let checked: Vec<Checked> = sound.map(check).collect();
        for (key, object) in input
            .objects
            .iter()
            .filter(|(key, _)| key.is("Cluster") || key.is("ClusterClass"))
        {
            let is_told = |it: &_| !classes.class(key).is_some_and(|class| class.allows(it));
            reporter.add(
                self.controller.judge_staging(object).filter(is_told),
                &[&input.sources],
            );
            reporter.add(capi_topology::roll_now_in_file(object), &[&input.sources]);
        }
        reporter.add(omissions(&flags.skipped_patches, &router), &[]);
        reporter.print();
        ensure!(
            !classes.compiled.is_empty() || reporter.has(Severity::Error),
            "the input has no ClusterClass"
        );

        if self.emit_cluster {
            reporter.check()?;
            let starter = |it: &Checked| {
                it.starter
                    .clone()
                    .with_context(|| format!("no trial Cluster of {} renders", it.class))
            };
            let starters = checked
                .iter()
                .map(starter)
                .collect::<anyhow::Result<Vec<_>>>()?;
            print::verbatim(starters.join("---\n"))?;
        } else if let Format::Json = self.output {
            print::json(
                &json!({"version": 1, "classes": checked, "diagnostics": reporter.json()}),
            )?;
        } else {
            let [errors, warnings] =
                [Severity::Error, Severity::Warning].map(|severity| reporter.all(severity).count());
            let verdict = paint(
                BOLD,
                format!(
                    "{}, {}.",
                    count(errors, "error"),
                    count(warnings, "warning")
                ),
            );
            print::styled(
                &(checked.iter().map(Checked::text).collect::<String>() + &verdict + "\n"),
            )?;
        }
        reporter
            .check()
            .map(|()| Condition::exit_code(self.fail_on, &reporter))
    }
}

fn try_class(
    blueprint: &Blueprint,
    classes: &Classes<'_>,
    hints: VersionHints<'_>,
    given: Vec<Coverage>,
    input: &Input,
    reporter: &mut Reporter,
) -> Checked {
    let (class, clusters, mut coverage) = (blueprint.class(), given.len(), Coverage::default());
    given.into_iter().for_each(|other| coverage.add(other));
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
        let (trials, given) = (count(self.trials, "trial Cluster"), self.clusters);
        let mut text = format!(
            "{}: {trials} and {given} given\n",
            paint(BOLD, format!("ClusterClass {}", self.class))
        );
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.unreached
            .iter()
            .for_each(|(patch, why)| by_reason.entry(why).or_default().push(patch.as_str()));
        text.extend(by_reason.iter().map(|(why, all)| {
            plain(&format!(
                "  not reached, as {why}: patch {}\n",
                all.join(", ")
            ))
        }));
        let notes = [
            (self.trials_left_out > 0).then(|| {
                format!(
                    "not tried: up to {} more, past the limits of a class ({MAX_TRIALS}) or a variable",
                    self.trials_left_out
                )
            }),
            (self.trials_refused > 0).then(|| {
                format!("not tried: {} more, which the class does not admit", self.trials_refused)
            }),
            (!self.unvalidated_kinds.is_empty()).then(|| {
                format!(
                    "not validated, for want of a CRD: {}",
                    self.unvalidated_kinds.join(", ")
                )
            }),
        ];
        text.extend(
            notes
                .into_iter()
                .flatten()
                .map(|note| format!("  {}\n", paint(DIM, note))),
        );
        text
    }
}
