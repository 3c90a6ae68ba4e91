//! Tells when two Clusters, or two objects, undergo the same change, though they have different names.

use std::{collections::HashMap, fmt::Debug};

use capi_topology::{Change, Current, Group, Key, ObjectChange, json::text};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Outcome;

/// Stands for a change, as a changed field may be large.
pub type ChangeHash = [u8; 32];

#[derive(Default)]
pub(crate) struct Signature {
    /// Equal for Clusters that undergo the same change.
    pub(crate) cluster: ChangeHash,
    objects: Vec<ChangeHash>,
}

impl Outcome {
    /// One for each of the forecast's changes. They are equal for objects that change in the same way, whichever
    /// Cluster and deployment those belong to.
    pub fn change_hashes(&self) -> &[ChangeHash] {
        &self.signature.objects
    }
}

/// For each signature, the first Cluster so far that has it. A report shows only that one's diffs.
#[derive(Default)]
pub struct Examples(Mutex<HashMap<ChangeHash, Key>>);

impl Examples {
    /// Whether a Cluster with a lower key has the same change. If not, this Cluster becomes the example for it.
    pub fn has_earlier(&self, cluster: &Key, outcome: &Outcome) -> bool {
        let mut firsts = self.0.lock();
        let has_earlier = firsts
            .get(&outcome.signature.cluster)
            .is_some_and(|first| first < cluster);
        if !has_earlier {
            firsts.insert(outcome.signature.cluster, cluster.clone());
        }
        has_earlier
    }
}

pub(crate) fn signature(cluster: &Key, current: &Current, outcome: &Outcome) -> Signature {
    let changes = &outcome.forecast.changes;
    let names = Names::new(cluster, current, changes);
    let mut objects = Vec::new();
    for change in changes {
        objects.push(hash_of_object(change, &names));
    }
    Signature {
        cluster: hash_of_cluster(outcome, &objects),
        objects,
    }
}

fn hash_of_cluster(outcome: &Outcome, objects: &[ChangeHash]) -> ChangeHash {
    let forecast = &outcome.forecast;
    let mut hasher = Sha256::new();
    hasher.update(fact((outcome.is_deleted, &forecast.machines.removals)));
    if outcome.is_deleted {
        return hasher.finalize().into();
    }

    hasher.update(fact((&outcome.upgrade, outcome.is_paused)));
    hasher.update(fact((outcome.repair, &forecast.blocked)));
    for rollout in &forecast.machines.rollouts {
        hasher.update(fact((&rollout.group, rollout.doubt, &rollout.reasons)));
        hasher.update(fact((rollout.times, rollout.wave, rollout.not_before)));
    }
    for outdated in &forecast.machines.outdated {
        hasher.update(fact((&outdated.group, outdated.until)));
    }
    for (change, hash) in forecast.changes.iter().zip(objects) {
        hasher.update(fact((&change.slot, &change.patches)));
        hasher.update(hash);
    }
    hasher.finalize().into()
}

fn hash_of_object(change: &ObjectChange, names: &Names<'_>) -> ChangeHash {
    let mut signer = Signer {
        hasher: Sha256::new(),
        names,
        group: &change.slot.group,
    };
    signer.add_fact((change.change, &change.key.kind, &change.fields));
    if change.change != Change::Delete {
        signer.add_side(&change.difference.before, &change.fields);
        signer.add_side(&change.difference.after, &change.fields);
    }
    signer.hasher.finalize().into()
}

fn fact(fact: impl Debug) -> String {
    format!("{fact:?}\n")
}

/// The names that are particular to one Cluster. The name of a deployment in the topology is not among them, or
/// `cpu-large` for the deployment `cpu` would pass for the same value as `gpu-large` for `gpu`.
struct Names<'a> {
    placeholders: HashMap<&'a str, Placeholder<'a>>,
    /// For each byte, whether a name starts with it. This saves a look-up for most words of a long text.
    starts_a_name: [bool; 256],
}

/// What stands in the place of a name.
struct Placeholder<'a> {
    group: &'a Group,
    role: String,
}

