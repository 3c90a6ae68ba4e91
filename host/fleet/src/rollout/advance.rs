//! One Cluster's next stage, from its own plan and machines.

use jiff::Timestamp;

use super::{Hold, Policy, Record, Revision, Rolling, Stage};

/// What a reconciliation has found.
#[derive(Clone, Debug)]
pub struct Look {
    pub class: String,
    pub revision: Revision,
    pub generation: u64,
    /// The plan would or may replace machines, besides those of a version upgrade.
    pub replaces: bool,
    /// It has other things to write, or is in a version upgrade.
    pub is_busy: bool,
    /// Machines that are outdated, missing, spare or not available.
    pub unsettled: u64,
    /// Since when, if it is.
    pub available: Option<Timestamp>,
    pub jumps_queue: bool,
    pub now: Timestamp,
}

/// `policy` is `None` if it is malformed. Machines may be replaced only once a [`Stage::Rolling`] is stored.
pub fn advance(old: Option<&Record>, look: &Look, policy: Option<&Policy>) -> Option<Record> {
    let ran = old.and_then(|old| old.ran.clone());
    let mut new = Record {
        class: look.class.clone(),
        seen: look.revision.clone(),
        generation: look.generation,
        ran_before: old.and_then(|old| old.ran_before.clone()),
        ran,
        stage: Stage::Done,
    };
    let is_broken_by_last =
        look.available.is_none() && new.ran_before.as_ref() == Some(&look.revision.class);
    let started = Stage::Rolling(Rolling {
        left: u64::MAX,
        since: look.now,
        is_stalled: false,
        well_since: None,
    });
    new.stage = match old.map(|old| (&old.stage, old.seen == look.revision)) {
        Some((Stage::Rolling(rolling), _)) => go_on(rolling, look, policy),
        // Whether it has taken the change well is not known yet.
        _ if !look.replaces && look.is_busy => return old.cloned().map(without_claim),
        _ if !look.replaces => Stage::Done,
        Some((Stage::Admitted, true)) => started,
        _ if look.jumps_queue || is_broken_by_last => started,
        Some((Stage::Waiting { hold }, true)) if *hold != Hold::Availability => {
            Stage::Waiting { hold: hold.clone() }
        }
        _ if look.available.is_none() => Stage::Waiting {
            hold: Hold::Availability,
        },
        _ => Stage::Waiting { hold: Hold::Place },
    };
    if matches!(new.stage, Stage::Done | Stage::Rolling(_))
        && !look.replaces
        && new.ran.as_ref() != Some(&look.revision)
    {
        new.ran_before = new.ran.replace(look.revision.clone()).map(|ran| ran.class);
    }
    Some(new)
}

/// A record that neither asks for a place nor lets a later wave start.
fn without_claim(record: Record) -> Record {
    if record.stage == Stage::Done {
        record
    } else {
        Record {
            stage: Stage::Done,
            seen: Revision::default(),
            ..record
        }
    }
}

fn go_on(old: &Rolling, look: &Look, policy: Option<&Policy>) -> Stage {
    let is_writing = look.replaces || look.is_busy;
    let well = look
        .available
        .filter(|_| !is_writing && look.unsettled == 0);
    let well_since = well.map(|available| {
        old.well_since
            .map_or(look.now, |since| since.max(available))
    });
    if well_since
        .zip(policy)
        .is_some_and(|(since, policy)| look.now.duration_since(since) >= policy.soak)
    {
        return Stage::Done;
    }
    let (left, since) = match look.replaces {
        // A further change starts the count again.
        true if old.left != u64::MAX => (u64::MAX, look.now),
        false if look.unsettled < old.left || old.well_since.is_some() && well.is_none() => {
            (look.unsettled, look.now)
        }
        _ => (old.left, old.since),
    };
    let is_stalled = well.is_none()
        && policy.is_some_and(|policy| look.now.duration_since(since) >= policy.stall_after);
    Stage::Rolling(Rolling {
        left,
        since,
        is_stalled,
        well_since,
    })
}

impl Record {
    /// When its stage changes with nothing but the time.
    pub fn next_deadline(&self, policy: &Policy) -> Option<Timestamp> {
        let Stage::Rolling(rolling) = &self.stage else {
            return None;
        };
        match rolling.well_since {
            Some(since) => since.checked_add(policy.soak).ok(),
            None => rolling
                .since
                .checked_add(policy.stall_after)
                .ok()
                .filter(|_| !rolling.is_stalled),
        }
    }
}
