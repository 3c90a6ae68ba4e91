//! Compiles both sides of a change, and forecasts its Clusters on all cores.

use std::{collections::BTreeSet, mem::take, sync::Arc};

use capi_fleet::{
    Comparison, Edits, Examples, Ledger, Outcome, Outcomes, Selection, Subject, TrialCoverage,
};
use capi_topology::{
    Circumstances, Code, Diagnostic, Diagnostics, Key, ObjectSet, Overlay, check_strategies,
    class_of, json::items,
};
use serde_json::Value;

use super::{
    args::{Args, Format},
    base::Base,
    modules::Routers,
    rebases::note_rebases,
};
use crate::{
    input::Input,
    parallel,
    plan::{
        Report,
        details::{Details, SharedValues},
        stages,
    },
    print::Reporter,
    renderer::{check_patch_names, compile, omissions},
};

impl Args {
    /// Forecasts the change from `base` to `new`. `of_old` has the diagnostics from reading the old side.
    pub(super) fn plan(
        &self,
        new: &Input,
        base: &Base<'_>,
        edits: Edits,
        mut of_old: Reporter,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Report> {
        let routers = self.routers(new, base)?;
        let overlay = Overlay {
            over: &new.objects,
            under: base.objects,
        };
        let mut subjects = self.subjects(base, &overlay)?;
        let mut comparison = self.comparison(&subjects, base, &overlay, &routers, edits)?;
        reporter.hide(comparison.secrets(&subjects));

        let mut trials = Vec::new();
        if self.trial_clusters {
            trials = self.add_trials(&comparison, base, &mut subjects);
        }
        note_rebases(&subjects, &mut comparison.edits);
        let sources = [&new.sources, &base.files.sources];
        of_old.add(comparison.old.diagnostics(), &[]);
        reporter.add(comparison.diagnostics(), &sources);
        let release = self.topology.input.rules.release();
        for (_, object) in new.objects.iter() {
            reporter.add(check_strategies(object, base.objects, release), &sources);
        }
        reporter.add(self.staging_diagnostics(&comparison, &subjects)?, &sources);
        reporter.add(
            trials.iter().filter_map(|trial| trial.diagnostic.clone()),
            &sources,
        );

        let (mut outcomes, details) = self.forecast_all(&comparison, &subjects, new);
        for (key, outcome) in &mut outcomes.0 {
            match outcome {
                Ok(outcome) => {
                    reporter.add(outcome.forecast.warnings.clone().of_cluster(key), &sources);
                    of_old.add(take(&mut outcome.old_warnings).of_cluster(key), &[]);
                }
                Err(errors) => reporter.add(errors.clone().of_cluster(key), &sources),
            }
        }
        let files = [&base.files.objects, &new.objects];
        let mut ledger = Ledger::close(&comparison, files, &subjects, &outcomes, &trials);
        reporter.add(take(&mut ledger.warnings), &sources);
        let omissions = omissions(&self.topology.skipped_patches, &routers.new);
        reporter.add(omissions.clone(), &[]);

        let planned: BTreeSet<&Key> = subjects.iter().map(|subject| &subject.key).collect();
        let stored = base.clusters.iter().map(Arc::as_ref);
        let others = stored.filter(|cluster| !planned.contains(&Key::of(cluster)));
        let stages = stages::outlooks(
            &subjects,
            others,
            &outcomes,
            &overlay,
            comparison.controller,
        );
        Ok(Report {
            controller: comparison.controller,
            release,
            subjects,
            outcomes,
            details,
            ledger,
            modules: self.module_changes(&comparison, &routers),
            trials,
            omissions: omissions
                .into_iter()
                .map(|omission| omission.message)
                .collect(),
            old_warnings: reporter.keep_new(&of_old),
            gates: Vec::new(),
            acceptance: None,
            notes: Vec::new(),
            stages,
            only_on_old_side: 0,
        })
    }

    /// The Clusters to plan. With files that is every Cluster of either side, and with `--live` it is those that the
    /// new files can affect.
    fn subjects(&self, base: &Base<'_>, change: &Overlay<'_>) -> anyhow::Result<Vec<Subject>> {
        let only = &self.topology.only;
        let written = change.over.clusters().map(|(_, cluster)| cluster);
        let all: Vec<&Value> = base
            .clusters
            .iter()
            .chain(written)
            .map(Arc::as_ref)
            .collect();
        self.gates.check_selectors(&all)?;
        only.check(all.into_iter())?;
        let selection = Selection {
            namespace: self.only_namespace(),
            is_wanted: &|cluster| only.select(cluster),
            deleted: &base.deleted,
            rebases: &self.rebases(),
            only_affected: self.live,
            swapped_patches: self.topology.modules.swapped_patches().collect(),
            has_other_module_files: base.module_dir.is_some(),
        };
        Ok(selection.subjects(&base.clusters, change))
    }

    /// Compiles the classes of the subjects and those in the files.
    fn comparison<'a>(
        &self,
        subjects: &[Subject],
        base: &'a Base<'_>,
        overlay: &'a Overlay<'_>,
        routers: &'a Routers,
        mut edits: Edits,
    ) -> anyhow::Result<Comparison<'a>> {
        let mut old_keys = BTreeSet::new();
        let mut new_keys = BTreeSet::new();
        for subject in subjects {
            old_keys.extend(subject.old.as_deref().map(class_of));
            if !subject.is_deleted {
                new_keys.insert(class_of(&subject.new));
            }
        }
        if self.trial_clusters {
            old_keys.extend(classes_in(&base.files.objects));
            let staying = classes_in(&base.files.objects).filter(|key| !base.deleted.contains(key));
            new_keys.extend(staying);
        }
        let skipped_patches = &self.topology.skipped_patches;
        routers.note_other_modules(
            &new_keys,
            [base.objects, overlay],
            skipped_patches,
            &mut edits,
        );
        self.check_rebases(subjects, &old_keys, overlay, &base.deleted)?;
        new_keys.extend(classes_in(overlay.over));
        old_keys.extend(new_keys.clone());

