//! Compiles both sides of a change, and forecasts its Clusters on all cores.

use std::{collections::BTreeSet, mem::take, path::Path, sync::Arc};

use capi_extension::Router;
use capi_fleet::{Comparison, Examples, Outcome, Outcomes, Selection, Subject};
use capi_topology::{
    Circumstances, Code, Comparer, Controller, Key, ObjectSet, Objects, Overlay, class_of,
    json::items,
};
use serde_json::Value;

use super::{Args, Format, TopologyFlags};
use crate::{
    input::Input,
    parallel,
    plan::{Report, json, stages},
    print::Reporter,
    renderer::{check_patch_names, compile, omissions},
};

/// What the new files are laid over.
pub(super) struct Base<'a> {
    pub(super) objects: &'a dyn Objects,
    /// Empty for an API server.
    pub(super) files: &'a Input,
    pub(super) clusters: Vec<Arc<Value>>,
    pub(super) extension_configs: &'a ObjectSet,
    pub(super) dry_run: Option<&'a (dyn Comparer + Sync)>,
    pub(super) client: Option<kube::Client>,
    /// `None` if it is the new side's.
    pub(super) module_dir: Option<&'a Path>,
    pub(super) deleted: BTreeSet<Key>,
    /// Has the old side's diagnostics.
    pub(super) reporter: Reporter,
}

/// With what only JSON tells of each Cluster, if that is the format.
pub(super) type Planned = (Report, Vec<Value>);

impl Args {
    pub(super) fn plan(
        &self,
        new: &Input,
        mut base: Base<'_>,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Planned> {
        let TopologyFlags {
            input,
            skipped_patches,
            modules,
            only,
        } = &self.topology;
        let (old_router, new_router) = self.routers(new, &base)?;
        let overlay = Overlay {
            over: &new.objects,
            under: base.objects,
        };
        let all: Vec<&Value> = base
            .clusters
            .iter()
            .chain(new.objects.clusters().map(|(_, it)| it))
            .map(Arc::as_ref)
            .collect();
        only.check(all.into_iter())?;
        let mut subjects = self.subjects(&base, &overlay);

        let options = input.rules.options(skipped_patches);
        let staying = subjects.iter().filter(|subject| !subject.is_deleted);
        let mut new_keys: BTreeSet<Key> = staying.map(|subject| class_of(&subject.new)).collect();
        let written = if self.trial_clusters {
            vec![&new.objects, &base.files.objects]
        } else {
            vec![&new.objects]
        };
        let written = written
            .into_iter()
            .flat_map(ObjectSet::iter)
            .map(|(key, _)| key);
        new_keys.extend(
            written
                .filter(|key| key.is("ClusterClass") && !base.deleted.contains(key))
                .cloned(),
        );
        let old_keys = subjects
            .iter()
            .flat_map(|subject| &subject.old)
            .map(|old| class_of(old))
            .chain(new_keys.clone())
            .collect();
        let comparison = Comparison {
            old: compile(old_keys, base.objects, &old_router, &options),
            new: compile(new_keys, &overlay, &new_router, &options),
            dry_run: base.dry_run,
            controller: self.controller.controller(),
            circumstances: self.circumstances(&base),
        };
        reporter.hide(comparison.secrets(&subjects));
        if self.trial_clusters {
            let keys = Vec::from_iter(comparison.new.compiled.keys());
            subjects.extend(
                parallel::map(keys, None, |key| comparison.trial_subjects(key))
                    .into_iter()
                    .flatten(),
            );
        }
        base.reporter.add(comparison.old.diagnostics(), &[]);
        let sources = [&new.sources, &base.files.sources];
        reporter.add(comparison.diagnostics(), &sources);
        for class in comparison.new.iter() {
            let object = overlay.get(class.key(), None)?.unwrap_or_default();
            reporter.add(
                self.controller
                    .judge_staging(&object)
                    .filter(|it| !class.allows(it)),
                &sources,
            );
        }
        reporter.add(
            subjects
                .iter()
                .flat_map(|subject| self.controller.judge_staging(&subject.new)),
            &sources,
        );
        check_patch_names(
            &comparison.new,
            &modules.swapped_patches().collect::<Vec<_>>(),
            &options,
        )?;

        let examples = Examples::default();
        let forecast = |subject: &Subject| {
            let flawed = [subject.key.clone(), class_of(&subject.new)]
                .into_iter()
                .find(|key| new.sources.is_flawed(key));
            let mut outcome = match flawed {
                Some(key) => Err(Code::Refused
                    .error(format!("the API server would refuse {key}"))
                    .into()),
                None => comparison.forecast(subject),
            };
            let details = self.trim(subject, outcome.as_mut().ok(), &examples);
            ((subject.key.clone(), outcome), details)
        };
        let (mut outcomes, details): (Vec<_>, _) =
            parallel::map(&subjects, Some("planning"), forecast)
                .into_iter()
                .unzip();
        for (key, outcome) in &mut outcomes {
            let diagnostics = outcome
                .as_ref()
                .map_or_else(Clone::clone, |outcome| outcome.forecast.warnings.clone());
            reporter.add(diagnostics.of_cluster(key), &sources);
            outcome.iter_mut().for_each(|outcome| {
                base.reporter
                    .add(take(&mut outcome.old_warnings).of_cluster(key), &[])
            });
        }
        let omissions = omissions(skipped_patches, &new_router);
        reporter.add(omissions.clone(), &[]);
        let old_warnings = reporter.keep_new(&base.reporter);
        let (outcomes, planned) = (
            Outcomes(outcomes),
            BTreeSet::from_iter(subjects.iter().map(|subject| &subject.key)),
        );
        let others = base
            .clusters
            .iter()
            .map(Arc::as_ref)
            .filter(|cluster| !planned.contains(&Key::of(cluster)));
        let stages = (comparison.controller == Controller::Host)
            .then(|| stages::outlooks(&subjects, others, &outcomes, &overlay));
        let report = Report {
            stages: stages.unwrap_or_default(),
            controller: comparison.controller,
            release: options.release,
            outcomes,
            omissions: omissions
                .into_iter()
                .map(|omission| omission.message)
                .collect(),
            old_warnings,
            notes: Vec::new(),
        };
        Ok((report, details))
    }

