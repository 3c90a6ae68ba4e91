//! What a class's trials show, taken together.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{
    Class, Code, Desired, Diagnostic, Diagnostics, Location, Severity, json, some_of,
};

use super::{Trial, Trials};
use crate::Classes;

/// Only this many findings get the smallest possible example, as each costs a run for every variable and worker.
const MOST_SHRUNK: usize = 20;

/// Which patches have had an effect on some Cluster, and why the others have not.
#[derive(Default)]
pub struct Coverage {
    reached: BTreeSet<String>,
    skipped: BTreeMap<String, Skip>,
    has_rendered: bool,
}

/// Why a patch was skipped. If Clusters disagree, the greatest is kept, so a false condition outranks other reasons.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Skip {
    is_by_condition: bool,
    reason: String,
}

impl Coverage {
    pub fn of(outcome: Result<&Desired, &Diagnostics>) -> Self {
        let mut coverage = Self::default();
        let desired = match outcome {
            Ok(desired) => desired,
            Err(errors) => {
                // A patch that fails has been reached.
                for error in errors.iter() {
                    coverage.reached.extend(error.patch.clone());
                }
                return coverage;
            }
        };
        coverage.has_rendered = true;
        for slot in desired.objects.keys() {
            for patch in desired.patches(slot) {
                coverage.reached.insert(patch.to_owned());
            }
        }
        for skip in &desired.skips {
            let why = Skip {
                is_by_condition: skip.slot.is_some(),
                reason: skip.reason.clone(),
            };
            coverage.skipped.insert(skip.author.patch.clone(), why);
        }
        coverage
    }

    pub fn add(&mut self, other: Self) {
        self.reached.extend(other.reached);
        self.has_rendered |= other.has_rendered;
        for (patch, why) in other.skipped {
            if self.skipped.get(&patch).is_none_or(|known| why > *known) {
                self.skipped.insert(patch, why);
            }
        }
    }

    /// The patches that had no effect, in the class's order, each with the reason.
    pub fn unreached<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = (&'a str, &'a str)> {
        class
            .patch_names()
            .filter(|name| !self.reached.contains(*name))
            .map(|name| (name, self.why_unreached(name)))
    }

    fn why_unreached(&self, patch: &str) -> &str {
        match self.skipped.get(patch) {
            Some(skip) if skip.is_by_condition => {
                "its condition was true for no Cluster that renders"
            }
            Some(skip) => &skip.reason,
            None if self.has_rendered => "it changed nothing",
            None => "no Cluster rendered",
        }
    }
}

/// One trial's run through the pipeline.
pub struct Tried {
    pub(super) diagnostics: Diagnostics,
    coverage: Coverage,
}

impl Tried {
    pub fn has_rendered(&self) -> bool {
        self.coverage.has_rendered
    }
}

impl Trial {
    /// Fails if the class does not admit it.
    pub fn run(&self, class: &Class, classes: &Classes<'_>) -> Result<Tried, Diagnostics> {
        let (blueprint, cluster) = classes.admit(self.cluster(class, "trial"), None)?;
        let outcome = classes
            .topology(blueprint, &cluster)
            .desired(&Default::default());
        let coverage = Coverage::of(outcome.as_ref());
        let diagnostics = match outcome {
            Ok(desired) => desired.warnings,
            Err(errors) => errors,
        };
        Ok(Tried {
            diagnostics,
            coverage,
        })
    }

    /// The parts of this trial's topology that a reader needs in order to reproduce a finding, as YAML.
    fn example(&self, class: &Class) -> String {
        let mut topology = self.cluster(class, "")["spec"]["topology"].take();
        json::remove(&mut topology, &["classRef"]);
        json::remove(&mut topology, &["controlPlane"]);
        capi_yaml::to_string(&topology)
    }

    /// Whether running this trial gives the same message at the same place as `wanted`.
    fn reproduces(&self, wanted: &Diagnostic, class: &Class, classes: &Classes<'_>) -> bool {
        let Ok(run) = self.run(class, classes) else {
            return false;
        };
        let is_same = |found: &Diagnostic| {
            found.location == wanted.location && found.message == wanted.message
        };
        run.diagnostics.iter().any(is_same)
    }
}

/// A diagnostic, and the trial that gave it.
type Sighting<'a> = (&'a Trial, &'a Diagnostic);

/// Diagnostics of different trials that are equal in this are reported as one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Finding<'a> {
    severity: Severity,
    code: Code,
    location: Option<&'a Location>,
    subject: &'a str,
}

