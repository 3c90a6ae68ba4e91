//! Which documents the planned Clusters are made from, and which only other Clusters or none.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Key, ObjectSet, class_of, is_deleting, json::text};
use serde_json::Value;

use super::Fate;
use crate::{
    Action, Comparison, Edit, Outcomes, Role, Subject,
    references::{self, has_topology},
};

#[derive(Default)]
pub(super) struct Usage {
    /// Of each Cluster with a topology, each class, and each template and module ConfigMap of a class.
    fates: BTreeMap<Key, Fate>,
    /// By the group and kind of each template, and of the object that is made from it.
    fates_of_kinds: BTreeMap<(String, String), Fate>,
    inputs_of_classes: BTreeMap<Key, Vec<Key>>,
    has_planned_change: bool,
}

impl Usage {
    pub(super) fn of(
        comparison: &Comparison<'_>,
        files: [&ObjectSet; 2],
        subjects: &[Subject],
        outcomes: &Outcomes,
    ) -> Self {
        let mut usage = Self::default();
        for (subject, (_, outcome)) in subjects.iter().zip(&outcomes.0) {
            let fate = match outcome {
                // What a waiting group is not given yet is not known to alter nothing.
                Ok(outcome) if !outcome.changes() && outcome.forecast.blocked.is_empty() => {
                    Fate::NoEffect
                }
                _ => Fate::Planned,
            };
            usage.has_planned_change |= fate == Fate::Planned;
            usage.record(subject.key.clone(), fate);
            for cluster in subject.sides() {
                if has_topology(&subject.key, cluster) {
                    usage.record(class_of(cluster), fate);
                }
            }
        }

        let planned: BTreeSet<&Key> = subjects.iter().map(|subject| &subject.key).collect();
        for (key, object) in files.into_iter().flat_map(ObjectSet::iter) {
            if key.is("ClusterClass") {
                usage.record(key.clone(), Fate::Unused);
            } else if has_topology(key, object) && !planned.contains(key) {
                usage.record(key.clone(), Fate::NotSelected);
                if !is_deleting(object) {
                    usage.record(class_of(object), Fate::NotSelected);
                }
            }
        }
        usage.follow_classes(comparison);
        usage
    }

    /// What a class refers to shares the fate of the class.
    fn follow_classes(&mut self, comparison: &Comparison<'_>) {
        let sides = [comparison.old.objects, comparison.new.objects];
        let classes = self.fates.iter().filter(|(key, _)| key.is("ClusterClass"));
        let classes: Vec<(Key, Fate)> = classes.map(|(key, fate)| (key.clone(), *fate)).collect();
        for (class, fate) in classes {
            let inputs = references::inputs_of_class(&class, sides);
            for input in &inputs {
                self.record(input.clone(), fate);
                for kind in [input.kind.as_str(), input.kind.trim_end_matches("Template")] {
                    let group_and_kind = (input.group.clone(), kind.to_owned());
                    keep_best(&mut self.fates_of_kinds, group_and_kind, fate);
                }
            }
            self.inputs_of_classes.insert(class, inputs);
        }
    }

    fn record(&mut self, key: Key, fate: Fate) {
        keep_best(&mut self.fates, key, fate);
    }

    /// `object` is the document, from the new side if that has it.
    pub(super) fn fate_of(&self, key: &Key, edit: &Edit, object: Option<&Value>) -> Fate {
        if edit.is_shadowed || edit.is_handed_over {
            return Fate::NotPlanned;
        }
        match (&edit.role, edit.action) {
            (Role::Ordinary, _) | (Role::Followed, Action::Unknown) => {}
            (Role::Followed, _) if self.has_planned_change => return Fate::Planned,
            (Role::Followed, _) => return Fate::NoEffect,
            (_, Action::Unknown) => return Fate::NotCompared,
            _ => return Fate::NotPlanned,
        }
        if let Some(fate) = self.fates.get(key) {
            return *fate;
        }
        let object = object.unwrap_or_default();
        let is_part_of_a_class = references::is_template(key) || references::is_module(object);
        match edit.action {
            Action::Unknown => Fate::NotCompared,
            Action::Added | Action::Edited if references::is_crd(key) => {
                let group = text(&object["spec"]["group"]).to_owned();
                let kind = text(&object["spec"]["names"]["kind"]).to_owned();
                let fate = self.fates_of_kinds.get(&(group, kind));
                fate.copied().unwrap_or(Fate::Unused)
            }
            // An edited one is not in this case, as a class that is kept elsewhere may use it.
            Action::Added | Action::Deleted if is_part_of_a_class => Fate::Unused,
            _ => Fate::NotPlanned,
        }
    }

    /// Each with its own key and those of its templates and module ConfigMaps.
    pub(super) fn unused_classes(&self) -> impl Iterator<Item = (&Key, &Vec<Key>)> {
        let classes = self.inputs_of_classes.iter();
        classes.filter(|(class, _)| self.fates.get(class) == Some(&Fate::Unused))
    }
}

/// Of several Clusters that use one document, the one about which the plan says most decides.
fn keep_best<K: Ord>(fates: &mut BTreeMap<K, Fate>, key: K, fate: Fate) {
    let rank = |fate: Fate| match fate {
        Fate::Planned => 3,
        Fate::NoEffect => 2,
        Fate::NotSelected => 1,
        Fate::Unused | Fate::NotCompared | Fate::NotPlanned => 0,
    };
    let known = fates.entry(key).or_insert(fate);
    if rank(fate) > rank(*known) {
        *known = fate;
    }
}
