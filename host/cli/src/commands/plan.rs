//! `host plan`: what a change does to a fleet, before it is applied.

use std::{collections::BTreeSet, io::Write, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::ensure;
use capi_extension::Router;
use capi_management::Live;
use capi_topology::{
    Comparer, Controller, Diagnostic, Key, Objects, Overlay, Severity, class_of, is_deleting, json::text,
    split_api_version,
};
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::{CONDITION_MET, render::TopologyFlags};
use crate::{
    flags::{KubeFlags, label_selector},
    fleet::{Classes, omissions},
    input::Input,
    parallel,
    plan::{Comparison, Detail, Report, Subject, json, markdown, text as text_format},
    print::{self, Reporter},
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
    /// Format; markdown is for pull requests
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 3 if this is found (repeatable); a rollout counts even where it is up to the provider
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
    Change,
    Rollout,
    Warning,
}

/// What the new files are laid over.
struct Base<'a> {
    objects: &'a dyn Objects,
    /// Empty for an API server.
    files: &'a Input,
    clusters: Vec<Arc<Value>>,
    dry_run: Option<&'a (dyn Comparer + Sync)>,
    client: Option<kube::Client>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = Reporter::default();
        let mut report = if self.live { self.plan_live(&mut reporter)? } else { self.plan_files(&mut reporter)? };
        reporter.print();
        match self.output {
            Format::Text => print::styled(&text_format::write(&report))?,
            Format::Json => print::json(&json::write(&mut report))?,
            Format::Markdown => std::io::stdout().write_all(markdown::write(&report).as_bytes())?,
        }
        reporter.check()?;
        let is_met = |condition: &Condition| match condition {
            Condition::Change => report.outcomes().any(|(_, outcome)| outcome.changes()),
            Condition::Rollout => report.outcomes().any(|(_, outcome)| outcome.rolls()),
            Condition::Warning => reporter.has(Severity::Warning),
        };
        let is_met = self.fail_on.iter().any(is_met);
        Ok(if is_met { CONDITION_MET.into() } else { ExitCode::SUCCESS })
    }

    fn plan_files(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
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
        let report = self.plan(
            &new,
            Base { objects: &old.objects, files: &old, clusters, dry_run: None, client: None },
            reporter,
        )?;
        ensure!(
            !report.clusters.is_empty() || self.selector.is_some(),
            "neither side has a Cluster with spec.topology"
        );
        Ok(report)
    }

    fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
        let flags = &self.topology.input;
        let client = self.kube.client()?;
        let new = flags.loader(client.default_namespace()).load(&flags.paths, reporter)?;
        let live = Live::new(client.clone(), self.only_namespace().map(Into::into));
        let (clusters, dry_run) = (live.clusters()?, live.dry_run());
        self.plan(
            &new,
            Base { objects: &live, files: &Input::default(), clusters, dry_run: Some(&dry_run), client: Some(client) },
            reporter,
        )
    }

    fn only_namespace(&self) -> Option<&str> {
        self.topology.input.namespace.as_deref().filter(|_| self.live && !self.all_namespaces)
    }

    fn plan(&self, new: &Input, base: Base<'_>, reporter: &mut Reporter) -> anyhow::Result<Report> {
        let TopologyFlags { input, skipped_patches, modules } = &self.topology;
        let (old_router, new_router) = self.routers(new, &base)?;
        let overlay = Overlay { over: &new.objects, under: base.objects };
        let subjects = self.subjects(new, &base, &overlay);

        let options = input.rules.options(skipped_patches);
        let old_keys = subjects.iter().flat_map(|subject| &subject.old).map(|old| class_of(old)).collect();
        let mut new_keys: BTreeSet<Key> = subjects.iter().map(|subject| class_of(&subject.new)).collect();
        new_keys.extend(new.objects.iter().map(|(key, _)| key).filter(|key| key.is("ClusterClass")).cloned());
        let comparison = Comparison {
            old: Classes::compile(old_keys, base.objects, &old_router, &options),
            new: Classes::compile(new_keys, &overlay, &new_router, &options),
            stored: base.objects,
            dry_run: base.dry_run,
            controller: if matches!(self.controller, Whose::Stock) { Controller::Stock } else { Controller::Host },
            detail: if matches!(self.output, Format::Json) {
                Detail::Fields
            } else {
                Detail::Examples(Default::default())
            },
        };
        let sources = [&new.sources, &base.files.sources];
        reporter.add(comparison.new.diagnostics(), &sources, None);
        comparison.new.check_patch_names("--module", modules.swapped_patches())?;
        comparison.new.check_patch_names("--skip-patch", skipped_patches.iter().map(String::as_str))?;

        let outcomes = parallel::map(&subjects, Some("planning"), |subject| {
            match [subject.key.clone(), class_of(&subject.new)].into_iter().find(|key| new.sources.is_flawed(key)) {
                Some(key) => Err(Diagnostic::error(format!("the API server would refuse {key}")).into()),
                None => comparison.forecast(subject),
            }
        });
        for (subject, outcome) in subjects.iter().zip(&outcomes) {
            reporter.add(
                outcome.as_ref().map_or_else(Clone::clone, |outcome| outcome.forecast.warnings.clone()),
                &sources,
                Some(&subject.key),
            );
        }
        let warnings = reporter.all(Severity::Warning).map(|warning| warning.message.clone()).collect();
        let omissions = omissions(skipped_patches, &new_router);
        reporter.add(omissions.clone(), &[], None);
        Ok(Report {
            controller: comparison.controller,
            release: options.release,
            clusters: subjects.into_iter().map(|subject| subject.key).zip(outcomes).collect(),
            omissions: omissions.into_iter().map(|omission| omission.message).collect(),
            warnings,
        })
    }

    /// `--module` is part of the change, so the old side does without it.
    fn routers(&self, new: &Input, base: &Base<'_>) -> anyhow::Result<(Router, Router)> {
        let (modules, old_maps) = (&self.topology.modules, base.files.config_maps());
        let replaced = |old: &&Value| new.objects.find(&Key::of(old)).is_some();
        let new_maps = old_maps.iter().filter(|old| !replaced(old)).cloned().chain(new.config_maps()).collect();
        let new_router = modules.router(new_maps, base.client.clone())?;
        let old_router = match self.from_module_dir.is_some() || old_maps.iter().any(|old| replaced(&old)) {
            true => modules.router_without_swaps(self.from_module_dir.as_deref(), old_maps, base.client.clone())?,
            false => new_router.without_swaps(),
        };
        Ok((old_router, new_router))
    }

    /// Offline, every Cluster of either side. Live, those that the new files can affect.
    fn subjects(&self, new: &Input, base: &Base<'_>, overlay: &Overlay<'_>) -> Vec<Subject> {
        let mut subjects = std::collections::BTreeMap::new();
        for cluster in &base.clusters {
            subjects.insert(Key::of(cluster), (Some(cluster.clone()), cluster.clone()));
        }
        for (key, cluster) in new.objects.clusters() {
            subjects.entry(key.clone()).or_insert((None, cluster.clone())).1 = cluster.clone();
        }
        let subjects = subjects.into_iter().map(|(key, (old, new))| Subject { key, old, new });
        let is_selected = |cluster: &Value| {
            let labels = serde_json::from_value(cluster["metadata"]["labels"].clone()).unwrap_or_default();
            self.selector.as_ref().is_none_or(|selector| selector.matches(&labels))
        };
        let is_wanted = |subject: &Subject| {
            subject.new["spec"]["topology"].is_object()
                && subject.old.iter().all(|old| !is_deleting(old))
                && self.only_namespace().is_none_or(|namespace| namespace == subject.key.namespace)
                && subject.old.iter().chain([&subject.new]).any(|cluster| is_selected(cluster))
                && (!self.live
                    || new.objects.find(&subject.key).is_some()
                    || self.touches_class(&class_of(&subject.new), overlay))
        };
        subjects.filter(is_wanted).collect()
    }

    /// Whether the change is to a class, one of its templates or one of its modules. A failed read counts, to be told.
    fn touches_class(&self, key: &Key, overlay: &Overlay<'_>) -> bool {
        let class = match overlay.get(key, Some("v1beta2")) {
            Ok(Some(class)) if overlay.over.find(key).is_none() => class,
            read => return !matches!(read, Ok(None)),
        };
        let is_swapped = |patch: &Value| self.topology.modules.swapped_patches().any(|name| patch["name"] == name);
        let runs_other_files = |patch: &Value| self.from_module_dir.is_some() && patch.get("external").is_some();
        let spec = &class["spec"];
        let workers = ["machineDeployments", "machinePools"]
            .into_iter()
            .flat_map(|list| spec["workers"][list].as_array())
            .flatten();
        let holders = [&spec["infrastructure"], &spec["controlPlane"], &spec["controlPlane"]["machineInfrastructure"]];
        let mut references = holders
            .into_iter()
            .chain(workers.flat_map(|w| [&w["bootstrap"], &w["infrastructure"]]))
            .map(|holder| &holder["templateRef"]);
        let template = |r: &Value| {
            Key::new(split_api_version(text(&r["apiVersion"])).0, text(&r["kind"]), &key.namespace, text(&r["name"]))
        };
        references.any(|reference| overlay.over.find(&template(reference)).is_some())
            || spec["patches"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|patch| is_swapped(patch) || runs_other_files(patch))
    }
}