impl<'a> Finding<'a> {
    /// A patch is one finding however it fails, and an operation is one however many values it lacks.
    fn of(diagnostic: &'a Diagnostic) -> Self {
        let mut finding = Self {
            severity: diagnostic.severity,
            code: diagnostic.code,
            location: diagnostic.location.as_ref(),
            subject: "",
        };
        let is_error = diagnostic.severity == Severity::Error;
        if is_error && let Some(patch) = &diagnostic.patch {
            finding.code = Code::PatchFailed;
            finding.location = None;
            finding.subject = patch;
        } else if !is_error && diagnostic.code != Code::NoValue {
            finding.subject = diagnostic.subject.as_ref().unwrap_or(&diagnostic.message);
        }
        finding
    }
}

/// For each finding that the class does not allow, its first sighting in each trial.
fn sightings_by_finding<'a>(
    class: &Class,
    admitted: &'a [(&'a Trial, Diagnostics)],
) -> BTreeMap<Finding<'a>, Vec<Sighting<'a>>> {
    let mut findings = BTreeMap::<_, Vec<_>>::new();
    for (trial, diagnostics) in admitted {
        let mut seen = BTreeSet::new();
        for diagnostic in diagnostics.iter() {
            if !class.allows(diagnostic) && seen.insert(Finding::of(diagnostic)) {
                let sightings = findings.entry(Finding::of(diagnostic)).or_default();
                sightings.push((*trial, diagnostic));
            }
        }
    }
    findings
}

impl Trials {
    /// The trial to offer as an example: of those that render, the simplest among those with the fewest warnings.
    pub fn starter(&self, runs: &[Option<Tried>]) -> Option<&Trial> {
        let mut candidates = Vec::new();
        for (trial, run) in self.trials.iter().zip(runs) {
            if let Some(run) = run
                && run.has_rendered()
            {
                candidates.push((trial, run.diagnostics.iter().count()));
            }
        }
        let (best, _) = candidates
            .into_iter()
            .min_by_key(|(trial, warnings)| (*warnings, trial.blanks(), trial.size()))?;
        Some(best)
    }

    /// One diagnostic for each finding of the trials. `runs` has an entry for each trial, which is `None` if the class
    /// did not admit it. The trials' coverage is added to `coverage`.
    pub fn findings(
        &self,
        class: &Class,
        classes: &Classes<'_>,
        runs: Vec<Option<Tried>>,
        coverage: &mut Coverage,
    ) -> Vec<Diagnostic> {
        let mut admitted = Vec::new();
        for (trial, run) in self.trials.iter().zip(runs) {
            if let Some(mut run) = run {
                // The other made-up versions only exercise conditions, and the class never claimed to support them.
                if class.kubernetes_versions().is_empty() && trial.version != self.versions[0] {
                    run.diagnostics.retain(|it| it.code != Code::RemovedFlag);
                }
                coverage.add(run.coverage);
                admitted.push((trial, run.diagnostics));
            }
        }
        let findings = sightings_by_finding(class, &admitted);

        // A failure hides those after it, so no single one need be in every trial. If nothing renders, the most
        // frequent failure therefore counts as happening always.
        let mut always = None;
        if !coverage.has_rendered && self.unsampled.is_empty() {
            let failures = findings
                .iter()
                .filter(|(finding, _)| finding.severity == Severity::Error);
            always = failures.map(|(_, sightings)| sightings.len()).max();
        }

        let mut diagnostics = Vec::new();
        for (index, sightings) in findings.values().enumerate() {
            let Some(&(trial, seen)) = sightings.iter().min_by_key(|(trial, _)| trial.size())
            else {
                continue;
            };
            let mut diagnostic = Diagnostic {
                cluster: None,
                part: None,
                ..seen.clone()
            };
            let is_occasional = seen.severity == Severity::Error && Some(sightings.len()) != always;
            if is_occasional {
                diagnostic.severity = Severity::Warning;
                diagnostic.code = Code::FailsForSome;
            }
            if sightings.len() < admitted.len() || is_occasional {
                let mut smallest = trial.clone();
                if index < MOST_SHRUNK {
                    smallest = trial.shrunk(|smaller| smaller.reproduces(seen, class, classes));
                }
                diagnostic.example = Some(format!(
                    "in {} of {} trial Clusters; the smallest has\n{}",
                    sightings.len(),
                    admitted.len(),
                    smallest.example(class)
                ));
            }
            diagnostics.push(diagnostic);
        }
        if let Some(warning) = self.shortfall(admitted.len()) {
            diagnostics.push(warning.at(class.key(), ""));
        }
        diagnostics.retain(|diagnostic| !class.allows(diagnostic));
        diagnostics
    }

    /// A warning if the trials leave a variable, or the whole class, untried.
    fn shortfall(&self, admitted: usize) -> Option<Diagnostic> {
        let message = if !self.unsampled.is_empty() {
            let names = some_of(&self.unsampled);
            format!("no value was found for {names}, so no trial Cluster sets it")
        } else if admitted == 0 {
            "the class admits none of its trial Clusters".to_owned()
        } else {
            return None;
        };
        let help = "give its schema an example, or set --trial-version";
        Some(Code::NoTrials.warning(message).help(help.to_owned()))
    }
}
