//! The last word on a write: whether the stored record lets it through at this moment.

use std::collections::BTreeSet;

use capi_topology::Group;
use jiff::Timestamp;

use crate::{
    change::{Change, Digests},
    policy::{Malformed, Policy},
    record::Record,
};

/// The default lets nothing through.
#[derive(Default)]
pub struct Clearance(Digests);

impl Clearance {
    /// `record` is the one that is stored, if any is. It is not kept up to date while the Cluster is paused or fails,
    /// so what it has released counts only while the window is still open.
    pub fn of(record: Option<&Record>, policy: &Result<Policy, Malformed>, now: Timestamp) -> Self {
        let Some(turn) = record.and_then(|record| record.turn.as_ref()) else {
            return Self::default();
        };
        if !Self::is_open(record, policy, now) {
            return Self::default();
        }
        Self(turn.released.clone())
    }

    /// Whether a write that has had its release may still begin.
    pub fn is_open(
        record: Option<&Record>,
        policy: &Result<Policy, Malformed>,
        now: Timestamp,
    ) -> bool {
        let turn = record.and_then(|record| record.turn.as_ref());
        let is_urgent = turn.is_some_and(|turn| turn.is_urgent);
        let is_in_window = policy
            .as_ref()
            .is_ok_and(|it| it.calendar.closed_until(now).is_none());
        is_urgent || is_in_window
    }

    /// The groups of `change` that must not be written now.
    pub fn held_groups(&self, change: &Change) -> BTreeSet<Group> {
        let mut held = BTreeSet::new();
        if !change.replaces_machines() {
            return held;
        }
        for (group, change) in &change.groups {
            if !self.0.includes_group(group, change) {
                held.insert(group.clone());
            }
        }
        held
    }

    pub fn may_upgrade_to(&self, version: &str) -> bool {
        let upgrade = self.0.upgrade.as_ref();
        upgrade.is_some_and(|upgrade| upgrade.version == version)
    }
}
