//! What a class and its Clusters ask for.

use capi_topology::{Code, Diagnostic, Key, json, keys};
use jiff::SignedDuration;
use serde_json::Value;

const STALL_AFTER: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub(super) most: Most,
    pub soak: SignedDuration,
    /// How long a Cluster may make no progress before it is reported.
    pub stall_after: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Most {
    Clusters(usize),
    Percent(usize),
}

/// A label or annotation that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object} has {key}: {value:?}, which must be {wanted}")]
pub struct Malformed {
    object: Box<Key>,
    key: &'static str,
    value: String,
    wanted: &'static str,
}

impl Policy {
    /// `None` if the class does not ask for stages.
    pub fn of(class: &Value) -> Option<Result<Self, Malformed>> {
        let policy = |most| {
            let soak = duration(class, keys::SOAK)?.unwrap_or_default();
            Ok(Self {
                most,
                soak,
                stall_after: duration(class, keys::STALL_AFTER)?.unwrap_or(STALL_AFTER),
            })
        };
        Some(most(class).transpose()?.and_then(policy))
    }

    /// A share is rounded down, but not to nothing.
    pub fn places(&self, clusters: usize) -> usize {
        match self.most {
            Most::Clusters(most) => most,
            Most::Percent(percent) => (clusters * percent / 100).max(percent.min(1)),
        }
    }
}

/// `None` goes last.
pub fn wave_of(cluster: &Value) -> Result<Option<i64>, Malformed> {
    read(cluster, "labels", keys::WAVE, "an integer", |text| {
        text.parse().ok()
    })
}

fn most(class: &Value) -> Result<Option<Most>, Malformed> {
    read(
        class,
        "annotations",
        keys::MAX_ROLLING,
        "a whole number or a percentage, such as 2 or 10%",
        |text| match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| *percent <= 100)
                .map(Most::Percent),
            None => text.parse().ok().map(Most::Clusters),
        },
    )
}

fn duration(class: &Value, key: &'static str) -> Result<Option<SignedDuration>, Malformed> {
    let parse = |text: &str| {
        capi_go::duration::parse(text)
            .filter(|it| *it >= 0)
            .map(SignedDuration::from_nanos)
    };
    read(
        class,
        "annotations",
        key,
        "a duration, such as 10m or 1h30m",
        parse,
    )
}

fn read<T>(
    object: &Value,
    field: &str,
    key: &'static str,
    wanted: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Malformed> {
    let Some(text) = object["metadata"][field][key].as_str() else {
        return Ok(None);
    };
    let malformed = || Malformed {
        object: Box::new(Key::of(object)),
        key,
        value: text.chars().take(64).collect(),
        wanted,
    };
    parse(text).map(Some).ok_or_else(malformed)
}

/// The malformed values that a write of a Cluster or class brings. One that is stored already must not block other writes.
pub fn malformed_changes(old: Option<&Value>, new: &Value) -> Vec<Diagnostic> {
    let malformed = |object: &Value| match Key::of(object).is("Cluster") {
        true => Vec::from_iter(wave_of(object).err()),
        false => [
            most(object).err(),
            duration(object, keys::SOAK).err(),
            duration(object, keys::STALL_AFTER).err(),
        ]
        .into_iter()
        .flatten()
        .collect(),
    };
    let known = old.map(malformed).unwrap_or_default();
    let error = |problem: Malformed| {
        let field = if problem.key == keys::WAVE {
            "/metadata/labels"
        } else {
            "/metadata/annotations"
        };
        let message = format!(
            "{} must be {}, not {:?}",
            problem.key, problem.wanted, problem.value
        );
        Code::InvalidStaging
            .error(message)
            .at(&problem.object, json::child(field, problem.key))
    };
    malformed(new)
        .into_iter()
        .filter(|problem| !known.contains(problem))
        .map(error)
        .collect()
}

/// For a class that asks for stages.
pub fn ignored_by_stock(class: &Value) -> Option<Diagnostic> {
    let message = format!(
        "stock Cluster API ignores {}, and rolls all of this class's Clusters at once",
        keys::MAX_ROLLING
    );
    let warning = Code::StagingIgnored.warning(message).help(
        "only `host controller` stages a rollout; say --controller host if it runs".to_owned(),
    );
    Policy::of(class).map(|_| {
        warning.at(
            &Key::of(class),
            json::child("/metadata/annotations", keys::MAX_ROLLING),
        )
    })
}
