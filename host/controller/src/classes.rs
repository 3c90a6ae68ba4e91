//! ClusterClasses, each compiled once for all its Clusters.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use capi_hooks::Extensions;
use capi_management::{Collection, managers::digest};
use capi_rollout::{Policy, class_revision};
use capi_topology::{Blueprint, Class, Key, Options, module_config_maps};
use serde_json::Value;

use crate::{cache::Cache, failure::Failure, once::Once, options, sync::lock};

/// No watch tells when a module file or another extension changes the variables that it declares.
const KEEP_SOUND: Duration = Duration::from_secs(300);
/// Long enough for a fleet to share one failure.
const KEEP_FAILED: Duration = Duration::from_secs(1);

pub(crate) struct Classes {
    extensions: Arc<dyn Extensions + Send>,
    options: options::Options,
    compiled: Once<Key, Arc<Mutex<Option<Compiled>>>>,
    /// The templates and module ConfigMaps of each class.
    inputs: Mutex<HashMap<Key, Vec<Key>>>,
    weights: Mutex<HashMap<Key, u64>>,
    /// Those that have asked for stages since this replica became the leader.
    staged: Mutex<HashSet<Key>>,
}

#[derive(Clone)]
pub(crate) struct Compiled {
    pub(crate) class: Result<Arc<Class>, Failure>,
    pub(crate) blueprint: Result<Arc<Blueprint>, Failure>,
    /// As staged rollouts name this state of the class and its templates.
    pub(crate) revision: Result<String, Failure>,
    /// Digests of the class's generation, and of its templates' revisions.
    from: (u64, u64),
    at: Instant,
}

impl Classes {
    pub(crate) fn new(extensions: Arc<dyn Extensions + Send>, options: options::Options) -> Self {
        Self {
            extensions,
            options,
            compiled: Once::default(),
            inputs: Mutex::default(),
            weights: Mutex::default(),
            staged: Mutex::default(),
        }
    }

    /// The class with its templates as the cache has them now.
    pub(crate) fn get(&self, object: &Value, cache: &Cache) -> Compiled {
        let key = Key::of(object);
        if Policy::of(object).is_some() {
            lock(&self.staged).insert(key.clone());
        }
        let slot = self.compiled.get(key.clone(), Arc::default);
        let mut slot = lock(&slot);
        let generation = digest((
            &object["metadata"]["uid"],
            &object["metadata"]["generation"],
        ));
        let known = slot.as_ref().filter(|known| {
            let lifetime = if known.blueprint.is_ok() {
                KEEP_SOUND
            } else {
                KEEP_FAILED
            };
            known.from.0 == generation && known.at.elapsed() < lifetime
        });
        let class = known.map_or_else(|| self.compile(object), |known| known.class.clone());

        // Taken before the templates are read, so that a change in between is noticed next time.
        let templates = class
            .as_ref()
            .map(|class| class.templates())
            .unwrap_or_default();
        let revision =
            |(key, version): &(Key, String)| cache.revision(Collection::at(key, version), key).ok();
        let from = (
            generation,
            digest(templates.iter().map(revision).collect::<Vec<_>>()),
        );
        if let Some(known) = known.filter(|known| known.from == from) {
            return known.clone();
        }
        // If a template changes just now, the revision must be the older of the two. Otherwise a Cluster would be
        // recorded as having a change that it was never given.
        let revision = class_revision(object, cache).map_err(Failure::from);
        let blueprint = class
            .clone()
            .and_then(|class| Ok(Arc::new(Blueprint::assemble(class, cache)?)));
        let at = known.map_or_else(Instant::now, |known| known.at);
        let compiled = slot
            .insert(Compiled {
                class,
                blueprint,
                revision,
                from,
                at,
            })
            .clone();
        drop(slot);
        self.make_room(
            key,
            compiled.class.as_ref().map_or(0, |class| class.weight()),
            self.options.budget.memory_bytes,
        );
        compiled
    }

    /// All compiled classes together keep at most one budget. The heaviest goes first, and is compiled again when needed.
    fn make_room(&self, key: Key, weight: u64, most: u64) {
        let mut weights = lock(&self.weights);
        weights.insert(key, weight);
        while weights.values().sum::<u64>() > most {
            let Some(heaviest) = weights
                .iter()
                .max_by_key(|(_, weight)| **weight)
                .map(|(key, _)| key.clone())
            else {
                break;
            };
            self.compiled.forget(|known| *known == heaviest);
            weights.remove(&heaviest);
        }
    }

    fn compile(&self, object: &Value) -> Result<Arc<Class>, Failure> {
        let mut inputs: Vec<Key> = module_config_maps(object).collect();
        lock(&self.inputs).insert(Key::of(object), inputs.clone());
        let class = Class::compile(
            object,
            &*self.extensions,
            &Options {
                budget: self.options.budget,
                ..Options::new(self.options.release)
            },
        )?;
        inputs.extend(class.templates().into_iter().map(|(key, _)| key));
        lock(&self.inputs).insert(Key::of(object), inputs);
        Ok(Arc::new(class))
    }

    pub(crate) fn is_staged(&self, class: &Key) -> bool {
        lock(&self.staged).contains(class)
    }

    /// The classes that have such an input.
    pub(crate) fn using(&self, is_input: impl Fn(&Key) -> bool) -> Vec<Key> {
        let inputs = lock(&self.inputs);
        inputs
            .iter()
            .filter(|(_, inputs)| inputs.iter().any(&is_input))
            .map(|(class, _)| class.clone())
            .collect()
    }

    /// [`Self::using`], and those are compiled afresh when they are next asked for.
    pub(crate) fn recompile(&self, is_input: impl Fn(&Key) -> bool) -> Vec<Key> {
        let classes = self.using(is_input);
        self.compiled.forget(|class| classes.contains(class));
        classes
    }

    pub(crate) fn forget(&self, class: &Key) {
        self.compiled.forget(|known| known == class);
        lock(&self.inputs).remove(class);
        lock(&self.weights).remove(class);
    }
}
