//! Where one Cluster stands, as its annotation `capi-wasm/rollout` says.

use std::{collections::BTreeMap, fmt};

use capi_topology::{keys, short_digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{change::Change, health::Shortage, progress::Progress, revision::Revision, turn::Turn};

/// The format's version. Records of version 2 have no such field.
pub(crate) const VERSION: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub(crate) version: u32,
    /// `NAMESPACE/NAME`. A place in one class is none in another.
    pub(crate) class: String,
    #[serde(flatten)]
    pub stage: Stage,
    /// The revision and the Cluster's generation that the stage was worked out for.
    pub(crate) seen: Revision,
    pub(crate) generation: u64,
    /// When that revision first reached the Cluster.
    pub(crate) seen_at: Option<Timestamp>,
    /// Since when a change has been waiting to replace machines, through any further edits.
    pub(crate) waiting_since: Option<Timestamp>,
    /// The revision that was last written in full.
    ///
    /// `None` while the Cluster's history is unknown: its record was lost, it has a new class, or its class has only
    /// just asked for stages. It may then be in mid-rollout, and counts against the limit until it shows otherwise.
    pub ran: Option<Revision>,
    /// The last [`cluster_revision`](crate::cluster_revision) that replaced no machine or was allowed to start.
    pub(crate) allowed_cluster: Option<String>,
    /// When this record was begun.
    pub(crate) known_since: Option<Timestamp>,
    /// When the Cluster last became [`Stage::Done`].
    pub(crate) done_at: Option<Timestamp>,
    /// When it last finished replacing machines.
    pub(crate) rolled_at: Option<Timestamp>,
    /// What it ran before it last began to replace machines. Going back to this is a revert.
    pub(crate) rolled_from: Option<Revision>,
    /// What `allowed_cluster` was at that time.
    pub(crate) rolled_from_cluster: Option<String>,
    pub(crate) shortage: Option<Shortage>,
    /// What has yet to be written, if that replaces machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// When the waiting change last changed with no edit to the class: by an edit to the Cluster, or to a module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) changed_at: Option<Timestamp>,
    /// What keeps the change back whatever other Clusters do: a window, an approval or a malformed annotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_hold: Option<Hold>,
    /// Only a Cluster that is [`Stage::Rolling`] has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) turn: Option<Turn>,
    /// See [`Planned::woken_at`](crate::Planned::woken_at).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) woken_at: Option<Timestamp>,
    /// Since when its reconciliations have been failing, if it keeps a place meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failing_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "stage",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Stage {
    /// It has all of the revision that it has seen.
    Done,
    /// It is taking changes that need no place, such as those of an upgrade that began before there were stages.
    Applying,
    /// No plan can be made for it.
    Failed { since: Timestamp },
    /// It has a change that replaces machines, and no place.
    Waiting {
        hold: Hold,
        /// It is still replacing machines for an earlier change, whose record was lost.
        is_replacing: bool,
    },
    /// It has a place, for the revision that it has seen only.
    Admitted,
    /// It has a place, and may write what its turn has released.
    Rolling(Progress),
    /// Its machines may have changed without our record of it, so it must prove them good. It may replace none.
    Verifying(Progress),
}

/// What a Cluster waits for. None names another Cluster, or each step of a rollout would rewrite the whole fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hold {
    Place,
    Wave(i64),
    /// That wave has a Cluster that is paused or cannot be reconciled.
    BlockedWave(i64),
    /// No Cluster of that wave could try the change.
    ExcusedWave(i64),
    /// It is unhealthy, so it could not show whether the change is good. Later waves wait for it.
    Health,
    /// The same, but it has been so since before the change, and later waves go past it.
    Excused,
    Malformed(String),
    /// The next window opens at this time.
    Window(Timestamp),
    /// The same, during a freeze.
    Freeze(Timestamp),
    Approval,
}

