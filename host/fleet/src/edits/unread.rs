//! The documents whose effect is more, or less, than their kind suggests, as reading them has shown.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Key, ObjectSet, Objects, class_of};
use serde_json::Value;

use super::{Action, Edit, Edits, Role};
use crate::references;

/// An edit to any other field of a Kustomization, such as `suspend`, has effects that following it does not show.
const FOLLOWED_FIELDS: [&str; 20] = [
    "apiVersion",
    "data",
    "stringData",
    "spec.buildMetadata",
    "spec.commonMetadata",
    "spec.components",
    "spec.deletionPolicy",
    "spec.ignoreMissingComponents",
    "spec.images",
    "spec.interval",
    "spec.namePrefix",
    "spec.nameSuffix",
    "spec.patches",
    "spec.path",
    "spec.postBuild",
    "spec.prune",
    "spec.retryInterval",
    "spec.targetNamespace",
    "spec.timeout",
    "spec.wait",
];

/// What one side has, and could not read or follow.
#[derive(Default)]
pub struct Unread {
    /// Each with a reason that can follow "not compared, as".
    pub reasons: BTreeMap<Key, String>,
    /// Those of them that are Clusters or classes, as far as they can be read. They are not among the side's objects.
    pub withheld: ObjectSet,
    /// Every encrypted document as it is written.
    pub ciphertexts: BTreeMap<Key, Value>,
}

impl Edits {
    /// Marks the edits to documents whose whole effect is in the other objects of both sides.
    pub fn note_followed(&mut self, [old, new]: [&BTreeSet<Key>; 2]) {
        for (key, edit) in &mut self.by_key {
            let is_followed = match edit.action {
                Action::Added => new.contains(key),
                Action::Deleted => old.contains(key),
                Action::Edited => old.contains(key) && new.contains(key),
                Action::Unknown => new.contains(key),
            };
            let is_covered =
                |field: &String| FOLLOWED_FIELDS.iter().any(|it| field.starts_with(it));
            if is_followed && !edit.is_shadowed && edit.fields.iter().all(is_covered) {
                edit.role = Role::Followed;
            }
        }
    }

    /// Lists what was not read, whether or not it differs. `files` have the withheld objects of each side too.
    pub fn note_unread(&mut self, [old, new]: [&Unread; 2], files: [&ObjectSet; 2]) {
        let mut reasons = BTreeMap::new();
        for (key, reason) in &old.reasons {
            if self.by_key.contains_key(key) || old.withheld.find(key).is_some() {
                reasons.insert(key, reason);
            }
        }
        reasons.extend(&new.reasons);

        // Equal ciphertext has equal plain text, so only a document that differs needs a word.
        for key in old
            .ciphertexts
            .keys()
            .chain(new.ciphertexts.keys())
            .collect::<BTreeSet<_>>()
        {
            let is_on_both = files.iter().all(|side| side.find(key).is_some());
            if is_on_both && old.ciphertexts.get(key) != new.ciphertexts.get(key) {
                self.by_key.entry(key.clone()).or_default();
            }
            if let Some(edit) = self.by_key.get_mut(key)
                && !reasons.contains_key(key)
            {
                edit.notes
                    .push("not compared, as it is encrypted with SOPS".to_owned());
                edit.role = Role::Ordinary;
            }
        }

        for (key, reason) in reasons {
            let edit = self.by_key.entry(key.clone()).or_insert_with(|| Edit {
                action: Action::Unknown,
                ..Edit::default()
            });
            edit.notes.push(format!("not compared, as {reason}"));
            edit.role = match new.withheld.find(key).or(old.withheld.find(key)) {
                Some(object) => Role::Withheld(inputs_of(key, object, files)),
                None => Role::Unread,
            };
        }
    }
}

/// The class and templates from which a withheld Cluster is made. If its class is not known, it may be any.
fn inputs_of(key: &Key, object: &Value, files: [&ObjectSet; 2]) -> Vec<Key> {
    if !key.is("Cluster") {
        return Vec::new();
    }
    let mut classes = vec![class_of(object)];
    if files.iter().all(|side| side.find(&classes[0]).is_none()) {
        let keys = files
            .into_iter()
            .flat_map(ObjectSet::iter)
            .map(|(key, _)| key);
        classes = keys.filter(|key| key.is("ClusterClass")).cloned().collect();
    }
    let sides = files.map(|side| side as &dyn Objects);
    classes
        .iter()
        .flat_map(|class| references::inputs_of_class(class, sides))
        .collect()
}
