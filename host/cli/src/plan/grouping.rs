//! Tells when two Clusters undergo the same change, though their objects have different names.

use std::{
    collections::HashMap,
    fmt::Write,
    sync::{Mutex, PoisonError},
};

use capi_topology::{Current, Forecast, Key, json::text};
use serde_json::Value;

/// For each signature, the first Cluster so far that has it. A report shows only that one's diffs.
#[derive(Default)]
pub(crate) struct Examples(Mutex<HashMap<String, Key>>);

impl Examples {
    /// Clusters are planned in any order, and reported in that of their keys.
    pub(super) fn has_earlier(&self, signature: &str, cluster: &Key) -> bool {
        let mut firsts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let has_earlier = firsts.get(signature).is_some_and(|first| first < cluster);
        if !has_earlier {
            firsts.insert(signature.to_owned(), cluster.clone());
        }
        has_earlier
    }
}

pub(super) fn signature(cluster: &Key, current: &Current, forecast: &Forecast) -> String {
    let old = current.objects.iter().map(|(slot, object)| (text(&object["metadata"]["name"]), format!("<{slot}>")));
    let new = forecast
        .changes
        .iter()
        .map(|change| (change.new_name.as_deref().unwrap_or(&change.key.name), format!("<new {}>", change.slot)));
    let mut names: Vec<(&str, String)> = old.chain(new).collect();
    names.extend([(cluster.name.as_str(), "<cluster>".to_owned()), (&cluster.namespace, "<namespace>".to_owned())]);
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));

    let mut signature = format!("{:?}", forecast.blocked);
    for rollout in &forecast.rollouts {
        let _ = write!(
            signature,
            "{:?}",
            (&rollout.group, rollout.is_certain, &rollout.reasons, rollout.times, rollout.wave)
        );
    }
    for change in &forecast.changes {
        let _ =
            write!(signature, "{:?}", (&change.slot, change.change, &change.key.kind, &change.patches, &change.fields));
        let whole = [String::new()];
        for pointer in if change.fields.is_empty() { &whole[..] } else { &change.fields } {
            for side in [&change.difference.before, &change.difference.after] {
                signature += &without_names(&side.pointer(pointer).map(Value::to_string).unwrap_or_default(), &names);
                signature.push('\n');
            }
        }
    }
    signature
}

/// Replaces each name that stands as a word of its own, or starts a longer name such as `NAME-azure-json`.
fn without_names(text: &str, names: &[(&str, String)]) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let replace = |word: &str| {
        let starts_word = |name: &str| {
            word.strip_prefix(name).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
        };
        let found = names.iter().find(|(name, _)| !name.is_empty() && starts_word(name));
        found.map_or_else(|| word.to_owned(), |(name, placeholder)| format!("{placeholder}{}", &word[name.len()..]))
    };
    text.split_inclusive(|c| !is_in_name(c) && c != '.').map(replace).collect()
}
