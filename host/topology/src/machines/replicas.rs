//! How many machines a control plane or worker has, as the defaulting webhooks decide it.

use serde_json::Value;

use super::Count;
use crate::{
    keys,
    view::{MachineOwner, Object},
};

/// The size of a group that exists. `main` is its main object.
pub(super) fn of_existing(main: &Value) -> Count {
    let owner = MachineOwner(main);
    if let Some(replicas) = owner.spec_replicas().or(owner.status_replicas()) {
        return Count::exactly(replicas);
    }
    autoscaler_bounds(main).unwrap_or(Count::exactly(1))
}

/// The size that a group is created with.
pub(super) fn of_new(main: &Value) -> Count {
    if let Some(replicas) = MachineOwner(main).spec_replicas() {
        return Count::exactly(replicas);
    }
    match autoscaler_bounds(main) {
        Some(bounds) => Count::exactly(bounds.least),
        None => Count::exactly(1),
    }
}

/// The size of a group after its main object has changed from `before` to `after`.
pub(super) fn after_write(before: &Value, after: &Value) -> Count {
    if let Some(replicas) = MachineOwner(after).spec_replicas() {
        return Count::exactly(replicas);
    }
    let Some(old_replicas) = MachineOwner(before).spec_replicas() else {
        // The topology never set the number, so it stays as it is.
        return of_existing(before);
    };
    // The topology stops setting the number, so the webhook defaults it again.
    match autoscaler_bounds(after) {
        Some(bounds) => Count::exactly(old_replicas.clamp(bounds.least, bounds.most)),
        None => Count::exactly(1),
    }
}

fn autoscaler_bounds(main: &Value) -> Option<Count> {
    let object = Object(main);
    let min: u64 = object.annotation(keys::AUTOSCALER_MIN)?.parse().ok()?;
    let max: u64 = object.annotation(keys::AUTOSCALER_MAX)?.parse().ok()?;
    Some(Count {
        least: min,
        most: max.max(min),
    })
}

/// How many machines a rollout of `size` machines creates before it waits for one of them to be ready.
pub(super) fn created_at_once(main: &Value, size: u64) -> u64 {
    let owner = MachineOwner(main);
    // Cluster API rounds a percentage up for maxSurge, and down for maxUnavailable.
    let surge = match hundredths_of_machines(owner.max_surge(), size) {
        Some(hundredths) => hundredths.div_ceil(100),
        None => 1,
    };
    let unavailable = hundredths_of_machines(owner.max_unavailable(), size).unwrap_or(0) / 100;
    let at_least_one = (surge + unavailable).max(1);
    at_least_one.min(size)
}

/// Reads a number of machines, or a percentage of `size`, without rounding it.
fn hundredths_of_machines(setting: &Value, size: u64) -> Option<u64> {
    if let Some(text) = setting.as_str() {
        let percent: u64 = text.strip_suffix('%')?.parse().ok()?;
        return percent.checked_mul(size);
    }
    setting.as_u64()?.checked_mul(100)
}
