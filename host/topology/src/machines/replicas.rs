//! How many machines a control plane or worker has, as the defaulting webhooks decide it.

use serde_json::Value;

use super::Count;
use crate::{json::text, keys};

fn stated(owner: &Value) -> Option<Count> {
    owner["spec"]["replicas"].as_u64().map(Count::exactly)
}

fn autoscaled(owner: &Value) -> Option<Count> {
    let bound = |key| {
        text(&owner["metadata"]["annotations"][key])
            .parse::<u64>()
            .ok()
    };
    let least = bound(keys::AUTOSCALER_MIN)?;
    Some(Count {
        least,
        most: bound(keys::AUTOSCALER_MAX)?.max(least),
    })
}

pub(super) fn of_existing(owner: &Value) -> Count {
    let reported = owner["status"]["replicas"].as_u64().map(Count::exactly);
    stated(owner)
        .or(reported)
        .or(autoscaled(owner))
        .unwrap_or(Count::exactly(1))
}

pub(super) fn of_new(owner: &Value) -> Count {
    stated(owner).unwrap_or(Count::exactly(
        autoscaled(owner).map_or(1, |bounds| bounds.least),
    ))
}

/// A number that the topology stops stating is defaulted again, and one that it never stated stays.
pub(super) fn after_write(before: &Value, after: &Value) -> Count {
    match (stated(before), stated(after), autoscaled(after)) {
        (_, Some(stated), _) => stated,
        (None, None, _) => of_existing(before),
        (Some(was), None, Some(bounds)) => {
            Count::exactly(was.most.clamp(bounds.least, bounds.most))
        }
        (Some(_), None, None) => Count::exactly(1),
    }
}

/// How many machines a rollout makes before it waits for one of them to be ready.
pub(super) fn first_wave(owner: &Value, size: u64) -> u64 {
    let settings = &owner["spec"]["rollout"]["strategy"]["rollingUpdate"];
    let hundredths = |field: &str| match &settings[field] {
        Value::String(percent) => percent
            .strip_suffix('%')?
            .parse::<u64>()
            .ok()?
            .checked_mul(size),
        number => number.as_u64()?.checked_mul(100),
    };
    let surge = hundredths("maxSurge").map_or(1, |surge| surge.div_ceil(100));
    (surge + hundredths("maxUnavailable").unwrap_or(0) / 100)
        .max(1)
        .min(size)
}
