//! `host plan`: what a change does to a fleet, before it is applied.

use std::{collections::BTreeSet, mem::take, path::Path, process::ExitCode, sync::Arc};

use anyhow::ensure;
use capi_extension::Router;
use capi_fleet::{Budget, Comparison, Examples, Outcome, Outcomes, Selection, Subject, only_on_old_side, still_used};
use capi_management::{Collection, Live};
use capi_topology::{
    Circumstances, Code, Comparer, Controller, Key, ObjectSet, Objects, Overlay, Severity, class_of, json::items,
    some_of,
};
use serde_json::Value;

use super::{CONDITION_MET, render::TopologyFlags};
use crate::{
    flags::{DiagnosticFlags, KubeFlags},
    input::Input,
    parallel,
    plan::{Report, json, markdown, sides::OldSideFlags, text},
    print::{self, Reporter, count},
    renderer::{check_patch_names, compile, omissions},
};

const EXAMPLES: &str = "\
Examples:
  host plan -f new/ --from old/
  host plan -f fleet/ --from-ref origin/main --max-machines 10% -o markdown
  host plan -f class.yaml --from dump.yaml --module azure-json=azure_json.wasm
  host plan -f class.yaml --live --cluster-api 1.14 -o markdown --fail-on rollout";

/// Show what a change updates and which machines it replaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("base").args(["from", "from_ref", "live"]).required(true)))]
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
    /// Whose behaviour to predict
    #[arg(long, value_enum, default_value = "stock")]
    controller: Whose,
    /// With --from: the name webhook of `host serve` is installed; --live finds that out
    #[arg(long, conflicts_with = "live")]
    name_webhook: bool,
    /// Format; markdown is for pull requests
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 3 if this is found (repeatable); what may happen counts
    #[arg(long, value_enum, value_name = "CONDITION", value_delimiter = ',')]
    fail_on: Vec<Condition>,
    /// Exit with 3 if more machines than this are, or may be, replaced or removed
    #[arg(long, value_name = "N|P%")]
    max_machines: Option<Budget>,
    /// Do not mask passwords, tokens, keys and sensitive variables; JSON never does
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    diagnostics: DiagnosticFlags,
    #[command(flatten)]
    topology: TopologyFlags,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Whose {
    Stock,
    Host,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Condition {
    /// Anything changes
    Change,
    /// Machines are replaced, or go with their deployment, pool or Cluster
    Rollout,
    /// Machines or Clusters are removed, also by scaling down
    Delete,
    /// The change brings a warning
    Warning,
}

/// What the new files are laid over.
struct Base<'a> {
    objects: &'a dyn Objects,
    /// Empty for an API server.
    files: &'a Input,
    clusters: Vec<Arc<Value>>,
    extension_configs: &'a ObjectSet,
    dry_run: Option<&'a (dyn Comparer + Sync)>,
    client: Option<kube::Client>,
    /// `None` if it is the new side's.
    module_dir: Option<&'a Path>,
    deleted: BTreeSet<Key>,
    /// Has the old side's diagnostics.
    reporter: Reporter,
}

