//! What a class and its Clusters ask for, in their annotations and labels.

use capi_topology::{Code, Diagnostic, Key, json, keys};
use jiff::SignedDuration;
use serde_json::Value;

use crate::calendar::{Calendar, Freeze, Window};

pub(crate) const DEFAULT_STALL_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// Any one of these makes a class's Clusters take turns.
const CLASS_KEYS: [&str; 5] = [
    keys::MAX_ROLLING,
    keys::MAX_ROLLING_DEPLOYMENTS,
    keys::WINDOW,
    keys::FREEZE,
    keys::APPROVAL,
];
/// A Cluster can have these whether or not its class has stages.
const CLUSTER_KEYS: [&str; 3] = [keys::WINDOW, keys::FREEZE, keys::APPROVAL];

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The class has stages, so a Cluster needs a place. Otherwise only this Cluster's own annotations make it wait.
    pub takes_turns: bool,
    limit: Option<Limit>,
    /// How many of one Cluster's deployments and pools roll at once.
    pub max_deployments: Option<usize>,
    pub calendar: Calendar,
    pub needs_approval: bool,
    pub soak: SignedDuration,
    /// How long trouble may last, or a rollout make no progress, before it is no longer taken to be passing.
    pub stall_after: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Clusters(usize),
    Percent(usize),
}

/// A label or annotation that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object} has {key}: {value:?}, which must be {wanted}")]
pub struct Malformed {
    object: Box<Key>,
    /// `labels` or `annotations`.
    field: &'static str,
    key: &'static str,
    value: String,
    wanted: &'static str,
}

impl Policy {
    /// `None` if the class does not ask for stages.
    pub fn of(class: &Value) -> Option<Result<Self, Malformed>> {
        Self::of_cluster(&Value::Null, class)
    }

    /// The class's policy with what the Cluster adds to it. `None` if neither asks for anything.
    pub fn of_cluster(cluster: &Value, class: &Value) -> Option<Result<Self, Malformed>> {
        staging_key(class).or_else(|| first_annotation(cluster, &CLUSTER_KEYS))?;
        Some(Self::read(cluster, class))
    }

    fn read(cluster: &Value, class: &Value) -> Result<Self, Malformed> {
        // A Cluster in another time zone needs a window of its own, but no Cluster can opt out of a freeze or approval.
        let windows = windows(cluster)?.or(windows(class)?);
        let mut all_freezes = freezes(class)?.unwrap_or_default();
        all_freezes.extend(freezes(cluster)?.unwrap_or_default());
        Ok(Self {
            takes_turns: staging_key(class).is_some(),
            limit: limit(class)?,
            max_deployments: max_deployments(class)?,
            calendar: Calendar {
                windows: windows.unwrap_or_default(),
                freezes: all_freezes,
            },
            needs_approval: approval(class)?.or(approval(cluster)?).is_some(),
            soak: duration(class, keys::SOAK)?.unwrap_or_default(),
            stall_after: duration(class, keys::STALL_AFTER)?.unwrap_or(DEFAULT_STALL_AFTER),
        })
    }

    pub fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    /// How many of so many Clusters may roll at once. A share is rounded down, but not to nothing.
    pub fn places(&self, clusters: usize) -> usize {
        match self.limit {
            None => clusters,
            Some(Limit::Clusters(most)) => most,
            Some(Limit::Percent(0)) => 0,
            Some(Limit::Percent(percent)) => (clusters * percent / 100).max(1),
        }
    }
}

/// The first annotation by which a class or a Cluster asks for stages, if it has any.
pub(crate) fn staging_key(object: &Value) -> Option<&'static str> {
    if object["kind"] == "Cluster" {
        return first_annotation(object, &CLUSTER_KEYS);
    }
    first_annotation(object, &CLASS_KEYS)
}

