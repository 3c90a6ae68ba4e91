//! Tells when two Clusters undergo the same change, though their objects have different names.

use std::{
    collections::HashMap,
    fmt::Write,
    sync::{Mutex, PoisonError},
};

use capi_topology::{Current, Forecast, Key, json::text};
use serde_json::Value;

use crate::Outcome;

/// For each signature, the first Cluster so far that has it. A report shows only that one's diffs.
#[derive(Default)]
pub struct Examples(Mutex<HashMap<String, Key>>);

impl Examples {
    /// Clusters are planned in any order, and reported in that of their keys.
    pub fn has_earlier(&self, cluster: &Key, outcome: &Outcome) -> bool {
        let signature = &outcome.signature;
        let mut firsts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let has_earlier = firsts.get(signature).is_some_and(|first| first < cluster);
        if !has_earlier {
            firsts.insert(signature.to_owned(), cluster.clone());
        }
        has_earlier
    }
}

pub(crate) fn signature(cluster: &Key, current: &Current, forecast: &Forecast) -> String {
    let old = current
        .objects
        .iter()
        .map(|(slot, object)| (text(&object["metadata"]["name"]), format!("<{slot}>")));
    let new = forecast.changes.iter().map(|change| {
        (
            change.new_name.as_deref().unwrap_or(&change.key.name),
            format!("<new {}>", change.slot),
        )
    });
    let own = [
        (cluster.name.as_str(), "<cluster>".to_owned()),
        (&cluster.namespace, "<namespace>".to_owned()),
    ];
    // Of slots with one name, the first gives the placeholder.
    let names: HashMap<&str, String> = old.chain(new).chain(own).rev().collect();

    let mut signature = format!("{:?}", forecast.blocked);
    let machines = &forecast.machines;
    for it in &machines.rollouts {
        let _ = write!(
            signature,
            "{:?}",
            (
                &it.group,
                it.doubt,
                &it.reasons,
                it.times,
                it.wave,
                it.not_before
            )
        );
    }
    for outdated in &machines.outdated {
        let _ = write!(signature, "{:?}", (&outdated.group, outdated.until));
    }
    for removal in &machines.removals {
        let _ = write!(signature, "{removal:?}");
    }
    for change in &forecast.changes {
        let _ = write!(
            signature,
            "{:?}",
            (
                &change.slot,
                change.change,
                &change.key.kind,
                &change.patches,
                &change.fields
            )
        );
        let whole = [String::new()];
        for pointer in if change.fields.is_empty() {
            &whole[..]
        } else {
            &change.fields
        } {
            for side in [&change.difference.before, &change.difference.after] {
                signature += &without_names(
                    &side
                        .pointer(pointer)
                        .map(Value::to_string)
                        .unwrap_or_default(),
                    &names,
                );
                signature.push('\n');
            }
        }
    }
    signature
}

/// Replaces each name that stands as a word of its own, or starts a longer name such as `NAME-azure-json`.
fn without_names(text: &str, names: &HashMap<&str, String>) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    let replace = |word: &str| {
        let ends = word
            .rmatch_indices(|c: char| !c.is_ascii_alphanumeric())
            .map(|(end, _)| end);
        let mut ends = [word.len()].into_iter().chain(ends).filter(|end| *end > 0);
        let replaced =
            ends.find_map(|end| Some(format!("{}{}", names.get(&word[..end])?, &word[end..])));
        replaced.unwrap_or_else(|| word.to_owned())
    };
    text.split_inclusive(|c| !is_in_name(c))
        .map(replace)
        .collect()
}
