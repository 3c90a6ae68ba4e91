//! Keeps each ClusterClass compiled, so that all its Clusters share that work.
//!
//! This is a plain map and not a moka cache. A compiled class can take much memory, and moka neither evicts the
//! heaviest entry first nor frees an entry at the moment when it is evicted.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use capi_hooks::Extensions;
use capi_management::{Collection, managers::digest, view::metadata};
use capi_rollout::{Policy, class_revision};
use capi_topology::{Blueprint, Class, Key, module_config_maps};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{cache::Cache, failure::Failure, options::Options};

/// A class is compiled again after this time, because no watch shows when a module file or another extension changes
/// the variables that it declares.
const KEEP_USABLE: Duration = Duration::from_secs(300);
/// This is long enough for all the Clusters of a class to share one failure.
const KEEP_FAILED: Duration = Duration::from_secs(1);

/// A job holds this lock while it compiles, so the other jobs of the class wait and then take its result. Removing the
/// entry from the map also discards a compilation that is under way, which may have read outdated inputs.
type Entry = Arc<Mutex<Option<Compiled>>>;

pub(crate) struct Classes {
    extensions: Arc<dyn Extensions + Send>,
    options: Options,
    entries: Mutex<HashMap<Key, Entry>>,
    /// The templates and module ConfigMaps of each class.
    inputs: Mutex<HashMap<Key, Vec<Key>>>,
    /// The bytes that each compiled class takes.
    weights: Mutex<HashMap<Key, u64>>,
    /// The classes that have asked for a staged rollout since this replica became the leader.
    staged: Mutex<HashSet<Key>>,
}

#[derive(Clone)]
pub(crate) struct Compiled {
    pub(crate) class: Result<Arc<Class>, Failure>,
    pub(crate) blueprint: Result<Arc<Blueprint>, Failure>,
    /// The name by which staged rollouts know this state of the class and its templates.
    pub(crate) revision: Result<String, Failure>,
    /// A digest of the class's uid and generation.
    class_digest: u64,
    /// A digest of its templates' resource versions.
    templates_digest: u64,
    compiled_at: Instant,
}

impl Compiled {
    fn has_expired(&self) -> bool {
        let lifetime = if self.blueprint.is_ok() {
            KEEP_USABLE
        } else {
            KEEP_FAILED
        };
        self.compiled_at.elapsed() >= lifetime
    }
}

impl Classes {
    pub(crate) fn new(extensions: Arc<dyn Extensions + Send>, options: Options) -> Self {
        Self {
            extensions,
            options,
            entries: Mutex::default(),
            inputs: Mutex::default(),
            weights: Mutex::default(),
            staged: Mutex::default(),
        }
    }

    /// Gives the class with its templates as the cache has them now. If only a template has changed, the class itself
    /// is not compiled again.
    pub(crate) fn get(&self, object: &Value, cache: &Cache) -> Compiled {
        let key = Key::of(object);
        if Policy::of(object).is_some() {
            self.staged.lock().insert(key.clone());
        }
        let entry = self.entries.lock().entry(key.clone()).or_default().clone();
        let mut entry = entry.lock();

        let class_digest = digest((metadata(object).uid(), metadata(object).generation()));
        let reusable = match &*entry {
            Some(known) if known.class_digest == class_digest && !known.has_expired() => {
                Some(known)
            }
            _ => None,
        };
        let class = match reusable {
            Some(known) => known.class.clone(),
            None => self.compile(object),
        };

        // This digest is taken before the templates are read, so that a change in between is noticed next time.
        let templates_digest = digest_of_templates(class.as_deref().ok(), cache);
        if let Some(known) = reusable
            && known.templates_digest == templates_digest
        {
            return known.clone();
        }
        // If a template changes just now, the revision must be older than the blueprint. Otherwise a Cluster would be
        // recorded as having a change that it was never given.
        let revision = class_revision(object, cache).map_err(Failure::from);
        let blueprint = class.clone().and_then(|class| assemble(class, cache));
        let weight = class.as_ref().map_or(0, |class| class.weight());
        let compiled = Compiled {
            class,
            blueprint,
            revision,
            class_digest,
            templates_digest,
            compiled_at: reusable.map_or_else(Instant::now, |known| known.compiled_at),
        };
        *entry = Some(compiled.clone());
        drop(entry);

        self.evict_to_fit(key, weight);
        compiled
    }

    /// All compiled classes together may take as much memory as the work limit gives to one. The heaviest is evicted
    /// first, and is compiled again when it is needed.
    fn evict_to_fit(&self, key: Key, weight: u64) {
        let mut weights = self.weights.lock();
        weights.insert(key, weight);
        while weights.values().sum::<u64>() > self.options.budget.memory_bytes {
            let Some((heaviest, _)) = weights.iter().max_by_key(|(_, weight)| **weight) else {
                break;
            };
            let heaviest = heaviest.clone();
            self.entries.lock().remove(&heaviest);
            weights.remove(&heaviest);
        }
    }

    fn compile(&self, object: &Value) -> Result<Arc<Class>, Failure> {
        // The ConfigMaps are noted first, so that a change to one of them wakes even a class that fails to compile.
        let mut inputs: Vec<Key> = module_config_maps(object).collect();
        self.inputs.lock().insert(Key::of(object), inputs.clone());

        let options = capi_topology::Options {
            budget: self.options.budget,
            ..capi_topology::Options::new(self.options.release)
        };
        let class = Class::compile(object, &*self.extensions, &options)?;
        for (template, _version) in class.templates() {
            inputs.push(template);
        }
        self.inputs.lock().insert(Key::of(object), inputs);
        Ok(Arc::new(class))
    }

    pub(crate) fn is_staged(&self, class: &Key) -> bool {
        self.staged.lock().contains(class)
    }

    /// Gives the classes that have a template or a module ConfigMap for which `is_input` holds.
    pub(crate) fn users_of(&self, is_input: impl Fn(&Key) -> bool) -> Vec<Key> {
        let mut users = Vec::new();
        for (class, inputs) in self.inputs.lock().iter() {
            if inputs.iter().any(&is_input) {
                users.push(class.clone());
            }
        }
        users
    }

    /// Like [`Self::users_of`], and those classes are compiled again when they are next asked for.
    pub(crate) fn invalidate_users_of(&self, is_input: impl Fn(&Key) -> bool) -> Vec<Key> {
        let users = self.users_of(is_input);
        for class in &users {
            self.entries.lock().remove(class);
        }
        users
    }

    /// Forgets a class that has been deleted.
    pub(crate) fn remove(&self, class: &Key) {
        self.entries.lock().remove(class);
        self.inputs.lock().remove(class);
        self.weights.lock().remove(class);
    }
}

fn assemble(class: Arc<Class>, cache: &Cache) -> Result<Arc<Blueprint>, Failure> {
    let blueprint = Blueprint::assemble(class, cache)?;
    Ok(Arc::new(blueprint))
}

fn digest_of_templates(class: Option<&Class>, cache: &Cache) -> u64 {
    let mut resource_versions = Vec::new();
    if let Some(class) = class {
        for (key, version) in class.templates() {
            let resource_version = cache.resource_version(Collection::at(&key, &version), &key);
            resource_versions.push(resource_version.ok());
        }
    }
    digest(resource_versions)
}