impl Record {
    /// For a Cluster of which nothing is known.
    pub(crate) fn unknown(class: &str) -> Self {
        Self {
            version: VERSION,
            class: class.to_owned(),
            stage: Stage::Applying,
            seen: Revision::default(),
            generation: 0,
            seen_at: None,
            waiting_since: None,
            ran: None,
            allowed_cluster: None,
            known_since: None,
            done_at: None,
            rolled_at: None,
            rolled_from: None,
            rolled_from_cluster: None,
            shortage: None,
            change: None,
            changed_at: None,
            own_hold: None,
            turn: None,
            woken_at: None,
            failing_since: None,
        }
    }

    /// Whether the record was rebuilt from the Cluster's objects, and the Cluster has not been done since.
    pub(crate) fn is_history_unknown(&self) -> bool {
        self.ran.is_none()
    }

    /// The modules that it has seen, if it saw them with this revision of the class.
    pub fn modules_under(&self, class_revision: &str) -> BTreeMap<String, String> {
        if self.seen.class == class_revision {
            self.seen.modules.clone()
        } else {
            BTreeMap::new()
        }
    }

    pub fn has_place(&self) -> bool {
        matches!(self.stage, Stage::Admitted | Stage::Rolling(_))
    }

    /// The value of `capi-wasm/approved` that approves the waiting change.
    ///
    /// It holds for this Cluster and until the change is done or undone. So one that is left in Git does not approve the
    /// same edit when that is made again, or made to another Cluster.
    pub(crate) fn digest_to_approve(&self, cluster_uid: &str) -> Option<String> {
        let digests = self.change.as_ref()?.digests();
        let inputs = serde_json::json!([cluster_uid, self.known_since, self.done_at, digests]);
        Some(short_digest(&inputs.to_string()))
    }

    pub fn waits_with_upgrade(&self) -> bool {
        self.change.as_ref().is_some_and(|it| it.upgrade.is_some())
    }

    /// What it waits for, for people. Its own hold comes first, because that may need someone to act.
    pub fn waits_for(&self) -> Option<&Hold> {
        self.own_hold.as_ref().or(self.hold())
    }

    /// Whether it holds a place, is well, and only waits until more of its groups may start.
    pub(crate) fn is_resting(&self) -> bool {
        self.own_hold.is_some() && self.progress().is_some_and(|it| it.soak.is_some())
    }

    /// What the scheduler has it wait for.
    pub fn hold(&self) -> Option<&Hold> {
        match &self.stage {
            Stage::Waiting { hold, .. } => Some(hold),
            _ => None,
        }
    }

    pub fn progress(&self) -> Option<&Progress> {
        match &self.stage {
            Stage::Rolling(progress) | Stage::Verifying(progress) => Some(progress),
            _ => None,
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.progress().is_some_and(|progress| progress.is_stalled)
    }

    /// The annotation's value.
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a record is plain data")
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Place => write!(
                f,
                "waits for a place among the Clusters that may roll at once ({})",
                keys::MAX_ROLLING
            ),
            Self::Wave(wave) => write!(f, "waits for wave {wave} to finish"),
            Self::BlockedWave(wave) => write!(
                f,
                "waits for wave {wave}, where a Cluster is paused or cannot be reconciled; \
                 resume or mend that one, or move it to a later wave ({})",
                keys::WAVE
            ),
            Self::ExcusedWave(wave) => write!(
                f,
                "waits for wave {wave}, where all are paused or unhealthy and none has tried the change; \
                 mend one, or move a healthy Cluster into that wave ({})",
                keys::WAVE
            ),
            Self::Health => write!(
                f,
                "is unhealthy, and waits until it is healthy or has the annotation {}",
                keys::ROLL_NOW
            ),
            Self::Excused => write!(
                f,
                "was unhealthy before the change, and waits until it is healthy or has the annotation {}",
                keys::ROLL_NOW
            ),
            Self::Malformed(why) => write!(f, "waits because {why}"),
            Self::Window(opens_at) => {
                write!(f, "waits for its window, which opens at {opens_at:.0}")
            }
            Self::Freeze(opens_at) => write!(
                f,
                "waits for a freeze to end, and may start at {opens_at:.0}"
            ),
            Self::Approval => f.write_str("waits for approval, which `host approve` gives"),
        }
    }
}