/// With what only JSON tells of each Cluster, if that is the format.
type Planned = (Report, Vec<Value>);

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let (mut report, details) =
            if self.live { self.plan_live(&mut reporter)? } else { self.plan_files(&mut reporter)? };
        let summary = report.outcomes.summary();
        let is_over_budget = self.max_machines.is_some_and(|budget| summary.exceeds(budget));
        let lost = count(summary.machines_lost(), "machine");
        report
            .notes
            .splice(..0, is_over_budget.then(|| format!("Replacing or removing {lost} is above --max-machines.")));
        reporter.print();
        match self.output {
            Format::Text => print::styled(&text::write(&report))?,
            Format::Json => print::json(&json::write(&report, details, &reporter))?,
            Format::Markdown => print::styled(&markdown::write(&report, &reporter))?,
        }
        reporter.check()?;
        let is_met = |condition: &Condition| match condition {
            Condition::Change => report.outcomes.any(Outcome::changes),
            Condition::Rollout => report.outcomes.any(Outcome::rolls),
            Condition::Delete => report.outcomes.any(Outcome::deletes),
            Condition::Warning => reporter.has(Severity::Warning),
        };
        let is_met = is_over_budget || self.fail_on.iter().any(is_met);
        Ok(if is_met { CONDITION_MET.into() } else { ExitCode::SUCCESS })
    }

    fn plan_files(&self, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let (flags, mut of_old) = (&self.topology, Reporter::default());
        let sides = self.old_side.load(&flags.input, &flags.modules.module_dir, [&mut of_old, reporter])?;
        if of_old.has(Severity::Error) {
            return Err(of_old.refuse());
        }
        let (objects, mut deleted) = (&sides.old.objects, only_on_old_side(&sides.old.objects, &sides.new.objects));
        let left: Vec<String> =
            if sides.prunes { Vec::new() } else { Vec::from_iter(take(&mut deleted).iter().map(Key::to_string)) };
        reporter.add(still_used(&deleted, &sides.new.objects), &[&sides.new.sources]);
        let (sure, unsure): (Vec<_>, Vec<_>) = sides.shared_modules.iter().partition(|(_, is_warning)| *is_warning);
        reporter.add(sure.into_iter().map(|(warning, _)| warning.clone()), &[]);

        let base = Base {
            objects,
            files: &sides.old,
            clusters: objects.iter().filter(|(key, _)| key.is("Cluster")).map(|(_, cluster)| cluster.clone()).collect(),
            extension_configs: objects,
            dry_run: None,
            client: None,
            module_dir: sides.old_module_dir.as_deref(),
            deleted,
            reporter: of_old,
        };
        let (mut report, details) = self.plan(&sides.new, base, reporter)?;
        ensure!(
            !report.outcomes.0.is_empty() || self.trial_clusters || sides.prunes && reporter.has(Severity::Error),
            "neither side has a Cluster with spec.topology; --trial-clusters makes some up"
        );
        if !left.is_empty() {
            report.notes.push(format!(
                "Only on the old side, and left as it is: {}. --prune deletes such objects.",
                some_of(&left)
            ));
        }
        if !report.outcomes.any(Outcome::changes) {
            report.notes.extend(unsure.iter().map(|(note, _)| format!("Note that {}.", note.message)));
        }
        Ok((report, details))
    }

    fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let flags = &self.topology.input;
        let client = self.kube.client()?;
        let new = flags.loader(client.default_namespace()).load(&flags.paths, reporter)?;
        let live = Live::new(client.clone(), self.only_namespace().map(Into::into));
        let base = Base {
            objects: &live,
            files: &Input::default(),
            clusters: live.clusters()?,
            // They can only turn "rolls" into "may roll", so whoever may not list them gets the graver answer.
            extension_configs: &live.list(Collection::extension_configs()).unwrap_or_default(),
            dry_run: Some(&live.dry_run()),
            client: Some(client),
            module_dir: self.old_side.from_module_dir.as_deref(),
            deleted: BTreeSet::new(),
            reporter: Reporter::default(),
        };
        self.plan(&new, base, reporter)
    }

    fn only_namespace(&self) -> Option<&str> {
        self.topology.input.namespace.as_deref().filter(|_| self.live && !self.all_namespaces)
    }

    fn plan(&self, new: &Input, mut base: Base<'_>, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let TopologyFlags { input, skipped_patches, modules, only } = &self.topology;
        let (old_router, new_router) = self.routers(new, &base)?;
        let overlay = Overlay { over: &new.objects, under: base.objects };
        let all: Vec<&Value> =
            base.clusters.iter().chain(new.objects.clusters().map(|(_, it)| it)).map(Arc::as_ref).collect();
        only.check(all.into_iter())?;
        let mut subjects = self.subjects(&base, &overlay);

        let options = input.rules.options(skipped_patches);
        let staying = subjects.iter().filter(|subject| !subject.is_deleted);
        let mut new_keys: BTreeSet<Key> = staying.map(|subject| class_of(&subject.new)).collect();
        let written = if self.trial_clusters { vec![&new.objects, &base.files.objects] } else { vec![&new.objects] };
        let written = written.into_iter().flat_map(ObjectSet::iter).map(|(key, _)| key);
        new_keys.extend(written.filter(|key| key.is("ClusterClass") && !base.deleted.contains(key)).cloned());
        let old_keys =
            subjects.iter().flat_map(|subject| &subject.old).map(|old| class_of(old)).chain(new_keys.clone()).collect();
        let comparison = Comparison {
            old: compile(old_keys, base.objects, &old_router, &options),
            new: compile(new_keys, &overlay, &new_router, &options),
            dry_run: base.dry_run,
            controller: if matches!(self.controller, Whose::Stock) { Controller::Stock } else { Controller::Host },
            circumstances: self.circumstances(&base),
        };
        if self.trial_clusters {
            let keys = Vec::from_iter(comparison.new.compiled.keys());
            subjects.extend(parallel::map(keys, None, |key| comparison.trial_subjects(key)).into_iter().flatten());
        }
        base.reporter.add(comparison.old.diagnostics(), &[]);
        let sources = [&new.sources, &base.files.sources];
        reporter.add(comparison.diagnostics(), &sources);
        check_patch_names(&comparison.new, &modules.swapped_patches().collect::<Vec<_>>(), &options)?;

        let examples = Examples::default();
        let forecast = |subject: &Subject| {
            let flawed =
                [subject.key.clone(), class_of(&subject.new)].into_iter().find(|key| new.sources.is_flawed(key));
            let mut outcome = match flawed {
                Some(key) => Err(Code::Refused.error(format!("the API server would refuse {key}")).into()),
                None => comparison.forecast(subject),
            };
            let details = self.trim(subject, outcome.as_mut().ok(), &examples);
            ((subject.key.clone(), outcome), details)
        };
        let (mut outcomes, details): (Vec<_>, _) =
            parallel::map(&subjects, Some("planning"), forecast).into_iter().unzip();
        for (key, outcome) in &mut outcomes {
            let diagnostics = outcome.as_ref().map_or_else(Clone::clone, |outcome| outcome.forecast.warnings.clone());
            reporter.add(diagnostics.of_cluster(key), &sources);
            outcome
                .iter_mut()
                .for_each(|outcome| base.reporter.add(take(&mut outcome.old_warnings).of_cluster(key), &[]));
        }
        let omissions = omissions(skipped_patches, &new_router);
        reporter.add(omissions.clone(), &[]);
        let old_warnings = reporter.keep_new(&base.reporter);
        let report = Report {
            controller: comparison.controller,
            release: options.release,
            outcomes: Outcomes(outcomes),
            omissions: omissions.into_iter().map(|omission| omission.message).collect(),
            old_warnings,
            notes: Vec::new(),
            secrets: (!self.show_sensitive).then(|| comparison.secrets(&subjects)),
        };
        Ok((report, details))
    }

    /// Whole, the diffs would be most of a large plan's memory. JSON needs the changed fields of every Cluster, and
    /// the other formats the diffs of the first with each change.
    fn trim(&self, subject: &Subject, outcome: Option<&mut Outcome>, examples: &Examples) -> Value {
        if matches!(self.output, Format::Json) {
            return json::details(&subject.new, outcome.map(|outcome| take(&mut outcome.forecast.changes)));
        }
        if let Some(outcome) = outcome.filter(|outcome| examples.has_earlier(&subject.key, outcome)) {
            outcome.forecast.changes = Vec::new();
        }
        Value::Null
    }

    fn circumstances(&self, base: &Base<'_>) -> Circumstances<'static> {
        let configs = base.extension_configs.iter().filter(|(key, _)| key.kind == "ExtensionConfig");
        let handlers: Vec<&Value> = configs.flat_map(|(_, config)| items(&config["status"]["handlers"])).collect();
        let is_handled = |hook: &str| handlers.iter().any(|handler| handler["requestHook"]["hook"] == hook);
        Circumstances {
            now: jiff::Timestamp::now(),
            previous: None,
            has_name_webhook: self.name_webhook,
            may_update_machines: is_handled("CanUpdateMachine"),
            may_update_machine_sets: is_handled("CanUpdateMachineSet"),
        }
    }

    /// `--module` is part of the change, so the old side does without it.
    fn routers(&self, new: &Input, base: &Base<'_>) -> anyhow::Result<(Router, Router)> {
        let (modules, old_maps) = (&self.topology.modules, base.files.config_maps());
        let replaced = |old: &&Value| new.objects.find(&Key::of(old)).is_some();
        let new_maps = old_maps.iter().filter(|old| !replaced(old)).cloned().chain(new.config_maps()).collect();
        let new_router = modules.router(new_maps, base.client.clone())?;
        // Live, any ConfigMap of the change may replace one in the cluster.
        let replaces_map = old_maps.iter().any(|old| replaced(&old)) || self.live && !new.config_maps().is_empty();
        let old_router = match base.module_dir.is_some() || replaces_map {
            true => modules.router_without_swaps(base.module_dir, old_maps, base.client.clone())?,
            false => new_router.without_swaps(),
        };
        Ok((old_router, new_router))
    }

    /// Offline, every Cluster of either side. Live, those that the new files can affect.
    fn subjects(&self, base: &Base<'_>, change: &Overlay<'_>) -> Vec<Subject> {
        let selection = Selection {
            namespace: self.only_namespace(),
            is_wanted: &|cluster| self.topology.only.select(cluster),
            deleted: &base.deleted,
            only_affected: self.live,
            swapped_patches: self.topology.modules.swapped_patches().collect(),
            has_other_module_files: base.module_dir.is_some(),
        };
        selection.subjects(&base.clusters, change)
    }
}