        let options = self.topology.input.rules.options(skipped_patches);
        let comparison = Comparison {
            old: compile(old_keys, base.objects, &routers.old, &options),
            new: compile(new_keys, overlay, &routers.new, &options),
            edits,
            dry_run: base.dry_run,
            controller: self.controller.controller(),
            circumstances: self.circumstances(base),
        };
        let swapped: Vec<&str> = self.topology.modules.swapped_patches().collect();
        check_patch_names(&comparison.new, &swapped, &options)?;
        Ok(comparison)
    }

    /// Adds the trial Clusters of each class of the old files to `subjects`.
    fn add_trials(
        &self,
        comparison: &Comparison<'_>,
        base: &Base<'_>,
        subjects: &mut Vec<Subject>,
    ) -> Vec<TrialCoverage> {
        let versions = self.trials.versions(&base.files.objects);
        let rebases = self.rebases();
        let classes: Vec<Key> = classes_in(&base.files.objects).collect();
        let tried = parallel::map(&classes, None, |class| {
            comparison.trials(class, &rebases, versions.hints_for(class))
        });
        let mut coverages = Vec::new();
        for (trials, coverage) in tried.into_iter().flatten() {
            subjects.extend(trials);
            coverages.push(coverage);
        }
        coverages
    }

    fn staging_diagnostics(
        &self,
        comparison: &Comparison<'_>,
        subjects: &[Subject],
    ) -> anyhow::Result<Vec<Diagnostic>> {
        let mut diagnostics = Vec::new();
        for class in comparison.new.iter() {
            let object = comparison
                .new
                .objects
                .get(class.key(), None)?
                .unwrap_or_default();
            let mut found = self
                .controller
                .staging_diagnostics(&object, comparison.new.objects);
            found.retain(|diagnostic| !class.allows(diagnostic));
            diagnostics.extend(found);
        }
        for subject in subjects {
            diagnostics.extend(
                self.controller
                    .staging_diagnostics(&subject.new, comparison.new.objects),
            );
        }
        Ok(diagnostics)
    }

    /// Keeping every diff would take most of a large plan's memory. So JSON keeps only the changed fields of each
    /// Cluster, and the other formats keep only the diffs of the first Cluster with each change.
    fn forecast_all(
        &self,
        comparison: &Comparison<'_>,
        subjects: &[Subject],
        new: &Input,
    ) -> (Outcomes, Vec<Details>) {
        let examples = Examples::default();
        let shared_values = SharedValues::default();
        let results = parallel::map(subjects, Some("planning"), |subject| {
            let mut outcome = forecast_unless_flawed(comparison, subject, new);
            let mut details = None;
            if matches!(self.output, Format::Json) {
                let planned = outcome.as_mut().ok();
                let changes = planned.map(|outcome| take(&mut outcome.forecast.changes));
                details = Some(Details::of(&subject.new, changes, &shared_values));
            } else if let Ok(outcome) = &mut outcome
                && examples.has_earlier(&subject.key, outcome)
            {
                outcome.forecast.changes = Vec::new();
            }
            (outcome, details)
        });

        let mut outcomes = Vec::new();
        let mut all_details = Vec::new();
        for (subject, (outcome, details)) in subjects.iter().zip(results) {
            outcomes.push((subject.key.clone(), outcome));
            all_details.extend(details);
        }
        (Outcomes(outcomes), all_details)
    }

    fn circumstances(&self, base: &Base<'_>) -> Circumstances<'static> {
        let mut hooks = BTreeSet::new();
        for (key, config) in base.extension_configs.iter() {
            if key.kind == "ExtensionConfig" {
                for handler in items(&config["status"]["handlers"]) {
                    hooks.extend(handler["requestHook"]["hook"].as_str());
                }
            }
        }
        Circumstances {
            now: jiff::Timestamp::now(),
            previous: None,
            has_name_webhook: self.name_webhook,
            may_update_machines: hooks.contains("CanUpdateMachine"),
            may_update_machine_sets: hooks.contains("CanUpdateMachineSet"),
        }
    }
}

fn forecast_unless_flawed(
    comparison: &Comparison<'_>,
    subject: &Subject,
    new: &Input,
) -> Result<Outcome, Diagnostics> {
    for key in [&subject.key, &class_of(&subject.new)] {
        if new.sources.is_flawed(key) {
            return Err(Code::Refused
                .error(format!("the API server would refuse {key}"))
                .into());
        }
    }
    comparison.forecast(subject)
}

fn classes_in(files: &ObjectSet) -> impl Iterator<Item = Key> {
    let keys = files.iter().map(|(key, _)| key);
    keys.filter(|key| key.is("ClusterClass")).cloned()
}
