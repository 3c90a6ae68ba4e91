//! A plan whose old side is files too.

use std::collections::BTreeSet;

use anyhow::bail;
use capi_fleet::{Edits, Outcome, Pruning, only_on_old_side};
use capi_manifests::changed_substitutions;
use capi_topology::{Code, Key, Severity};

use super::{
    args::Args,
    base::Base,
    leftovers::{note_kept, note_unpruned},
    sides::{SharedModules, Sides},
};
use crate::{input::Input, plan::Report, print::Reporter};

impl Args {
    pub(super) fn plan_files(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
        let flags = &self.topology;
        let mut of_old = Reporter::default();
        let module_dir = &flags.modules.module_dir;
        let sides = self
            .old_side
            .load(&flags.input, module_dir, &mut of_old, reporter)?;
        let old = &sides.old.objects;
        let all_old = sides.old.all_objects();
        let all_new = sides.new.all_objects();

        let mut pruning = Pruning::default();
        if sides.prunes {
            let owners = [&sides.old.owners, &sides.new.owners];
            pruning = Pruning::of(&all_old, &all_new, owners, &self.rebases());
        }
        let mut edits = Edits::between_files(&all_old, &all_new);
        edits.add_pruning(&pruning);
        edits.compare_shadowed(&sides.old.shadowed, &sides.new.shadowed, sides.prunes);
        edits.compare_passed_over(&sides.passed_over, sides.prunes);
        edits.note_followed([&sides.old.followed, &sides.new.followed]);
        edits.note_unread([&sides.old.unread, &sides.new.unread], [&all_old, &all_new]);
        note_dropped_fields(&sides, &mut edits);
        edits.is_old_side_partial = sides.old.is_partial;
        let omissions =
            excuse_old_errors(&sides, &pruning.deleted, &mut of_old, &mut edits, reporter)?;
        reporter.add(pruning.errors, &[&sides.new.sources]);
        reporter.add(sides.shared_variables.clone(), &[]);
        if flags.input.flux.is_empty() {
            reporter.add(
                changed_substitutions(&all_old, &all_new),
                &[&sides.new.sources],
            );
        }

        let clusters = old.iter().filter(|(key, _)| key.is("Cluster"));
        let base = Base {
            objects: old,
            files: &sides.old,
            clusters: clusters.map(|(_, cluster)| cluster.clone()).collect(),
            extension_configs: old,
            dry_run: None,
            client: None,
            module_dir: sides.old_module_dir.as_deref(),
            deleted: pruning.deleted,
        };
        if let Some(SharedModules::MayHaveChanged(warning)) = &sides.shared_modules {
            reporter.add([warning.clone()], &[]);
        }
        let mut report = self.plan(&sides.new, &base, edits, of_old, reporter)?;
        report.omissions.extend(omissions);
        report
            .omissions
            .extend(sides.shared_variables.clone().map(|it| it.message));
        // A Cluster that cannot be read is listed as not compared, so nobody takes this plan for an all-clear.
        let has_withheld = |side: &Input| side.unread.withheld.clusters().next().is_some();
        if !has_withheld(&sides.old) && !has_withheld(&sides.new) {
            self.refuse_empty_plan(&report, reporter)?;
        }

        note_kept(&pruning.kept, &mut report);
        if !sides.prunes {
            note_unpruned(&only_on_old_side(&all_old, &all_new), &mut report);
        }
        match &sides.shared_modules {
            Some(SharedModules::MayHaveChanged(warning)) => {
                report.omissions.push(warning.message.clone())
            }
            Some(SharedModules::NoSignOfChange(note))
                if report.outcomes.count(Outcome::changes) == 0 =>
            {
                report.notes.push(format!("Note that {}.", note.message));
            }
            _ => {}
        }
        Ok(report)
    }

    /// A plan that compared nothing must not pass.
    fn refuse_empty_plan(&self, report: &Report, reporter: &mut Reporter) -> anyhow::Result<()> {
        let is_repair = report.trials.iter().any(|trial| trial.is_repaired);
        if !report.outcomes.0.is_empty() || is_repair {
            return Ok(());
        }
        let has_error = reporter.has(Severity::Error);
        if self.trial_clusters && !has_error {
            let error =
                Code::NotCompared.error("no trial Cluster was compared, and none was given");
            let help = "a class must be on both sides and render on the old one, or be named by --rebase OLD=NEW";
            reporter.add([error.help(help.to_owned())], &[]);
        } else if !has_error {
            bail!("neither side has a Cluster with spec.topology; --trial-clusters makes some up");
        }
        Ok(())
    }
}

/// The objects no longer have these fields, so comparing the objects cannot find them.
fn note_dropped_fields(sides: &Sides, edits: &mut Edits) {
    let old = &sides.old.dropped_fields;
    let new = &sides.new.dropped_fields;
    let keys: BTreeSet<&Key> = old.keys().chain(new.keys()).collect();
    for key in keys {
        if old.get(key) != new.get(key) && sides.new.objects.find(key).is_some() {
            edits.note(
                key,
                "unknown fields differ, which --validate warn drops".to_owned(),
            );
        }
    }
}

/// Turns the old side's errors into warnings if the change replaces or deletes what has them, as a repair must be
/// able to pass. Returns what the plan lacks for that.
fn excuse_old_errors(
    sides: &Sides,
    deleted: &BTreeSet<Key>,
    of_old: &mut Reporter,
    edits: &mut Edits,
    reporter: &mut Reporter,
) -> anyhow::Result<Vec<String>> {
    let is_replaced = |key: &Key| sides.new.objects.find(key).is_some() || deleted.contains(key);
    let mut flawed = BTreeSet::new();
    for entry in of_old.all(Severity::Error) {
        let mut message = match &entry.diagnostic.location {
            Some(location) => {
                flawed.insert(location.object.clone());
                flawed.extend(entry.clusters.iter().cloned());
                "the old side is invalid, and is compared as far as it can be read".to_owned()
            }
            None => "a part of the old side cannot be read".to_owned(),
        };
        // The place is only named, as its line is not in the change and may hold a secret.
        if let Some(place) = &entry.place {
            message += &format!(", at {place}");
        }
        message += &format!(": {}", entry.diagnostic.message);
        reporter.add([Code::Incomplete.warning(message)], &[]);
    }
    // Only a new side that has everything is sure to replace what could not be read.
    let has_lasting_error =
        !flawed.iter().all(is_replaced) || sides.old.is_partial && !sides.prunes;
    if has_lasting_error {
        return Err(of_old.refuse());
    }
    for key in &flawed {
        edits.note(
            key,
            "the API server would refuse its old document".to_owned(),
        );
    }

    let mut omissions = Vec::new();
    if of_old.has(Severity::Error) {
        omissions.push(
            "the old side has errors, so it may not be what the management cluster has".to_owned(),
        );
    }
    Ok(omissions)
}
