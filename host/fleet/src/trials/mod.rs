//! Clusters made up from a class alone, to try its patches on. The same class always gives the same ones.

mod findings;
mod pairing;
mod samples;
mod versions;

use std::collections::{BTreeMap, HashSet};

use capi_topology::{Class, Key, Objects, WorkerKind, json, keys};
use serde_json::{Value, json};

pub use self::{
    findings::{Coverage, Tried},
    pairing::TrialCoverage,
    versions::VersionHints,
};

/// For one class.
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
    /// Past [`MAX_TRIALS`], or past the limit for the values of one variable.
    pub left_out: usize,
    /// The variables and fields for whose schema no value was found.
    pub unsampled: Vec<String>,
    /// Their Kubernetes versions. Most have the first.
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

    /// Round by round, so that a limit costs every variable its last values and none its first.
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
        let (
            Key {
                namespace,
                name: class_name,
                ..
            },
            version,
        ) = (class.key(), &self.version);
        let mut topology = json!({"classRef": {"name": class_name}, "version": version, "controlPlane": {"replicas": 3}});
        for kind in WorkerKind::ALL {
            let classes = self
                .workers
                .iter()
                .enumerate()
                .filter(|(_, worker)| worker.0 == kind);
            let worker = |(at, (_, class)): (usize, &(_, String))| json!({"class": class, "name": format!("workers-{}", at + 1), "replicas": 1});
            let workers: Vec<Value> = classes.map(worker).collect();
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

    /// As little as still `shows` something. What is required stays, since a Cluster without it shows nothing.
    fn shrunk(mut self, shows: impl Fn(&Self) -> bool) -> Self {
        let mut try_without = |remove: &dyn Fn(&mut Self)| {
            let mut smaller = self.clone();
            remove(&mut smaller);
            if smaller != self && shows(&smaller) {
                self = smaller;
            }
            self.clone()
        };
        let start = try_without(&|_| {});
        for worker in &start.workers {
            try_without(&|trial| trial.workers.retain(|other| other != worker));
        }
        for (name, value) in &start.variables {
            try_without(&|trial| drop(trial.variables.remove(name)));
            for field in value
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.keys())
            {
                try_without(&|trial| {
                    drop(
                        trial
                            .variables
                            .get_mut(name)
                            .and_then(|it| it.as_object_mut()?.remove(field)),
                    )
                });
            }
        }
        self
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
