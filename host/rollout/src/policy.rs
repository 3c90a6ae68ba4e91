//! What a class and its Clusters ask for, in their annotations and labels.

use capi_topology::{Code, Diagnostic, Key, json, keys};
use jiff::SignedDuration;
use serde_json::Value;

pub(crate) const DEFAULT_STALL_AFTER: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    limit: Limit,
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
        Self::read(class).transpose()
    }

    fn read(class: &Value) -> Result<Option<Self>, Malformed> {
        let Some(limit) = limit(class)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            limit,
            soak: duration(class, keys::SOAK)?.unwrap_or_default(),
            stall_after: duration(class, keys::STALL_AFTER)?.unwrap_or(DEFAULT_STALL_AFTER),
        }))
    }

    /// How many of so many Clusters may roll at once. A share is rounded down, but not to nothing.
    pub fn places(&self, clusters: usize) -> usize {
        match self.limit {
            Limit::Clusters(most) => most,
            Limit::Percent(0) => 0,
            Limit::Percent(percent) => (clusters * percent / 100).max(1),
        }
    }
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
    if Key::of(object).is("Cluster") {
        return Vec::from_iter(wave_of(object).err());
    }
    let problems = [
        limit(object).err(),
        duration(object, keys::SOAK).err(),
        duration(object, keys::STALL_AFTER).err(),
    ];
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

/// A warning for a class that asks for stages.
pub fn ignored_by_stock(class: &Value) -> Option<Diagnostic> {
    let _asks_for_stages = Policy::of(class)?;
    let message = format!(
        "stock Cluster API ignores {}, and rolls all of this class's Clusters at once",
        keys::MAX_ROLLING
    );
    let help = "only `host controller` stages a rollout; say --controller host if it runs";
    let pointer = json::child("/metadata/annotations", keys::MAX_ROLLING);
    let warning = Code::StagingIgnored.warning(message).help(help.to_owned());
    Some(warning.at(&Key::of(class), pointer))
}
