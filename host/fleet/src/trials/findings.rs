//! What a class's trials show, taken together.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Class, Code, Desired, Diagnostic, Diagnostics, Location, Severity, some_of};
use serde_json::json;

use super::{Trial, Trials};
use crate::Classes;

/// Each costs a run for every variable and worker.
const MOST_SHRUNK: usize = 20;

/// Which patches have had an effect on some Cluster, and why the others have not.
#[derive(Default)]
pub struct Coverage {
    reached: BTreeSet<String>,
    /// With whether that is the condition's doing.
    skipped: BTreeMap<String, (bool, String)>,
    has_rendered: bool,
}

impl Coverage {
    pub fn of(outcome: Result<&Desired, &Diagnostics>) -> Self {
        let desired = match outcome {
            Ok(desired) => desired,
            Err(errors) => {
                return Self { reached: errors.iter().filter_map(|it| it.patch.clone()).collect(), ..Self::default() };
            }
        };
        let reached = desired.objects.keys().flat_map(|slot| desired.patches(slot)).map(str::to_owned).collect();
        let skipped =
            desired.skips.iter().map(|skip| (skip.author.patch.clone(), (skip.slot.is_some(), skip.reason.clone())));
        Self { reached, skipped: skipped.collect(), has_rendered: true }
    }

    pub fn add(&mut self, other: Self) {
        self.reached.extend(other.reached);
        self.has_rendered |= other.has_rendered;
        for (patch, why) in other.skipped {
            self.skipped.entry(patch).and_modify(|known| *known = why.clone().max(known.clone())).or_insert(why);
        }
    }

    /// In the class's order, each with the reason.
    pub fn unreached<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = (&'a str, &'a str)> {
        class.patch_names().filter(|name| !self.reached.contains(*name)).map(|name| match self.skipped.get(name) {
            Some((true, _)) => (name, "its condition was never true"),
            Some((false, reason)) => (name, reason.as_str()),
            None => (name, if self.has_rendered { "it changed nothing" } else { "no Cluster rendered" }),
        })
    }
}

/// One trial's run through the pipeline.
pub struct Tried {
    diagnostics: Diagnostics,
    coverage: Coverage,
}

impl Tried {
    pub fn has_rendered(&self) -> bool {
        self.coverage.has_rendered
    }
}

impl Trial {
    /// `None` if the class does not admit it, which is the trial's fault and not the class's.
    pub fn run(&self, class: &Class, classes: &Classes<'_>) -> Option<Tried> {
        let (blueprint, cluster) = classes.admit(self.cluster(class, "trial"), None).ok()?;
        let outcome = classes.topology(blueprint, &cluster).desired(&Default::default());
        let coverage = Coverage::of(outcome.as_ref());
        Some(Tried { coverage, diagnostics: outcome.map_or_else(|errors| errors, |desired| desired.warnings) })
    }
}

/// A trial, after its number, and what it showed.
type Sighting<'a> = (usize, &'a Trial, Diagnostic);

/// The same whatever values a message quotes.
fn spot(diagnostic: &Diagnostic) -> (Severity, Code, Option<Location>, Option<String>) {
    let subject =
        diagnostic.subject.clone().or((diagnostic.severity == Severity::Warning).then(|| diagnostic.message.clone()));
    (diagnostic.severity, diagnostic.code, diagnostic.location.clone(), subject)
}

impl Trials {
    /// The plainest that renders, without a warning if there is such a one.
    pub fn starter(&self, runs: &[Option<Tried>]) -> Option<&Trial> {
        let working = self
            .trials
            .iter()
            .zip(runs)
            .filter_map(|(trial, run)| Some((trial, run.as_ref().filter(|it| it.has_rendered())?)));
        working.min_by_key(|(trial, run)| (run.diagnostics.iter().count(), trial.size())).map(|(trial, _)| trial)
    }

    /// `runs` has one for each trial. `coverage` starts as that of the given Clusters.
    pub fn findings(
        &self,
        class: &Class,
        classes: &Classes<'_>,
        runs: Vec<Option<Tried>>,
        coverage: &mut Coverage,
    ) -> Vec<Diagnostic> {
        let (mut spots, mut failures, mut admitted) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new(), 0);
        for (trial, run) in self.trials.iter().zip(runs).filter_map(|(trial, run)| Some((trial, run?))) {
            admitted += 1;
            coverage.add(run.coverage);
            for diagnostic in run.diagnostics.into_iter().filter(|it| !class.allows(it)) {
                if diagnostic.severity == Severity::Error {
                    failures.entry(diagnostic.patch.clone()).or_default().insert(admitted);
                }
                spots.entry(spot(&diagnostic)).or_default().push((admitted, trial, diagnostic));
            }
        }
        // One failure hides those after it, so where nothing renders, the most frequent stands for "always".
        let always = failures.values().map(BTreeSet::len).max().filter(|_| !coverage.has_rendered);

        let finding = |(index, (place, mut shown)): (usize, (_, Vec<Sighting<'_>>))| {
            shown.dedup_by_key(|(number, ..)| *number);
            let (count, (_, trial, diagnostic)) = (shown.len(), shown.into_iter().min_by_key(|it| it.1.size())?);
            let mut diagnostic = Diagnostic { cluster: None, part: None, ..diagnostic };
            let is_failure = diagnostic.severity == Severity::Error;
            let is_certain = is_failure && Some(failures[&diagnostic.patch].len()) == always;
            if is_failure && !is_certain {
                (diagnostic.severity, diagnostic.code) = (Severity::Warning, Code::FailsForSome);
            }
            if count < admitted || is_failure && !is_certain {
                let shows = |it: &Trial| {
                    index < MOST_SHRUNK
                        && it.run(class, classes).is_some_and(|run| run.diagnostics.iter().any(|it| spot(it) == place))
                };
                let topology = trial.clone().shrunk(shows).cluster(class, "")["spec"]["topology"].take();
                let parts =
                    ["variables", "workers"].into_iter().filter_map(|part| Some((part, topology.get(part)?.clone())));
                let smallest = capi_yaml::to_string(&json!(BTreeMap::from_iter(parts)));
                diagnostic.example =
                    Some(format!("in {count} of {admitted} trial Clusters; the smallest has\n{smallest}"));
            }
            Some(diagnostic)
        };
        let found = spots.into_iter().enumerate().filter_map(finding);
        found.chain(self.shortfall(admitted).map(|it| it.at(class.key(), ""))).filter(|it| !class.allows(it)).collect()
    }

    fn shortfall(&self, admitted: usize) -> Option<Diagnostic> {
        let message = match (admitted, &self.unsampled[..]) {
            (1.., []) => return None,
            (_, []) => "the class admits none of its trial Clusters".to_owned(),
            (_, names) => {
                format!("no value was found for the variable {}, so no trial Cluster sets it", some_of(names))
            }
        };
        Some(Code::NoTrials.warning(message).help("give the variable's schema an example".to_owned()))
    }
}
