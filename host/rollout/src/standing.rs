//! Where a Cluster stands, for people: `host status` and the metrics.

use capi_topology::{keys, view::ConditionStatus};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::{
    gates::{Gates, Verdict},
    health::{Health, Trouble},
    member::Member,
    policy::{DEFAULT_STALL_AFTER, Policy},
    progress::{Progress, later},
    record::{Hold, Record, Stage},
};

/// A class is often applied a moment before its templates, and the controller tries again by itself.
const FAILURE_GRACE: SignedDuration = SignedDuration::from_mins(1);
const NOT_LOOKED_AT: &str = "the controller has yet to look at the change";

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum State {
    Done,
    Rolling,
    Waiting,
    Stuck,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub state: State,
    pub detail: String,
    /// False if it is done, or is excused and the rest go on without it.
    pub holds_up: bool,
}

impl Standing {
    /// For a Cluster whose class asks for stages. `policy` is `None` if it is malformed.
    pub fn staged(member: &Member, gates: &Gates, policy: Option<&Policy>) -> Self {
        let health = member.health();
        let record = gates.current_record(member);
        match (gates.verdict(member), health) {
            (Verdict::Done, _) => Self::new(State::Done, ""),
            (Verdict::Excused, Health::Unhealthy(trouble)) => {
                Self::excused(format!("unhealthy before the change: {}", trouble.cause))
            }
            (Verdict::Excused, _) => Self::excused("paused"),
            (_, Health::Paused) => Self::paused_too_late(member),
            (_, Health::ReconcileFailed { message, since }) => {
                let since = failing_since(member, gates, since);
                let grace = FAILURE_GRACE.min(gates.stall_after);
                Self::failing(&message, has_lasted(since, grace, gates.now))
            }
            (Verdict::Unhealthy, Health::Unhealthy(trouble)) => {
                Self::unhealthy(&trouble, record, gates)
            }
            _ => match record {
                Some(record) => Self::by_stage(member, record, policy, gates.now),
                None => Self::new(State::Waiting, NOT_LOOKED_AT),
            },
        }
    }

    /// For a Cluster whose class has no stages, under either controller. Only its conditions tell.
    pub fn unstaged(member: &Member, is_class_reconciled: bool, now: Timestamp) -> Self {
        let reconciled = member
            .topology_reconciled()
            .filter(|condition| condition.observed_generation == Some(member.generation));
        match (member.health(), reconciled) {
            (Health::Paused, _) => Self::excused("paused"),
            (Health::ReconcileFailed { message, since }, _) => {
                Self::failing(&message, has_lasted(since, FAILURE_GRACE, now))
            }
            (_, None) => Self::new(State::Waiting, NOT_LOOKED_AT),
            _ if !is_class_reconciled => Self::new(State::Waiting, NOT_LOOKED_AT),
            _ if member.is_rolling_out() => Self::new(State::Rolling, ""),
            (_, Some(condition)) if condition.status != ConditionStatus::True => {
                Self::applying(member)
            }
            (Health::Unhealthy(trouble), _) => {
                let is_stuck = trouble.has_lasted(DEFAULT_STALL_AFTER, now);
                let detail = format!("unhealthy: {}", trouble.cause);
                Self::new(stuck_or(State::Waiting, is_stuck), detail)
            }
            (Health::Healthy, _) => Self::new(State::Done, ""),
        }
    }

    fn new(state: State, detail: impl Into<String>) -> Self {
        Self {
            state,
            detail: detail.into(),
            holds_up: state != State::Done,
        }
    }

    fn excused(detail: impl Into<String>) -> Self {
        Self {
            holds_up: false,
            ..Self::new(State::Stuck, detail)
        }
    }

    fn failing(message: &str, has_lasted: bool) -> Self {
        let detail = format!("cannot be reconciled: {message}");
        Self::new(stuck_or(State::Waiting, has_lasted), detail)
    }

    fn paused_too_late(member: &Member) -> Self {
        if member.record.as_ref().is_some_and(Record::has_place) {
            return Self::new(State::Stuck, "paused while it holds a place");
        }
        let detail = format!(
            "paused, and has not shown the change to be good; resume it, or move it to a later wave ({})",
            keys::WAVE
        );
        Self::new(State::Stuck, detail)
    }

