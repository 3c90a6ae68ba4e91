//! Gives out a class's places.

use capi_topology::{is_paused, json};
use jiff::Timestamp;
use serde_json::Value;

use super::{Hold, Malformed, Policy, Record, Stage, wave_of};

/// One of a class's Clusters, which is not being deleted.
#[derive(Clone, Debug)]
pub struct Member {
    pub wave: Result<Option<i64>, Malformed>,
    pub generation: u64,
    pub is_paused: bool,
    /// Since when, if it is.
    pub available: Option<Timestamp>,
    pub record: Option<Record>,
}

impl Member {
    pub fn of(cluster: &Value) -> Self {
        let available = json::condition(cluster, "Available");
        let since = available["lastTransitionTime"]
            .as_str()
            .and_then(|time| time.parse().ok())
            .unwrap_or_default();
        Self {
            wave: wave_of(cluster),
            generation: cluster["metadata"]["generation"]
                .as_u64()
                .unwrap_or_default(),
            is_paused: is_paused(cluster),
            available: (available["status"] == "True").then_some(since),
            record: Record::of(cluster),
        }
    }

    pub(super) fn has_place(&self) -> bool {
        self.record.as_ref().is_some_and(Record::has_place)
    }

    /// Its record, if that is about the class and the Cluster as they are now.
    pub(super) fn judged(&self, revision: &str) -> Option<&Record> {
        self.record
            .as_ref()
            .filter(|record| record.seen.class == revision && record.generation == self.generation)
    }

    /// Unlabelled Clusters go last.
    fn rank(&self) -> (bool, i64) {
        self.wave
            .as_ref()
            .ok()
            .copied()
            .flatten()
            .map_or((true, 0), |wave| (false, wave))
    }

    fn queued(&self, revision: &str) -> Option<&Record> {
        let is_queued = |record: &&Record| matches!(&record.stage, Stage::Waiting { hold } if *hold != Hold::Availability);
        self.judged(revision)
            .filter(is_queued)
            .filter(|_| !self.is_paused)
    }
}

/// The new stage of each member whose stage changes, by position. Within a wave, earlier members go first.
/// It takes time in proportion to the members.
pub fn schedule(
    policy: &Result<Policy, Malformed>,
    revision: &str,
    members: &[Member],
) -> Vec<(usize, Stage)> {
    let queue = || {
        members
            .iter()
            .enumerate()
            .filter_map(|(position, member)| Some((position, member, member.queued(revision)?)))
    };
    let Some((_, _, next)) = queue().min_by_key(|(_, member, _)| member.rank()) else {
        return Vec::new();
    };
    let malformed = policy
        .as_ref()
        .err()
        .or_else(|| members.iter().find_map(|member| member.wave.as_ref().err()));

    // A module in a file can change with no change to the class, and each Cluster learns of it in its own time.
    let is_open = |member: &&Member| match member
        .judged(revision)
        .filter(|record| record.seen == next.seen)
    {
        _ if member.has_place() => true,
        Some(_) => member.queued(revision).is_some(),
        None => !member.is_paused && member.available.is_some(),
    };
    let open = members.iter().filter(is_open).map(Member::rank).min();
    let taken = members.iter().filter(|member| member.has_place()).count();
    let mut free = policy
        .as_ref()
        .map_or(0, |policy| policy.places(members.len()))
        .saturating_sub(taken);

    let changes = queue().filter_map(|(position, member, record)| {
        let hold = match (malformed, open) {
            (Some(why), _) => Hold::Malformed(why.to_string()),
            (_, Some(open)) if open < member.rank() => Hold::Wave(open.1),
            _ if free == 0 => Hold::Place,
            _ => {
                free -= 1;
                return Some((position, Stage::Admitted));
            }
        };
        Some((position, Stage::Waiting { hold })).filter(|(_, stage)| *stage != record.stage)
    });
    changes.collect()
}
