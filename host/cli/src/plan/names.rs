//! Lists of names in natural order, in which `md-2` comes before `md-10`.

use capi_topology::{Group, Key, WorkerKind};

use crate::print::name;

/// In place of a number of bytes, for a list that leaves out no name.
pub(super) const ALL: usize = usize::MAX;

/// The first names that fit into about `bytes`, and the number of the others.
pub(super) fn listed(mut names: Vec<String>, bytes: usize) -> String {
    alphanumeric_sort::sort_str_slice(&mut names);
    let mut text = String::new();
    for (position, name) in names.iter().enumerate() {
        if position > 0 {
            if text.len() + name.len() > bytes {
                return format!("{text} and {} more", names.len() - position);
            }
            text += ", ";
        }
        text += name;
    }
    text
}

pub(super) fn clusters<'a>(keys: impl IntoIterator<Item = &'a Key>, bytes: usize) -> String {
    listed(keys.into_iter().map(name).collect(), bytes)
}

/// Such as `control plane and deployments md-2, md-10`.
pub(super) fn groups<'a>(groups: impl IntoIterator<Item = &'a Group>, bytes: usize) -> String {
    let mut phrases = Vec::new();
    let mut deployments = Vec::new();
    let mut pools = Vec::new();
    for group in groups {
        match group {
            Group::Worker(WorkerKind::Deployment, name) => deployments.push(name.to_string()),
            Group::Worker(WorkerKind::Pool, name) => pools.push(name.to_string()),
            other => phrases.push(other.to_string()),
        }
    }
    for (noun, names) in [("deployment", deployments), ("pool", pools)] {
        match names.as_slice() {
            [] => {}
            [only] => phrases.push(format!("{noun} {only}")),
            _ => phrases.push(format!("{noun}s {}", listed(names, bytes))),
        }
    }
    phrases.join(" and ")
}
