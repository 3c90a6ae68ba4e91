//! Opens the records of format version 2. tests/compatibility/rollout-2.json has some as they were stored.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    progress::{Progress, Soak},
    record::{Hold, Record, Stage},
    revision::Revision,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RecordV2 {
    class: String,
    seen: Revision,
    generation: u64,
    ran: Option<Revision>,
    /// The class's digest alone.
    ran_before: Option<String>,
    #[serde(flatten)]
    stage: StageV2,
}

#[derive(Deserialize)]
#[serde(
    tag = "stage",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum StageV2 {
    Done,
    Waiting {
        hold: HoldV2,
    },
    Admitted,
    Rolling {
        /// `u64::MAX` until the change was written.
        left: u64,
        since: Timestamp,
        is_stalled: bool,
        well_since: Option<Timestamp>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum HoldV2 {
    Place,
    Wave(i64),
    Availability,
    Malformed(String),
}

impl From<RecordV2> for Record {
    fn from(old: RecordV2) -> Self {
        let is_unwritten = matches!(old.stage, StageV2::Rolling { left: u64::MAX, .. });
        let rolled_from = if is_unwritten {
            old.ran.clone()
        } else {
            // The modules before were not stored. A revert that also changes one is therefore not known as a revert.
            let before = old.ran_before.zip(old.ran.clone());
            before.map(|(class, ran)| Revision { class, ..ran })
        };
        Self {
            stage: old.stage.into(),
            seen: old.seen,
            generation: old.generation,
            ran: old.ran,
            rolled_from,
            ..Self::unknown(&old.class)
        }
    }
}

impl From<StageV2> for Stage {
    fn from(old: StageV2) -> Self {
        match old {
            StageV2::Done => Self::Done,
            StageV2::Admitted => Self::Admitted,
            StageV2::Waiting { hold } => Self::Waiting {
                hold: hold.into(),
                is_replacing: false,
            },
            StageV2::Rolling {
                left,
                since,
                is_stalled,
                well_since,
            } => Self::Rolling(Progress {
                fewest_left: Some(left).filter(|left| *left != u64::MAX),
                soak: well_since.map(|since| Soak {
                    since,
                    machines_before: since,
                }),
                is_stalled,
                ..Progress::unobserved(since)
            }),
        }
    }
}

impl From<HoldV2> for Hold {
    fn from(old: HoldV2) -> Self {
        match old {
            HoldV2::Place => Self::Place,
            HoldV2::Wave(wave) => Self::Wave(wave),
            HoldV2::Availability => Self::Excused,
            HoldV2::Malformed(why) => Self::Malformed(why),
        }
    }
}