impl<'a> Names<'a> {
    fn new(cluster: &'a Key, current: &'a Current, changes: &'a [ObjectChange]) -> Self {
        let mut names = Self {
            placeholders: HashMap::new(),
            starts_a_name: [false; 256],
        };
        for (slot, object) in &current.objects {
            let name = text(&object["metadata"]["name"]);
            names.add(name, &slot.group, format!("<{:?}>", slot.part));
        }
        for change in changes {
            let slot = &change.slot;
            let name = change.new_name.as_deref().unwrap_or(&change.key.name);
            names.add(name, &slot.group, format!("<new {:?}>", slot.part));
        }
        names.add(&cluster.name, &Group::Cluster, "<name>".to_owned());
        names.add(
            &cluster.namespace,
            &Group::Cluster,
            "<namespace>".to_owned(),
        );
        names
    }

    /// If several slots have the same name, the first gives the placeholder.
    fn add(&mut self, name: &'a str, group: &'a Group, role: String) {
        if let Some(first) = name.bytes().next() {
            self.starts_a_name[usize::from(first)] = true;
            let placeholder = Placeholder { group, role };
            self.placeholders.entry(name).or_insert(placeholder);
        }
    }

    /// The longest name with which `text` starts, if no letter or digit follows it, and its placeholder.
    fn at_start_of<'t>(&self, text: &'t str) -> Option<(&'t str, &Placeholder<'a>)> {
        /// Kubernetes allows no longer name.
        const LONGEST_NAME: usize = 253;
        let word = text
            .bytes()
            .take(LONGEST_NAME + 1)
            .take_while(|byte| is_in_name(*byte));
        let mut name = &text[..word.count()];
        loop {
            if let Some(placeholder) = self.placeholders.get(name) {
                return Some((name, placeholder));
            }
            name = &name[..name.rfind(['-', '.'])?];
        }
    }
}

/// Hashes the change to one object.
struct Signer<'a> {
    hasher: Sha256,
    names: &'a Names<'a>,
    /// The object's own group.
    group: &'a Group,
}

impl Signer<'_> {
    fn add_fact(&mut self, value: impl Debug) {
        self.hasher.update(fact(value));
    }

    fn add_side(&mut self, side: &Value, fields: &[String]) {
        if fields.is_empty() {
            self.add_value(side);
        }
        for pointer in fields {
            match side.pointer(pointer) {
                Some(value) => self.add_value(value),
                None => self.hasher.update("absent"),
            }
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Array(entries) => {
                self.add_fact(("list", entries.len()));
                for entry in entries {
                    self.add_value(entry);
                }
            }
            Value::Object(fields) => {
                self.add_fact(("map", fields.len()));
                for (key, field) in fields {
                    self.add_text(key);
                    self.add_value(field);
                }
            }
            scalar => self.add_fact(scalar),
        }
    }

    /// Replaces each name that stands as a word of its own, or starts a longer name such as `NAME-azure-json`.
    fn add_text(&mut self, text: &str) {
        // No UTF-8 text has this byte, so two texts cannot run into each other.
        const BOUNDARY: [u8; 1] = [0xff];
        self.hasher.update(BOUNDARY);

        let bytes = text.as_bytes();
        let mut hashed = 0;
        let mut position = 0;
        while position < bytes.len() {
            let is_candidate = self.names.starts_a_name[bytes[position] as usize]
                && (position == 0 || !is_in_name(bytes[position - 1]));
            if is_candidate
                && let Some((name, placeholder)) = self.names.at_start_of(&text[position..])
            {
                self.hasher.update(&bytes[hashed..position]);
                self.hasher.update(&placeholder.role);
                // Two deployments that each name their own template have the same change.
                if placeholder.group != self.group {
                    self.add_fact(placeholder.group);
                }
                position += name.len();
                hashed = position;
            } else {
                position += 1;
            }
        }
        self.hasher.update(&bytes[hashed..]);
        self.hasher.update(BOUNDARY);
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'.'
}
