//! Gives out a class's places, and tells the Clusters that get none what they wait for.

use std::collections::BTreeMap;

use crate::{
    gates::{Gates, Verdict},
    member::{Member, Rank},
    policy::{Malformed, Policy},
    record::{Hold, Stage},
};

/// The new stage of each member whose stage changes, by position, with those that get a place first.
///
/// Within a wave, earlier members go first. `is_refused` tells of a member, by position, whose record cannot be
/// written. It holds its wave, but no place is kept for it.
pub fn schedule(
    policy: &Result<Policy, Malformed>,
    gates: &Gates,
    members: &[Member],
    is_refused: impl Fn(usize) -> bool,
) -> Vec<(usize, Stage)> {
    let mut verdicts: Vec<Verdict> = members.iter().map(|it| gates.verdict(it)).collect();
    for (position, verdict) in verdicts.iter_mut().enumerate() {
        if is_refused(position) {
            *verdict = Verdict::Blocked;
        }
    }
    let malformed_wave = members.iter().find_map(|it| it.wave.as_ref().err());
    let malformed = policy.as_ref().err().or(malformed_wave);
    let closed = first_closed_wave(members, &verdicts);
    let mut places = Places::count(policy, gates, members, &verdicts);

    let mut changes = Vec::new();
    for (position, (member, verdict)) in members.iter().zip(verdicts).enumerate() {
        let Some(record) = gates.current_record(member) else {
            continue;
        };
        let Stage::Waiting { is_replacing, .. } = record.stage else {
            continue;
        };
        let hold = match (verdict, malformed, &closed) {
            (Verdict::Blocked | Verdict::Pending | Verdict::Done, ..) => continue,
            (_, Some(why), _) => Some(Hold::Malformed(why.to_string())),
            (Verdict::Excused, ..) => Some(Hold::Excused),
            (Verdict::Unhealthy, ..) if !is_replacing => Some(Hold::Health),
            (_, _, Some((wave, hold))) if Rank::Wave(*wave) < member.rank() => Some(hold.clone()),
            // A place would be wasted on it.
            _ if record.own_hold.is_some() => Some(Hold::Place),
            // It takes up a place as it is, and only a further change can get it out of a bad one.
            _ if is_replacing => places.hand_back(),
            _ if gates.gathers_until().is_some() => Some(Hold::Place),
            _ => places.give(),
        };
        let stage = match hold {
            Some(hold) => Stage::Waiting { hold, is_replacing },
            None => Stage::Admitted,
        };
        if stage != record.stage {
            changes.push((position, stage));
        }
    }
    // Telling a whole fleet what it waits for takes a while, and must not delay those that may start.
    changes.sort_by_key(|(_, stage)| *stage != Stage::Admitted);
    changes
}

/// The first wave that later ones may not go past, with the hold that they get.
fn first_closed_wave(members: &[Member], verdicts: &[Verdict]) -> Option<(i64, Hold)> {
    let mut waves = BTreeMap::<i64, Vec<Verdict>>::new();
    for (member, verdict) in members.iter().zip(verdicts) {
        if let Rank::Wave(wave) = member.rank() {
            waves.entry(wave).or_default().push(*verdict);
        }
    }
    for (wave, verdicts) in waves {
        let is_passed = |verdict: &Verdict| matches!(verdict, Verdict::Done | Verdict::Excused);
        if verdicts.contains(&Verdict::Blocked) {
            return Some((wave, Hold::BlockedWave(wave)));
        }
        if !verdicts.iter().all(is_passed) {
            return Some((wave, Hold::Wave(wave)));
        }
        if !verdicts.contains(&Verdict::Done) {
            return Some((wave, Hold::ExcusedWave(wave)));
        }
    }
    None
}

struct Places {
    limit: usize,
    /// The Clusters that count against the limit.
    taken: usize,
    /// Those of them that were given a place. The rest lost theirs with a record, or were harmed after leaving it.
    granted: usize,
}

impl Places {
    fn count(
        policy: &Result<Policy, Malformed>,
        gates: &Gates,
        members: &[Member],
        verdicts: &[Verdict],
    ) -> Self {
        let mut places = Self {
            limit: policy.as_ref().map_or(0, |it| it.places(members.len())),
            taken: 0,
            granted: 0,
        };
        for (member, verdict) in members.iter().zip(verdicts) {
            if gates.takes_place(member, *verdict) {
                places.taken += 1;
            }
            if member.record.as_ref().is_some_and(|it| it.has_place()) {
                places.granted += 1;
            }
        }
        places
    }

    /// `None` if there was a place to give.
    fn give(&mut self) -> Option<Hold> {
        if self.taken >= self.limit {
            return Some(Hold::Place);
        }
        self.taken += 1;
        self.granted += 1;
        None
    }

    /// [`Self::give`], for a Cluster that is counted already.
    fn hand_back(&mut self) -> Option<Hold> {
        if self.granted >= self.limit {
            return Some(Hold::Place);
        }
        self.granted += 1;
        None
    }
}
