//! Tells when two Clusters undergo the same change, though their objects have different names.

use std::{collections::HashMap, fmt::Debug};

use capi_topology::{Current, Key, ObjectChange, json::text};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Outcome;

/// Equal for Clusters that undergo the same change. It is a hash, as a changed field may be large.
pub(crate) type Signature = [u8; 32];

/// For each signature, the first Cluster so far that has it. A report shows only that one's diffs.
#[derive(Default)]
pub struct Examples(Mutex<HashMap<Signature, Key>>);

impl Examples {
    /// Whether a Cluster with a lower key has the same change. If not, this Cluster becomes the example for it.
    pub fn has_earlier(&self, cluster: &Key, outcome: &Outcome) -> bool {
        let mut firsts = self.0.lock();
        let has_earlier = firsts
            .get(&outcome.signature)
            .is_some_and(|first| first < cluster);
        if !has_earlier {
            firsts.insert(outcome.signature, cluster.clone());
        }
        has_earlier
    }
}

pub(crate) fn signature(cluster: &Key, current: &Current, outcome: &Outcome) -> Signature {
    let forecast = &outcome.forecast;
    let mut signer = Signer::new(cluster, current, &forecast.changes);
    signer.add_fact((outcome.is_deleted, &forecast.machines.removals));
    if outcome.is_deleted {
        return signer.hasher.finalize().into();
    }

    signer.add_fact((
        &outcome.upgrade,
        outcome.is_paused,
        outcome.repair,
        &forecast.blocked,
    ));
    for rollout in &forecast.machines.rollouts {
        signer.add_fact((&rollout.group, rollout.doubt, &rollout.reasons));
        signer.add_fact((rollout.times, rollout.wave, rollout.not_before));
    }
    for outdated in &forecast.machines.outdated {
        signer.add_fact((&outdated.group, outdated.until));
    }
    for change in &forecast.changes {
        signer.add_change(change);
    }
    signer.hasher.finalize().into()
}

struct Signer<'a> {
    hasher: Sha256,
    /// For each name that is particular to the Cluster, what stands in its place.
    placeholders: HashMap<&'a str, String>,
    /// For each byte, whether a name starts with it. This saves a look-up for most words of a long text.
    starts_a_name: [bool; 256],
}

impl<'a> Signer<'a> {
    fn new(cluster: &'a Key, current: &'a Current, changes: &'a [ObjectChange]) -> Self {
        let mut names = Vec::new();
        for (slot, object) in &current.objects {
            names.push((text(&object["metadata"]["name"]), format!("<{slot}>")));
        }
        for change in changes {
            let name = change.new_name.as_deref().unwrap_or(&change.key.name);
            names.push((name, format!("<new {}>", change.slot)));
        }
        names.push((&cluster.name, "<cluster>".to_owned()));
        names.push((&cluster.namespace, "<namespace>".to_owned()));

        let mut placeholders = HashMap::new();
        let mut starts_a_name = [false; 256];
        for (name, placeholder) in names {
            if let Some(first) = name.bytes().next() {
                starts_a_name[usize::from(first)] = true;
                // If several slots have the same name, the first gives the placeholder.
                placeholders.entry(name).or_insert(placeholder);
            }
        }
        Self {
            hasher: Sha256::new(),
            placeholders,
            starts_a_name,
        }
    }

    fn add_fact(&mut self, fact: impl Debug) {
        self.hasher.update(format!("{fact:?}\n"));
    }

    fn add_change(&mut self, change: &ObjectChange) {
        self.add_fact((&change.slot, change.change, &change.key.kind));
        self.add_fact((&change.patches, &change.fields));
        for side in [&change.difference.before, &change.difference.after] {
            if change.fields.is_empty() {
                self.add_value(side);
            }
            for pointer in &change.fields {
                match side.pointer(pointer) {
                    Some(value) => self.add_value(value),
                    None => self.hasher.update("absent"),
                }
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
            let is_candidate = self.starts_a_name[bytes[position] as usize]
                && (position == 0 || !is_in_name(bytes[position - 1]));
            if is_candidate
                && let Some((name, placeholder)) = name_at(&self.placeholders, &text[position..])
            {
                self.hasher.update(&bytes[hashed..position]);
                self.hasher.update(placeholder);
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

/// The longest name with which `text` starts, if no letter or digit follows it, and its placeholder.
fn name_at<'t, 'p>(
    placeholders: &'p HashMap<&str, String>,
    text: &'t str,
) -> Option<(&'t str, &'p str)> {
    /// Kubernetes allows no longer name.
    const LONGEST_NAME: usize = 253;
    let word = text
        .bytes()
        .take(LONGEST_NAME + 1)
        .take_while(|byte| is_in_name(*byte));
    let mut name = &text[..word.count()];
    loop {
        if let Some(placeholder) = placeholders.get(name) {
            return Some((name, placeholder));
        }
        name = &name[..name.rfind(['-', '.'])?];
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'.'
}