    /// Whole, the diffs would be most of a large plan's memory. JSON needs the changed fields of every Cluster, and
    /// the other formats the diffs of the first with each change.
    fn trim(&self, subject: &Subject, outcome: Option<&mut Outcome>, examples: &Examples) -> Value {
        if matches!(self.output, Format::Json) {
            return json::details(
                &subject.new,
                outcome.map(|outcome| take(&mut outcome.forecast.changes)),
            );
        }
        if let Some(outcome) = outcome.filter(|outcome| examples.has_earlier(&subject.key, outcome))
        {
            outcome.forecast.changes = Vec::new();
        }
        Value::Null
    }

    fn circumstances(&self, base: &Base<'_>) -> Circumstances<'static> {
        let configs = base
            .extension_configs
            .iter()
            .filter(|(key, _)| key.kind == "ExtensionConfig");
        let handlers: Vec<&Value> = configs
            .flat_map(|(_, config)| items(&config["status"]["handlers"]))
            .collect();
        let is_handled = |hook: &str| {
            handlers
                .iter()
                .any(|handler| handler["requestHook"]["hook"] == hook)
        };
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
        let new_maps = old_maps
            .iter()
            .filter(|old| !replaced(old))
            .cloned()
            .chain(new.config_maps())
            .collect();
        let new_router = modules.router(new_maps, base.client.clone())?;
        // Live, any ConfigMap of the change may replace one in the cluster.
        let replaces_map =
            old_maps.iter().any(|old| replaced(&old)) || self.live && !new.config_maps().is_empty();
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
