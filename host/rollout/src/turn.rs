//! What a Cluster that holds a place may write now, and in which order its groups go.

use std::collections::BTreeSet;

use capi_topology::Group;
use serde::{Deserialize, Serialize};

use crate::{
    change::{Change, Digests},
    observation::Planned,
    progress::Progress,
    revision::Revision,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Turn {
    /// The change that was last allowed to start. What is left of it needs no further approval.
    pub(crate) started: Digests,
    /// The revision that it came from.
    pub(crate) revision: Option<Revision>,
    /// It is a revert after harm, or had `roll-now`, so no window stops what is left of it.
    pub(crate) is_urgent: bool,
    /// The part of it that may be written now. An edit has other digests, so it can never slip in with this.
    pub(crate) released: Digests,
    /// During an upgrade, the [`Planned::versions`] that were last seen.
    pub(crate) versions: Option<String>,
}

impl Turn {
    /// Whether something was released, and has not been written yet.
    pub(crate) fn awaits_write(&self, change: &Change) -> bool {
        let mut groups = change.replaced_groups().into_iter();
        (self.released.upgrade.is_some() && change.upgrade.is_some())
            || groups.any(|group| self.released.groups.contains_key(group))
    }
}

/// Chooses the next groups under `capi-wasm/max-rolling-deployments`.
///
/// Workers go in batches, and a batch starts only when the one before has finished. If a slot were refilled as soon as
/// it is free, a deployment whose machines never boot would not stop the rest.
pub(crate) struct Order<'a> {
    pub(crate) planned: &'a Planned,
    /// The Cluster's deployments and then its pools, as its topology lists them.
    pub(crate) workers: &'a [Group],
    pub(crate) batch_size: usize,
    /// What the last reconciliation released.
    pub(crate) released: &'a Digests,
    pub(crate) may_start_batch: bool,
}

impl Order<'_> {
    pub(crate) fn next(&self, progress: &mut Progress) -> Digests {
        let pending = self.planned.change.replaced_groups();
        let mut chosen = BTreeSet::new();
        if self.may_start_batch {
            progress.pass_all();
        } else {
            // A group that is rolling gets a further edit at once, because that may be what mends it.
            let is_rolling = |group: &&Group| self.is_rolling(group, progress);
            chosen.extend(pending.iter().copied().filter(is_rolling));
        }
        if pending.contains(&Group::ControlPlane) {
            chosen.insert(&Group::ControlPlane);
        } else if self.may_start_batch {
            let waiting = self.workers.iter().filter(|it| pending.contains(it));
            chosen.extend(waiting.take(self.batch_size));
        }
        if !chosen.is_empty() {
            // New machines may need what the change adds to the infrastructure cluster.
            chosen.insert(&Group::Infrastructure);
            let groups = self.planned.change.groups.iter();
            let unpatchable = groups.filter(|(_, change)| change.is_unpatchable);
            chosen.extend(unpatchable.map(|(group, _)| group));
        }

        let mut digests = self.planned.change.digests();
        digests.groups.retain(|group, _| chosen.contains(group));
        digests
    }

    fn is_rolling(&self, group: &Group, progress: &Progress) -> bool {
        let Some(status) = self.planned.groups.get(group) else {
            return false;
        };
        self.released.groups.contains_key(group)
            || status.is_replacing()
            || progress.is_unfinished(group, status)
    }
}
