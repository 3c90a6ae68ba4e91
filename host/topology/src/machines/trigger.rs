//! What sets a rollout off, and so whether a controller could make it wait.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count, reason,
    rules::{self, OwnerKind},
};
use crate::Part;

/// Where one group has several triggers, the first in this order is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// A write to a setting that is in no template: a failure domain or `rollout.after`. `host controller` can hold it
    /// back, but no patch can.
    Setting,
    /// A write that outdates machines by changing a template, or that lifts `OnDelete` or a pause from outdated ones.
    Change,
    /// A write that gives the group a new Kubernetes version.
    Upgrade,
    /// The time in `rollout.after`, which is still to come.
    Time,
    /// No write: the machines are outdated already, and their owner replaces them whatever is written.
    UnderWay,
}

impl Trigger {
    /// For a write that leaves outdated machines to be replaced. `before` and `after` are the group's main object.
    pub(super) fn of_write(
        owner: OwnerKind,
        before: &Value,
        after: &Value,
        edited: &[Part],
        now: Timestamp,
    ) -> Self {
        let reasons = outdating_reasons(owner, before, after, edited, now);
        let has_setting = reasons.iter().any(|it| reason::SETTINGS.contains(it));
        if reasons.contains(&reason::VERSION) {
            Self::Upgrade
        } else if has_setting {
            Self::Setting
        } else if !reasons.is_empty() || rules::keeps_outdated(before) {
            Self::Change
        } else {
            Self::UnderWay
        }
    }
}

/// Why a machine that was made just before a write may be outdated after it.
pub(super) fn outdating_reasons(
    owner: OwnerKind,
    before: &Value,
    after: &Value,
    edited: &[Part],
    now: Timestamp,
) -> Vec<&'static str> {
    // Two machines cover both of kubeadm's roles: the one that made the cluster, and one that joined it.
    let batches = Batch::assumed(owner, Count::exactly(2), &before["spec"], now);
    batches
        .iter()
        .flat_map(|batch| owner.why_outdated(batch, &after["spec"], edited, now))
        .map(|finding| finding.reason)
        .collect()
}
