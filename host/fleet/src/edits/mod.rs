//! Every document that differs between the two sides of a change, whatever its kind.
//!
//! This looks at documents alone and knows nothing of forecasts, so that what a forecast misses is still found.

mod fields;
mod stored;
mod unread;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_topology::{
    Difference, Key, ObjectSet, Objects, json::text, module_config_maps, split_api_version,
};
use serde::Serialize;
use serde_json::{Map, Value, json};
use strum::Display;

pub(crate) use self::stored::is_stored;
pub use self::unread::Unread;
use crate::{Pruning, references};

/// The kinds under which what is no manifest is listed. Their spaces keep them apart from those of Kubernetes.
pub const FILE_KIND: &str = "YAML file";
pub const HELM_CHART_KIND: &str = "Helm chart";

/// Of a class's annotations with this prefix, all but [`ALLOW_ANNOTATION`] decide when its Clusters roll.
const OWN_PREFIX: &str = "capi-wasm/";
const ALLOW_ANNOTATION: &str = "capi-wasm/allow";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Added,
    #[default]
    Edited,
    Deleted,
    /// The object could not be read or the management cluster was not asked for it, so it may be new, edited or the same.
    Unknown,
}

/// How one document differs. It holds no value of the document but staging annotations, as it may be a Secret.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub action: Action,
    /// The paths of the fields that differ in an edited document.
    pub fields: Vec<String>,
    /// What differs besides its fields, such as the module that a class runs.
    pub notes: Vec<String>,
    /// A class's staging annotations, if they differ.
    pub staging: Option<Difference>,
    /// A patch of this class runs other code, which no field need show.
    pub runs_other_module: bool,
    /// What differs is a document that is passed over, as a later one has the same name.
    pub is_shadowed: bool,
    /// Another of Flux's Kustomizations applies it now, and the old one may delete it first.
    pub is_handed_over: bool,
    pub role: Role,
}

impl Edit {
    /// That is not so if only its ciphertext differs, or if nothing is known.
    pub(crate) fn has_readable_difference(&self) -> bool {
        let is_added_or_deleted = matches!(self.action, Action::Added | Action::Deleted);
        is_added_or_deleted || !self.fields.is_empty() || self.runs_other_module
    }
}

/// What reading a document has shown about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Ordinary,
    /// It tells Flux how to build other objects, and those were built and compared.
    Followed,
    /// It holds or leads to something that could not be read.
    Unread,
    /// It is a Cluster or class that cannot be planned. These are the documents that such a Cluster is made from.
    Withheld(Vec<Key>),
}

/// For each key that several different documents have, all of those but the last.
pub type Shadowed = BTreeMap<Key, Vec<Value>>;

#[derive(Debug, Default)]
pub struct Edits {
    pub(crate) by_key: BTreeMap<Key, Edit>,
    /// Some documents of the old side could not be read, so what seems new may be edited, and more may be deleted.
    pub is_old_side_partial: bool,
}

impl Edits {
    pub fn between_files(old: &ObjectSet, new: &ObjectSet) -> Self {
        let mut edits = Self::default();
        for (key, object) in new.iter() {
            edits.compare(key, old.find(key), object);
        }
        edits
    }

    /// Only Clusters, classes and templates are read. Reading any kind would need the right to list Secrets.
    pub fn against_live(live: &dyn Objects, clusters: &[Arc<Value>], new: &ObjectSet) -> Self {
        let clusters: BTreeMap<Key, &Arc<Value>> = clusters
            .iter()
            .map(|cluster| (Key::of(cluster), cluster))
            .collect();
        let mut modules = BTreeSet::new();
        for (_, class) in new.iter().filter(|(key, _)| key.is("ClusterClass")) {
            modules.extend(module_config_maps(class));
        }

        let mut edits = Self::default();
        for (key, object) in new.iter() {
            if clusters.contains_key(key) || references::has_topology(key, object) {
                edits.compare(key, clusters.get(key).copied(), object);
            } else if key.is("ClusterClass") || references::is_template(key) {
                let (_, version) = split_api_version(text(&object["apiVersion"]));
                match live.get(key, Some(version)) {
                    Ok(stored) => edits.compare(key, stored.as_ref(), object),
                    Err(_) => edits.record(key, Action::Unknown),
                }
            } else if !modules.contains(key) {
                // The module of a class in the files is compared by its digest instead.
                edits.record(key, Action::Unknown);
            }
        }
        edits
    }

