//! Clusters made up from a class alone, to try its patches on. The same class always gives the same ones.

mod findings;
mod samples;

use std::collections::{BTreeMap, HashSet};

use capi_topology::{Class, Key, WorkerKind, keys};
use serde_json::{Value, json};

pub use self::findings::{Coverage, Tried};

/// For one class.
pub const MAX_TRIALS: usize = 400;
/// Unless the class lists its own: that of most trials, and two for conditions that compare versions.
const VERSIONS: [&str; 3] = ["v1.34.0", "v1.30.0", "v1.36.0"];

/// What sets one trial Cluster apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trial {
    variables: BTreeMap<String, Value>,
    workers: Vec<(WorkerKind, String)>,
    version: String,
}

pub struct Trials {
    /// The one with only what is required comes first.
    pub trials: Vec<Trial>,
    /// Past [`MAX_TRIALS`].
    pub left_out: usize,
    /// The variables and fields for whose schema no value was found.
    pub unsampled: Vec<String>,
}

impl Trials {
    /// Each variable is varied alone: once where the others are as few as can be, and once where they are all set.
    pub fn of(class: &Class) -> Self {
        let (mut least, mut most, mut variables) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let conditions = class
            .conditions()
            .map(|text| text.replace([')', '}', '|'], " "))
            .collect();
        let mut search = samples::Search {
            conditions,
            unsampled: Vec::new(),
        };
        for (name, variable) in class.variables().iter() {
            let definition = variable.definition();
            let schema = &definition.schema.open_api_v3_schema;
            let values = samples::samples(name, schema, &mut search);
            let (Some(first), Some(last)) = (values.first(), samples::fullest(&values)) else {
                continue;
            };
            let is_needed = definition.required && schema.get("default").is_none();
            least.extend(is_needed.then(|| (name.to_owned(), first.clone())));
            most.insert(name.to_owned(), last.clone());
            let unset = (!is_needed).then_some(None);
            variables.push((
                name,
                unset
                    .into_iter()
                    .chain(values.into_iter().rev().map(Some))
                    .collect::<Vec<_>>(),
            ));
        }

        // Round by round, so that the limit costs every variable its last values and none its first.
        let rounds = variables
            .iter()
            .map(|(_, values)| values.len())
            .max()
            .unwrap_or(0);
        let changes = (0..rounds).flat_map(|at| {
            variables
                .iter()
                .filter_map(move |(name, it)| Some((name, it.get(at)?)))
        });
        let changes: Vec<_> = changes
            .flat_map(|change| [(&least, change), (&most, change)])
            .collect();
        let mut changes = changes
            .into_iter()
            .filter(|(base, (name, value))| base.get(**name) != value.as_ref());
        let varied = changes.by_ref().map(|(base, (name, value))| {
            let mut varied = base.clone();
            match value {
                Some(value) => varied.insert(name.to_string(), value.clone()),
                None => varied.remove(*name),
            };
            varied
        });
        let workers = WorkerKind::ALL.map(|kind| {
            class
                .worker_classes(kind)
                .map(move |name| (kind, name.to_owned()))
        });
        let (workers, mut seen): (Vec<_>, _) =
            (workers.into_iter().flatten().collect(), HashSet::new());
        let versions = match class.kubernetes_versions() {
            [first, .., last] => vec![last.as_str(), first],
            [only] => vec![only.as_str()],
            [] => VERSIONS.to_vec(),
        };
        let trial = |variables, version: &str| Trial {
            variables,
            workers: workers.clone(),
            version: version.to_owned(),
        };
        let plain = versions
            .iter()
            .flat_map(|version| [&least, &most].map(|variables| trial(variables.clone(), version)));
        let all = plain.chain(varied.map(|variables| trial(variables, versions[0])));
        let trials = all
            .filter(|trial| seen.insert(trial.clone()))
            .take(MAX_TRIALS)
            .collect();
        Self {
            trials,
            left_out: changes.count(),
            unsampled: search.unsampled,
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

    fn size(&self) -> usize {
        self.variables
            .iter()
            .map(|(name, value)| name.len() + value.to_string().len())
            .sum()
    }
}
