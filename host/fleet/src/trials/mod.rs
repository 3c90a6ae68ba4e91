//! Clusters made up from a class alone, to try its patches on. The same class always gives the same ones.

mod findings;
mod pairing;
mod samples;
mod versions;

use std::collections::{BTreeMap, HashSet};

use capi_topology::{Class, Objects, WorkerKind, json, keys};
use serde_json::{Value, json};

pub use self::{
    findings::{Coverage, Tried},
    pairing::TrialCoverage,
    versions::VersionHints,
};

/// The most trial Clusters that are made for one class.
pub const MAX_TRIALS: usize = 400;

type Variables = BTreeMap<String, Value>;

/// What sets one trial Cluster apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trial {
    variables: Variables,
    workers: Vec<(WorkerKind, String)>,
    version: String,
}

pub struct Trials {
    /// The one with only what is required comes first.
    pub trials: Vec<Trial>,
    /// How many trials were not made, because of [`MAX_TRIALS`] or of the limit for the values of one variable.
    pub left_out: usize,
    /// The variables and fields for whose schema no value was found.
    pub unsampled: Vec<String>,
    /// The Kubernetes versions of the trials. Most trials use the first.
    pub versions: Vec<String>,
}

/// The values that a class's variables take in its trials.
#[derive(Default)]
struct Choices {
    /// Only what is required.
    least: Variables,
    /// Every variable.
    most: Variables,
    /// For each variable, its values in the order in which they are tried. `None` leaves it unset.
    variations: Vec<(String, Vec<Option<Value>>)>,
}

impl Choices {
    fn of(class: &Class, search: &mut samples::Search) -> Self {
        let mut choices = Self::default();
        for (name, variable) in class.variables().iter() {
            let definition = variable.definition();
            let schema = &definition.schema.open_api_v3_schema;
            let values = samples::samples(name, schema, search);
            let (Some(plainest), Some(fullest)) = (values.first(), samples::fullest(&values))
            else {
                continue;
            };
            choices.most.insert(name.to_owned(), fullest.clone());

            let mut variations = Vec::new();
            if definition.required && schema.get("default").is_none() {
                choices.least.insert(name.to_owned(), plainest.clone());
            } else {
                variations.push(None);
            }
            variations.extend(values.into_iter().rev().map(Some));
            choices.variations.push((name.to_owned(), variations));
        }
        choices
    }

    /// Every change of one variable, as its base, its name and its value. Each variable's first value comes before any
    /// second value, so that the limit on trials never leaves a variable out altogether.
    fn in_rounds(&self) -> Vec<(&Variables, &str, Option<&Value>)> {
        let rounds = self.variations.iter().map(|(_, values)| values.len()).max();
        let mut changes = Vec::new();
        for round in 0..rounds.unwrap_or(0) {
            for (name, values) in &self.variations {
                let Some(value) = values.get(round) else {
                    continue;
                };
                for base in [&self.least, &self.most] {
                    if base.get(name) != value.as_ref() {
                        changes.push((base, name.as_str(), value.as_ref()));
                    }
                }
            }
        }
        changes
    }
}

impl Trials {
    /// Each variable is varied alone: once where the others are as few as can be, and once where they are all set.
    pub fn of(class: &Class, objects: &dyn Objects, hints: VersionHints<'_>) -> Self {
        let mut search = samples::Search::default();
        for condition in class.conditions() {
            search
                .conditions
                .push(condition.replace([')', '}', '|'], " "));
        }
        let choices = Choices::of(class, &mut search);
        let versions = versions::of_class(class, objects, hints);
        let mut workers = Vec::new();
        for kind in WorkerKind::ALL {
            for name in class.worker_classes(kind) {
                workers.push((kind, name.to_owned()));
            }
        }

        let mut trials = Vec::new();
        let mut seen = HashSet::new();
        let mut add = |trials: &mut Vec<Trial>, variables: Variables, version: &str| {
            let trial = Trial {
                variables,
                workers: workers.clone(),
                version: version.to_owned(),
            };
            if seen.insert(trial.clone()) {
                trials.push(trial);
            }
        };
        for version in &versions {
            add(&mut trials, choices.least.clone(), version);
            add(&mut trials, choices.most.clone(), version);
        }
        let mut left_out = search.left_out;
        for (base, name, value) in choices.in_rounds() {
            if trials.len() >= MAX_TRIALS {
                left_out += 1;
                continue;
            }
            let mut variables = base.clone();
            match value {
                Some(value) => variables.insert(name.to_owned(), value.clone()),
                None => variables.remove(name),
            };
            add(&mut trials, variables, &versions[0]);
        }
        Self {
            trials,
            left_out,
            unsampled: search.unsampled,
            versions,
        }
    }
}

impl Trial {
    pub fn cluster(&self, class: &Class, name: &str) -> Value {
        let namespace = &class.key().namespace;
        let mut topology = json!({
            "classRef": {"name": class.key().name},
            "version": self.version,
            "controlPlane": {"replicas": 3},
        });
        for kind in WorkerKind::ALL {
            let mut workers = Vec::new();
            for (index, (worker_kind, worker_class)) in self.workers.iter().enumerate() {
                if *worker_kind == kind {
                    let name = format!("workers-{}", index + 1);
                    let mut worker = json!({"class": worker_class, "name": name});
                    if !class.is_autoscaled(kind, worker_class) {
                        worker["replicas"] = 1.into();
                    }
                    workers.push(worker);
                }
            }
            if !workers.is_empty() {
                topology["workers"][kind.plural()] = workers.into();
            }
        }
        if !self.variables.is_empty() {
            topology["variables"] = self
                .variables
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect();
        }
        let network = json!({
            "pods": {"cidrBlocks": ["192.168.0.0/16"]},
            "services": {"cidrBlocks": ["10.96.0.0/12"]},
            "serviceDomain": "cluster.local",
        });
        json!({
            "apiVersion": keys::API_VERSION, "kind": "Cluster", "metadata": {"name": name, "namespace": namespace},
            "spec": {"clusterNetwork": network, "topology": topology},
        })
    }

    /// Removes each worker, variable and field of a variable without which `still_shows` holds. Required variables
    /// stay, because a Cluster without them is not admitted and so shows nothing.
    fn shrunk(&self, still_shows: impl Fn(&Self) -> bool) -> Self {
        let mut smallest = self.clone();
        let is_better = |candidate: &Self, best: &Self| candidate != best && still_shows(candidate);
        for worker in &self.workers {
            let mut candidate = smallest.clone();
            candidate.workers.retain(|other| other != worker);
            if is_better(&candidate, &smallest) {
                smallest = candidate;
            }
        }
        for (name, value) in &self.variables {
            let mut candidate = smallest.clone();
            candidate.variables.remove(name);
            if is_better(&candidate, &smallest) {
                smallest = candidate;
                continue;
            }
            let Value::Object(fields) = value else {
                continue;
            };
            for field in fields.keys() {
                let mut candidate = smallest.clone();
                if let Some(Value::Object(remaining)) = candidate.variables.get_mut(name) {
                    remaining.remove(field);
                }
                if is_better(&candidate, &smallest) {
                    smallest = candidate;
                }
            }
        }
        smallest
    }

    /// How many of its variables are an empty text or zero, which nobody should copy from an example.
    fn blanks(&self) -> usize {
        let leaves = self
            .variables
            .values()
            .flat_map(|value| json::leaves(value, ""));
        leaves.filter(|(_, leaf)| samples::is_blank(leaf)).count()
    }

    fn size(&self) -> usize {
        self.variables
            .iter()
            .map(|(name, value)| name.len() + value.to_string().len())
            .sum()
    }
}
