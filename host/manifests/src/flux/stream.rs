//! Flux's values in manifests that are read without following Flux.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{
    Code, Diagnostic, Key, ObjectSet,
    json::{self, text},
    keys, some_of,
};

use super::{
    spec::{Spec, is_kustomization},
    store::holds_values,
    values::{Setting, Values, settings_in},
};
use crate::substitution::names_in;

/// Warns if a value differs between the sides, and one of Cluster API's objects has a `${VAR}` of that name.
pub fn changed_substitutions(old: &ObjectSet, new: &ObjectSet) -> Option<Diagnostic> {
    let mut changed = BTreeMap::new();
    let holders = old.iter().chain(new.iter()).map(|(key, _)| key);
    let holders: BTreeSet<&Key> = holders
        .filter(|key| is_kustomization(key) || holds_values(key))
        .collect();
    for key in holders {
        if holds_values(key) && old.find(key) == new.find(key) {
            continue;
        }
        let before = settings(key, &[old]);
        let after = settings(key, &[new, old]);
        for name in before.keys().chain(after.keys()) {
            if before.get(name) != after.get(name) {
                changed.insert(name.clone(), key);
            }
        }
    }
    if changed.is_empty() {
        return None;
    }

    let mut names = BTreeSet::new();
    let mut users = BTreeSet::new();
    for (key, object) in old.iter().chain(new.iter()) {
        if !key.group.ends_with(keys::GROUP) {
            continue;
        }
        for (_, leaf) in json::leaves(object, "") {
            for name in names_in(text(leaf))
                .into_iter()
                .filter(|it| changed.contains_key(*it))
            {
                names.insert(name);
                users.insert(key.to_string());
            }
        }
    }
    let holder = changed[*names.first()?];
    let message = format!(
        "the value that Flux substitutes for {} changes, which can replace machines and is not planned; it is used in {}",
        some_of(&Vec::from_iter(names)),
        some_of(&Vec::from_iter(users))
    );
    let help = "plan with --flux PATH, which substitutes as Flux does";
    Some(
        Code::NotPlanned
            .warning(message)
            .help(help.to_owned())
            .at(holder, ""),
    )
}

/// Each object is taken from the first of the `sides` that has it.
fn settings(key: &Key, sides: &[&ObjectSet]) -> BTreeMap<String, Setting> {
    let find = |key: &Key| sides.iter().find_map(|side| side.find(key)).cloned();
    let Some(object) = find(key) else {
        return BTreeMap::new();
    };
    if holds_values(key) {
        return settings_in(key, &object);
    }
    let post_build = Spec::of(&object).unwrap_or_default().post_build;
    Values::of(&post_build.unwrap_or_default(), &key.namespace, find).by_name
}
