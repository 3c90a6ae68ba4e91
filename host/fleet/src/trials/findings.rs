//! What a class's trials show, taken together.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Class, Code, Desired, Diagnostic, Diagnostics, Location, Severity, some_of};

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
                return Self {
                    reached: errors.iter().filter_map(|it| it.patch.clone()).collect(),
                    ..Self::default()
                };
            }
        };
        let reached = desired
            .objects
            .keys()
            .flat_map(|slot| desired.patches(slot))
            .map(str::to_owned)
            .collect();
        let skipped = desired.skips.iter().map(|skip| {
            (
                skip.author.patch.clone(),
                (skip.slot.is_some(), skip.reason.clone()),
            )
        });
        Self {
            reached,
            skipped: skipped.collect(),
            has_rendered: true,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.reached.extend(other.reached);
        self.has_rendered |= other.has_rendered;
        for (patch, why) in other.skipped {
            self.skipped
                .entry(patch)
                .and_modify(|known| *known = why.clone().max(known.clone()))
                .or_insert(why);
        }
    }

    /// In the class's order, each with the reason.
    pub fn unreached<'a>(&'a self, class: &'a Class) -> impl Iterator<Item = (&'a str, &'a str)> {
        class
            .patch_names()
            .filter(|name| !self.reached.contains(*name))
            .map(|name| match self.skipped.get(name) {
                Some((true, _)) => (name, "its condition was true for no Cluster that renders"),
                Some((false, reason)) => (name, reason.as_str()),
                None => (
                    name,
                    if self.has_rendered {
                        "it changed nothing"
                    } else {
                        "no Cluster rendered"
                    },
                ),
            })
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
        Ok(Tried {
            coverage,
            diagnostics: outcome.map_or_else(|errors| errors, |desired| desired.warnings),
        })
    }
}

type Sighting<'a> = (&'a Trial, &'a Diagnostic);

/// A patch is told once however it fails, and an operation once however many values it lacks.
fn spot(diagnostic: &Diagnostic) -> (Severity, Code, Option<&Location>, &str) {
    let Diagnostic {
        severity,
        code,
        location,
        patch,
        subject,
        message,
        ..
    } = diagnostic;
    match (severity, code, patch) {
        (Severity::Error, _, Some(patch)) => (*severity, Code::PatchFailed, None, patch),
        (Severity::Error, ..) | (_, Code::NoValue, _) => (*severity, *code, location.as_ref(), ""),
        _ => (
            *severity,
            *code,
            location.as_ref(),
            subject.as_ref().unwrap_or(message),
        ),
    }
}

impl Trials {
    /// The plainest that renders, without a warning if there is such a one.
    pub fn starter(&self, runs: &[Option<Tried>]) -> Option<&Trial> {
        let working =
            self.trials.iter().zip(runs).filter_map(|(trial, run)| {
                Some((trial, run.as_ref().filter(|it| it.has_rendered())?))
            });
        working
            .min_by_key(|(trial, run)| {
                (run.diagnostics.iter().count(), trial.blanks(), trial.size())
            })
            .map(|(trial, _)| trial)
    }

    /// `runs` has one for each trial. `coverage` starts as that of the given Clusters.
    pub fn findings(
        &self,
        class: &Class,
        classes: &Classes<'_>,
        runs: Vec<Option<Tried>>,
        coverage: &mut Coverage,
    ) -> Vec<Diagnostic> {
        let (mut admitted, mut spots) = (Vec::new(), BTreeMap::<_, Vec<Sighting<'_>>>::new());
        for (trial, run) in self
            .trials
            .iter()
            .zip(runs)
            .filter_map(|(trial, run)| Some((trial, run?)))
        {
            coverage.add(run.coverage);
            admitted.push((trial, run.diagnostics));
        }
        for (trial, diagnostics) in &admitted {
            let mut told = BTreeSet::new();
            for diagnostic in diagnostics
                .iter()
                .filter(|it| !class.allows(it) && told.insert(spot(it)))
            {
                spots
                    .entry(spot(diagnostic))
                    .or_default()
                    .push((trial, diagnostic));
            }
        }
        // One failure hides those after it, so where nothing renders, the most frequent stands for "always".
        let failures = spots
            .iter()
            .filter(|(spot, _)| spot.0 == Severity::Error)
            .map(|(_, shown)| shown.len());
        let (always, admitted) = (
            failures
                .max()
                .filter(|_| !coverage.has_rendered && self.unsampled.is_empty()),
            admitted.len(),
        );

        let found = spots.iter().enumerate().filter_map(|(index, (_, shown))| {
            let (trial, first) = shown.iter().min_by_key(|(trial, _)| trial.size())?;
            let mut diagnostic = Diagnostic {
                cluster: None,
                part: None,
                ..Diagnostic::clone(first)
            };
            let is_occasional = first.severity == Severity::Error && Some(shown.len()) != always;
            if is_occasional {
                (diagnostic.severity, diagnostic.code) = (Severity::Warning, Code::FailsForSome);
            }
            if shown.len() < admitted || is_occasional {
                let is_same = |it: &Diagnostic| {
                    (&it.location, &it.message) == (&first.location, &first.message)
                };
                let shows = |it: &Trial| {
                    index < MOST_SHRUNK
                        && it
                            .run(class, classes)
                            .is_ok_and(|run| run.diagnostics.iter().any(is_same))
                };
                let mut topology =
                    Trial::clone(trial).shrunk(shows).cluster(class, "")["spec"]["topology"].take();
                topology
                    .as_object_mut()?
                    .retain(|field, _| !["classRef", "controlPlane"].contains(&field.as_str()));
                let (count, smallest) = (shown.len(), capi_yaml::to_string(&topology));
                diagnostic.example = Some(format!(
                    "in {count} of {admitted} trial Clusters; the smallest has\n{smallest}"
                ));
            }
            Some(diagnostic)
        });
        found
            .chain(self.shortfall(admitted).map(|it| it.at(class.key(), "")))
            .filter(|it| !class.allows(it))
            .collect()
    }

    fn shortfall(&self, admitted: usize) -> Option<Diagnostic> {
        let message = match (admitted, &self.unsampled[..]) {
            (1.., []) => return None,
            (_, []) => "the class admits none of its trial Clusters".to_owned(),
            (_, names) => {
                format!(
                    "no value was found for {}, so no trial Cluster sets it",
                    some_of(names)
                )
            }
        };
        Some(
            Code::NoTrials
                .warning(message)
                .help("give its schema an example, or set --trial-version".to_owned()),
        )
    }
}