    fn unhealthy(trouble: &Trouble, record: Option<&Record>, gates: &Gates) -> Self {
        let since = trouble.since.or(record.and_then(|record| record.seen_at));
        let is_stuck = has_lasted(since, gates.stall_after, gates.now);
        let detail = match record.and_then(Record::hold) {
            Some(_) => format!("{}; {}", Hold::Health, trouble.cause),
            None => format!("has the change and is unhealthy: {}", trouble.cause),
        };
        Self::new(stuck_or(State::Waiting, is_stuck), detail)
    }

    fn by_stage(member: &Member, record: &Record, policy: Option<&Policy>, now: Timestamp) -> Self {
        match &record.stage {
            Stage::Done => Self::new(State::Waiting, "Cluster API has yet to update its status"),
            Stage::Applying => Self::applying(member),
            Stage::Failed { .. } => Self::new(State::Waiting, "cannot be reconciled"),
            Stage::Waiting { hold, .. } => {
                let hold = record.own_hold.as_ref().unwrap_or(hold);
                let needs_someone = matches!(hold, Hold::Malformed(_) | Hold::ExcusedWave(_));
                Self::new(stuck_or(State::Waiting, needs_someone), hold.to_string())
            }
            Stage::Admitted => Self::new(State::Rolling, "starting"),
            Stage::Rolling(progress) | Stage::Verifying(progress) => match &record.own_hold {
                Some(hold) if record.is_resting() => {
                    let state = stuck_or(State::Waiting, matches!(hold, Hold::Malformed(_)));
                    Self::new(state, format!("keeps its place, and {hold}"))
                }
                _ => Self::in_progress(member, record, progress, policy, now),
            },
        }
    }

    fn applying(member: &Member) -> Self {
        let reason = member.topology_reconciled().map_or("", |it| &it.reason);
        match reason {
            "ClusterUpgrading" => Self::new(State::Rolling, "upgrading, outside the rollout limit"),
            "MachineDeploymentsUpgradeDeferred" | "MachinePoolsUpgradeDeferred" => Self::new(
                State::Stuck,
                "workers whose upgrade is deferred take no change until it is let go on",
            ),
            _ => Self::new(State::Rolling, "taking a change that replaces no machine"),
        }
    }

    fn in_progress(
        member: &Member,
        record: &Record,
        progress: &Progress,
        policy: Option<&Policy>,
        now: Timestamp,
    ) -> Self {
        // The clock decides too, so that a controller that has stopped does not hide a stall.
        let is_stuck =
            progress.is_stalled || policy.is_some_and(|it| progress.stalls_at(it) <= now);
        let mut detail = progress.to_string();
        if record.turn.as_ref().is_some_and(|it| it.versions.is_some()) {
            detail = match member.topology_reconciled() {
                Some(condition) if !condition.message.is_empty() => condition.message.clone(),
                _ => "upgrading".to_owned(),
            };
        }
        if let Some(hold) = &record.own_hold {
            detail += &format!("; the rest of the change {hold}");
        }
        if is_stuck {
            detail += &format!("; no progress since {:.0}", progress.progress_at);
        }
        if let Some(trouble) = member.trouble() {
            detail += &format!("; {}", trouble.cause);
        }
        Self::new(stuck_or(State::Rolling, is_stuck), detail)
    }
}

/// `None` if the class has changed since, and may have mended it. `reported` is the condition's time.
fn failing_since(member: &Member, gates: &Gates, reported: Option<Timestamp>) -> Option<Timestamp> {
    if member.record.is_none() {
        return reported;
    }
    // A failed pass does not learn which modules the class has now.
    let record = gates.record_for_class(member)?;
    match &record.stage {
        Stage::Failed { since } => Some(*since),
        // The condition has been False for the whole of an upgrade, so only the record can tell. If nobody is there to
        // write that, the stall clock does.
        Stage::Rolling(progress) | Stage::Verifying(progress) => match record.failing_since {
            Some(since) => Some(since).max(record.seen_at),
            None => Some(later(progress.progress_at, gates.stall_after)),
        },
        // The condition's time may be that of an earlier wait, as both have the status False.
        _ => reported.max(record.seen_at),
    }
}

fn stuck_or(otherwise: State, is_stuck: bool) -> State {
    if is_stuck { State::Stuck } else { otherwise }
}

fn has_lasted(since: Option<Timestamp>, duration: SignedDuration, now: Timestamp) -> bool {
    since.is_some_and(|since| now.duration_since(since) >= duration)
}