    /// Records what pruning deletes, or may delete.
    pub fn add_pruning(&mut self, pruning: &Pruning) {
        for key in &pruning.deleted {
            self.record(key, Action::Deleted);
        }
        for (key, note) in &pruning.handovers {
            let edit = self.by_key.entry(key.clone()).or_default();
            edit.notes.push(note.clone());
            edit.is_handed_over = true;
        }
    }

    /// Records something that differs about an object, although no field of its document shows it.
    pub fn note(&mut self, key: &Key, note: String) {
        self.by_key.entry(key.clone()).or_default().notes.push(note);
    }

    pub fn note_other_module(&mut self, class: &Key, patch: &str) {
        let edit = self.by_key.entry(class.clone()).or_default();
        edit.notes
            .push(format!("patch {patch} runs another module"));
        edit.runs_other_module = true;
    }

    /// Records the differences among documents that later ones of the same name, or of none, hide.
    pub fn compare_shadowed(&mut self, old: &Shadowed, new: &Shadowed, prunes: bool) {
        // An export followed by manifests hides documents on the old side alone, and nobody edited those.
        let nameless = old.keys().filter(|key| prunes && key.name.is_empty());
        for key in new.keys().chain(nameless) {
            // Files that are laid over others hide what they edit, and that edit is known.
            if old.get(key) == new.get(key) || self.by_key.contains_key(key) {
                continue;
            }
            let note = "several documents have this name, and one before the last differs";
            let edit = Edit {
                notes: vec![note.to_owned()],
                is_shadowed: true,
                ..Edit::default()
            };
            self.by_key.insert(key.clone(), edit);
        }
    }

    /// Records the differences among the charts and files that are no manifests, of the old and of the new side.
    pub fn compare_passed_over(&mut self, [old, new]: &[ObjectSet; 2], prunes: bool) {
        for (key, content) in new.iter() {
            self.compare(key, old.find(key), content);
        }
        for (key, _) in old.iter() {
            if prunes && new.find(key).is_none() {
                self.record(key, Action::Deleted);
            }
        }
    }

    fn record(&mut self, key: &Key, action: Action) {
        let edit = Edit {
            action,
            ..Edit::default()
        };
        self.by_key.insert(key.clone(), edit);
    }

    fn compare(&mut self, key: &Key, old: Option<&Arc<Value>>, new: &Value) {
        let Some(old) = old else {
            return self.record(key, Action::Added);
        };
        let fields = if is_stored(old) {
            let (old, new) = stored::comparable(old, new);
            fields::changed_fields(&old, &new)
        } else {
            fields::changed_fields(old, new)
        };
        let staging = staging_difference(key, old, new);
        if !fields.is_empty() || staging.is_some() {
            let edit = Edit {
                fields,
                staging,
                ..Edit::default()
            };
            self.by_key.insert(key.clone(), edit);
        }
    }
}

fn staging_difference(key: &Key, old: &Value, new: &Value) -> Option<Difference> {
    if !key.is("ClusterClass") {
        return None;
    }
    let before = staging_annotations(old);
    let after = staging_annotations(new);
    (before != after).then_some(Difference { before, after })
}

/// Null if there are none.
fn staging_annotations(class: &Value) -> Value {
    let mut staging = Map::new();
    for (name, value) in class["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
    {
        if name.starts_with(OWN_PREFIX) && name != ALLOW_ANNOTATION {
            staging.insert(name.clone(), value.clone());
        }
    }
    if staging.is_empty() {
        return Value::Null;
    }
    json!({"metadata": {"annotations": staging}})
}
