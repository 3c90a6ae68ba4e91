//! Where a Cluster stands, for people.

use capi_topology::json::{condition, text};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Hold, Malformed, Member, Policy, Rolling, Stage};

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
    /// False if it is done, or is stuck and the rest go on without it.
    pub holds_up: bool,
}

impl Standing {
    /// `revision` is the class's.
    pub fn of(
        cluster: &Value,
        policy: Option<&Result<Policy, Malformed>>,
        revision: &str,
        now: Timestamp,
    ) -> Self {
        let (member, reconciled) = (
            Member::of(cluster),
            condition(cluster, "TopologyReconciled"),
        );
        let is = |state, detail: &str| Self {
            state,
            detail: detail.to_owned(),
            holds_up: state != State::Done,
        };
        let left_behind = |detail: &str| Self {
            holds_up: false,
            ..is(State::Stuck, detail)
        };
        let failure = (reconciled["reason"] == "ReconcileFailed")
            .then(|| format!("cannot be reconciled: {}", text(&reconciled["message"])));
        let Some(policy) = policy else {
            return match failure {
                _ if member.is_paused => left_behind("paused"),
                Some(failure) => left_behind(&failure),
                None if condition(cluster, "RollingOut")["status"] == "True" => {
                    is(State::Rolling, "")
                }
                None => is(State::Done, ""),
            };
        };
        // The controller tries again by itself, so a failure counts only once it has lasted.
        let since = text(&reconciled["lastTransitionTime"])
            .parse()
            .unwrap_or(now);
        let has_lasted = policy
            .as_ref()
            .is_ok_and(|policy| now.duration_since(since) >= policy.stall_after);
        let placed = member.record.as_ref().filter(|record| record.has_place());
        match (
            placed
                .or(member.judged(revision))
                .map(|record| &record.stage),
            failure,
        ) {
            (Some(Stage::Done), _) => is(State::Done, ""),
            _ if member.is_paused && placed.is_some() => {
                is(State::Stuck, "paused while it holds a place")
            }
            _ if member.is_paused => left_behind("paused"),
            (None, _) if member.available.is_none() => {
                left_behind("unavailable, and has not taken the change")
            }
            (_, Some(failure)) => is(
                if has_lasted {
                    State::Stuck
                } else {
                    State::Waiting
                },
                &failure,
            ),
            (None, _) if reconciled["reason"] == "ClusterUpgrading" => {
                is(State::Rolling, "upgrading, outside the budget")
            }
            (None, _) => is(
                State::Waiting,
                "the controller has yet to look at the change",
            ),
            (
                Some(Stage::Waiting {
                    hold: hold @ Hold::Availability,
                }),
                _,
            ) => left_behind(&hold.to_string()),
            (
                Some(Stage::Waiting {
                    hold: hold @ Hold::Malformed(_),
                }),
                _,
            ) => is(State::Stuck, &hold.to_string()),
            (Some(Stage::Waiting { hold }), _) => is(State::Waiting, &hold.to_string()),
            (Some(Stage::Admitted), _) => is(State::Rolling, "starting"),
            (Some(Stage::Rolling(rolling)), _) => {
                // After a revert or a fix, the stall is that of the change before.
                let is_stuck = rolling.is_stalled && member.judged(revision).is_some();
                is(
                    if is_stuck {
                        State::Stuck
                    } else {
                        State::Rolling
                    },
                    &rolling.to_string(),
                )
            }
        }
    }
}

impl std::fmt::Display for Rolling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.well_since, self.left) {
            (Some(since), _) => return write!(f, "soaking since {since:.0}"),
            (_, u64::MAX) => f.write_str("starting")?,
            (_, 0) => f.write_str("not yet Available")?,
            (_, 1) => f.write_str("1 machine is outdated or not available")?,
            (_, left) => write!(f, "{left} machines are outdated or not available")?,
        }
        if self.is_stalled {
            write!(f, "; no progress since {:.0}", self.since)
        } else {
            Ok(())
        }
    }
}
