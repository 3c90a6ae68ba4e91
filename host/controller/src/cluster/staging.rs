//! A Cluster's part in its class's staged rollout.

use std::time::Duration;

use capi_fleet::rollout::{Hold, Look, Member, Policy, Record, Revision, Stage, advance};
use capi_topology::{Current, Plan, keys};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType::{Normal, Warning};
use serde_json::{Value, json};

use crate::{Failure, effect::Effect, execute::Job};

pub(super) struct Staging {
    /// `None` if it is malformed.
    policy: Option<Policy>,
    look: Look,
    record: Option<Record>,
}

/// Takes the rollouts out of `plan`, unless the Cluster's place is stored. `None` if its class has no stages.
pub(super) fn read(
    job: &Job<'_>,
    stored: &Value,
    (class, revision): (&Value, &str),
    current: &Current,
    plan: &mut Plan,
) -> Result<Option<Staging>, Failure> {
    let Some(policy) = Policy::of(class) else {
        return Ok(None);
    };
    let (
        Member {
            generation,
            available,
            record,
            ..
        },
        now,
    ) = (Member::of(stored), Timestamp::now());
    let is_rolling = record
        .as_ref()
        .is_some_and(|record| matches!(record.stage, Stage::Rolling(_)));
    let outdated = plan.outdating(current, now);
    let look = Look {
        class: Record::class_of(stored),
        revision: Revision {
            class: revision.to_owned(),
            modules: plan.desired.modules.clone(),
        },
        generation,
        replaces: plan.replaces_machines(current, &outdated),
        is_busy: !plan.actions.is_empty() || !plan.progress.upgrading.is_empty(),
        unsettled: if is_rolling {
            current.unsettled_machines(&job.term.cache, job.key, now)?
        } else {
            0
        },
        available,
        jumps_queue: stored["metadata"]["annotations"]
            .get(keys::ROLL_NOW)
            .is_some(),
        now,
    };
    if look.replaces && !is_rolling {
        plan.hold_back(current, outdated, |object| {
            job.term.api.last_applied(object)
        })?;
    }
    Ok(Some(Staging {
        policy: policy.ok(),
        look,
        record,
    }))
}

/// Stores the next stage. These come before any write to the topology.
pub(super) fn effects<'a>(stored: &'a Value, staging: Option<&'a Staging>) -> Vec<Effect<'a>> {
    let patch_for = move |latest: &Value| {
        let annotations = &latest["metadata"]["annotations"];
        let old = Record::of(latest);
        let new = staging.and_then(|staging| staging.next(old.as_ref()));
        let mut changes = json!({keys::ROLLOUT: new.as_ref().map(Record::text)});
        let is_same = changes[keys::ROLLOUT] == annotations[keys::ROLLOUT];
        if new.is_some_and(|new| new.has_place()) && annotations.get(keys::ROLL_NOW).is_some() {
            changes[keys::ROLL_NOW] = Value::Null;
        } else if is_same {
            return None;
        }
        Some(json!({"metadata": {"annotations": changes}}))
    };
    [Effect::annotate(stored, patch_for)]
        .into_iter()
        .chain(staging.and_then(Staging::news))
        .collect()
}

impl Staging {
    fn next(&self, old: Option<&Record>) -> Option<Record> {
        advance(old, &self.look, self.policy.as_ref())
    }

    fn news(&self) -> Option<Effect<'static>> {
        let (type_, reason, note) = match (
            self.record.as_ref().map(|old| &old.stage),
            self.next(self.record.as_ref())?.stage,
        ) {
            (Some(Stage::Rolling(_)), Stage::Done) => (
                Normal,
                "RolloutFinished",
                "The Cluster is up to date and Available".to_owned(),
            ),
            (Some(Stage::Rolling(old)), Stage::Rolling(new))
                if new.is_stalled && !old.is_stalled =>
            {
                (
                    Warning,
                    "RolloutStalled",
                    format!("The Cluster keeps its place, and others may wait for it: {new}"),
                )
            }
            (Some(Stage::Rolling(_)), _) | (Some(Stage::Waiting { .. }), Stage::Waiting { .. }) => {
                return None;
            }
            (_, Stage::Rolling(_)) => (
                Normal,
                "RolloutStarted",
                "It is this Cluster's turn to replace machines".to_owned(),
            ),
            (
                _,
                Stage::Waiting {
                    hold: hold @ Hold::Availability,
                },
            ) => (Warning, "RolloutSkipped", format!("The Cluster {hold}")),
            (_, Stage::Waiting { .. }) => (
                Normal,
                "RolloutWaiting",
                "A change that replaces machines waits for its turn".to_owned(),
            ),
            (_, Stage::Done | Stage::Admitted) => return None,
        };
        Some(Effect::Tell(type_, reason, note))
    }

    pub(super) fn hold(&self) -> Option<&Hold> {
        if let Stage::Waiting { hold } = &self.record.as_ref()?.stage {
            Some(hold)
        } else {
            None
        }
    }

    /// Until the soak ends or a stall begins.
    pub(super) fn time_left(&self) -> Option<Duration> {
        let deadline = self.record.as_ref()?.next_deadline(self.policy.as_ref()?)?;
        Some(
            deadline
                .duration_since(self.look.now)
                .try_into()
                .unwrap_or_default(),
        )
    }
}
