//! `host plan`: what a change does to a fleet, before it is applied.

use std::{collections::BTreeSet, io::Write, mem::take, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::ensure;
use capi_extension::Router;
use capi_fleet::{Comparison, Examples, Outcome, Outcomes, Selection, Subject};
use capi_management::{Collection, Live};
use capi_topology::{
    Circumstances, Code, Comparer, Controller, Key, ObjectSet, Objects, Overlay, Severity, class_of, json::items,
};
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::{CONDITION_MET, render::TopologyFlags};
use crate::{
    flags::{KubeFlags, label_selector},
    input::Input,
    parallel,
    plan::{Report, json, markdown, text},
    print::{self, Reporter},
    renderer::{check_patch_names, compile, omissions},
};

const EXAMPLES: &str = "\
Examples:
  host plan -f new/ --from old/
  host plan -f class.yaml --from dump.yaml --module azure-json=azure_json.wasm
  host plan -f class.yaml --live --cluster-api 1.14 -o markdown --fail-on rollout";

/// Show what a change updates and which machines it replaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("base").args(["from", "live"]).required(true)))]
pub(crate) struct Args {
    /// The manifests before the change, or an export of the management cluster (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Compare with the management cluster, by dry runs that write nothing; -n narrows it to one namespace
    #[arg(long, requires = "cluster_api")]
    live: bool,
    /// With --live and -n, still plan the Clusters of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Plan only Clusters with these labels, such as env=prod,tier!=edge
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = label_selector)]
    selector: Option<Selector>,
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
    /// Folder of the modules before the change [default: --module-dir]
    #[arg(long, value_name = "DIR")]
    from_module_dir: Option<PathBuf>,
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
    /// Machines are replaced, or go with their deployment or pool
    Rollout,
    /// Machines are removed, also by scaling down
    Delete,
    /// There is a warning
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
}

/// With each Cluster's changes as JSON, if that is the format.
type Planned = (Report, Vec<Value>);

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = Reporter::default();
        let (report, changes) =
            if self.live { self.plan_live(&mut reporter)? } else { self.plan_files(&mut reporter)? };
        reporter.print();
        match self.output {
            Format::Text => print::styled(&text::write(&report))?,
            Format::Json => print::json(&json::write(&report, changes))?,
            Format::Markdown => std::io::stdout().write_all(markdown::write(&report).as_bytes())?,
        }
        reporter.check()?;
        let is_met = |condition: &Condition| match condition {
            Condition::Change => report.outcomes.any(Outcome::changes),
            Condition::Rollout => report.outcomes.any(Outcome::rolls),
            Condition::Delete => report.outcomes.any(Outcome::deletes),
            Condition::Warning => reporter.has(Severity::Warning),
        };
        let is_met = self.fail_on.iter().any(is_met);
        Ok(if is_met { CONDITION_MET.into() } else { ExitCode::SUCCESS })
    }

    fn plan_files(&self, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let flags = &self.topology.input;
        ensure!(
            flags.paths.iter().chain(&self.from).filter(|path| path.as_os_str() == "-").count() < 2,
            "only one side can come from stdin"
        );
        let mut of_old = Reporter::default();
        let (old, new) =
            parallel::join(|| flags.loader("default").load(&self.from, &mut of_old), || flags.load(reporter));
        of_old.check()?;
        let (old, new) = (old?, new?);
        let clusters =
            old.objects.iter().filter(|(key, _)| key.is("Cluster")).map(|(_, cluster)| cluster.clone()).collect();
        let objects = &old.objects;
        let base = Base { objects, files: &old, clusters, extension_configs: objects, dry_run: None, client: None };
        let planned = self.plan(&new, base, reporter)?;
        let has_clusters = !planned.0.outcomes.0.is_empty();
        ensure!(has_clusters || self.selector.is_some(), "neither side has a Cluster with spec.topology");
        Ok(planned)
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
        };
        self.plan(&new, base, reporter)
    }

    fn only_namespace(&self) -> Option<&str> {
        self.topology.input.namespace.as_deref().filter(|_| self.live && !self.all_namespaces)
    }

    fn plan(&self, new: &Input, base: Base<'_>, reporter: &mut Reporter) -> anyhow::Result<Planned> {
        let TopologyFlags { input, skipped_patches, modules } = &self.topology;
        let (old_router, new_router) = self.routers(new, &base)?;
        let overlay = Overlay { over: &new.objects, under: base.objects };
        let subjects = self.subjects(&base, &overlay);

        let options = input.rules.options(skipped_patches);
        let old_keys = subjects.iter().flat_map(|subject| &subject.old).map(|old| class_of(old)).collect();
        let mut new_keys: BTreeSet<Key> = subjects.iter().map(|subject| class_of(&subject.new)).collect();
        new_keys.extend(new.objects.iter().map(|(key, _)| key).filter(|key| key.is("ClusterClass")).cloned());
        let comparison = Comparison {
            old: compile(old_keys, base.objects, &old_router, &options),
            new: compile(new_keys, &overlay, &new_router, &options),
            dry_run: base.dry_run,
            controller: if matches!(self.controller, Whose::Stock) { Controller::Stock } else { Controller::Host },
            circumstances: self.circumstances(&base),
        };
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
            let changes = outcome.as_mut().map(|outcome| self.trim(&subject.key, outcome, &examples));
            let changes = changes.unwrap_or_default();
            ((subject.key.clone(), outcome), changes)
        };
        let (outcomes, changes): (Vec<_>, _) = parallel::map(&subjects, Some("planning"), forecast).into_iter().unzip();
        for (key, outcome) in &outcomes {
            let diagnostics = outcome.as_ref().map_or_else(Clone::clone, |outcome| outcome.forecast.warnings.clone());
            reporter.add(diagnostics.of_cluster(key), &sources);
        }
        let warnings = reporter.all(Severity::Warning).map(|warning| warning.message.clone()).collect();
        let omissions = omissions(skipped_patches, &new_router);
        reporter.add(omissions.clone(), &[]);
        let report = Report {
            controller: comparison.controller,
            release: options.release,
            outcomes: Outcomes(outcomes),
            omissions: omissions.into_iter().map(|omission| omission.message).collect(),
            warnings,
        };
        Ok((report, changes))
    }

    /// Whole, the diffs would be most of a large plan's memory. JSON needs the changed fields of every Cluster, and
    /// the other formats the diffs of the first with each change.
    fn trim(&self, cluster: &Key, outcome: &mut Outcome, examples: &Examples) -> Value {
        if matches!(self.output, Format::Json) {
            return take(&mut outcome.forecast.changes).iter().map(json::change).collect();
        }
        if examples.has_earlier(cluster, outcome) {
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
        let old_router = match self.from_module_dir.is_some() || replaces_map {
            true => modules.router_without_swaps(self.from_module_dir.as_deref(), old_maps, base.client.clone())?,
            false => new_router.without_swaps(),
        };
        Ok((old_router, new_router))
    }

    /// Offline, every Cluster of either side. Live, those that the new files can affect.
    fn subjects(&self, base: &Base<'_>, change: &Overlay<'_>) -> Vec<Subject> {
        let has_labels = |cluster: &Value| {
            let labels = || serde_json::from_value(cluster["metadata"]["labels"].clone()).unwrap_or_default();
            self.selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
        };
        let selection = Selection {
            namespace: self.only_namespace(),
            has_labels: &has_labels,
            only_affected: self.live,
            swapped_patches: self.topology.modules.swapped_patches().collect(),
            has_other_module_files: self.from_module_dir.is_some(),
        };
        selection.subjects(&base.clusters, change)
    }
}