fn first_annotation(object: &Value, keys: &[&'static str]) -> Option<&'static str> {
    let annotations = &object["metadata"]["annotations"];
    keys.iter()
        .copied()
        .find(|key| annotations.get(key).is_some())
}

/// A policy that is malformed must still tell passing trouble from lasting trouble.
pub(crate) fn stall_after(policy: Option<&Policy>) -> SignedDuration {
    policy.map_or(DEFAULT_STALL_AFTER, |policy| policy.stall_after)
}

/// `None` goes last.
pub fn wave_of(cluster: &Value) -> Result<Option<i64>, Malformed> {
    let parse = |text: &str| text.parse().ok();
    read(cluster, "labels", keys::WAVE, "an integer", parse)
}

fn limit(class: &Value) -> Result<Option<Limit>, Malformed> {
    let parse = |text: &str| match text.strip_suffix('%') {
        Some(percent) => match percent.parse() {
            Ok(percent @ 0..=100) => Some(Limit::Percent(percent)),
            _ => None,
        },
        None => text.parse().ok().map(Limit::Clusters),
    };
    let wanted = "a whole number or a percentage, such as 2 or 10%";
    read(class, "annotations", keys::MAX_ROLLING, wanted, parse)
}

fn max_deployments(class: &Value) -> Result<Option<usize>, Malformed> {
    let parse = |text: &str| text.parse().ok().filter(|most| *most > 0);
    let wanted = "a whole number from 1 up";
    read(
        class,
        "annotations",
        keys::MAX_ROLLING_DEPLOYMENTS,
        wanted,
        parse,
    )
}

fn windows(object: &Value) -> Result<Option<Vec<Window>>, Malformed> {
    let wanted = "days, hours and a time zone, such as Mon-Thu 22:00-05:00 Europe/Berlin; Sat 00:00-24:00 UTC";
    read(
        object,
        "annotations",
        keys::WINDOW,
        wanted,
        Window::parse_all,
    )
}

fn freezes(object: &Value) -> Result<Option<Vec<Freeze>>, Malformed> {
    let wanted =
        "a first day, a last day and a time zone, such as 2026-12-20/2027-01-05 Europe/Berlin";
    read(
        object,
        "annotations",
        keys::FREEZE,
        wanted,
        Freeze::parse_all,
    )
}

fn approval(object: &Value) -> Result<Option<()>, Malformed> {
    let parse = |text: &str| (text == "required").then_some(());
    read(
        object,
        "annotations",
        keys::APPROVAL,
        "the word required",
        parse,
    )
}

fn duration(class: &Value, key: &'static str) -> Result<Option<SignedDuration>, Malformed> {
    let parse = |text: &str| match capi_go::duration::parse(text) {
        Some(nanoseconds @ 0..) => Some(SignedDuration::from_nanos(nanoseconds)),
        _ => None,
    };
    let wanted = "a duration, such as 10m or 1h30m";
    read(class, "annotations", key, wanted, parse)
}

fn read<T>(
    object: &Value,
    field: &'static str,
    key: &'static str,
    wanted: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Malformed> {
    let Some(text) = object["metadata"][field][key].as_str() else {
        return Ok(None);
    };
    match parse(text) {
        Some(value) => Ok(Some(value)),
        None => Err(Malformed {
            object: Box::new(Key::of(object)),
            field,
            key,
            value: text.chars().take(64).collect(),
            wanted,
        }),
    }
}

fn all_malformed(object: &Value) -> Vec<Malformed> {
    let mut problems = vec![
        windows(object).err(),
        freezes(object).err(),
        approval(object).err(),
    ];
    if Key::of(object).is("Cluster") {
        problems.push(wave_of(object).err());
    } else {
        problems.push(limit(object).err());
        problems.push(max_deployments(object).err());
        problems.push(duration(object, keys::SOAK).err());
        problems.push(duration(object, keys::STALL_AFTER).err());
    }
    problems.into_iter().flatten().collect()
}

/// The malformed values that a write of a Cluster or class brings. One that is stored already must not block other
/// writes.
pub fn malformed_changes(old: Option<&Value>, new: &Value) -> Vec<Diagnostic> {
    let stored = old.map(all_malformed).unwrap_or_default();
    let mut errors = Vec::new();
    for problem in all_malformed(new) {
        if stored.contains(&problem) {
            continue;
        }
        let message = format!(
            "{} must be {}, not {:?}",
            problem.key, problem.wanted, problem.value
        );
        let pointer = json::child(&format!("/metadata/{}", problem.field), problem.key);
        let error = Code::InvalidStaging.error(message);
        errors.push(error.at(&problem.object, pointer));
    }
    errors
}
