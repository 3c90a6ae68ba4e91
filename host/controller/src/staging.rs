//! A Cluster's part in a staged rollout: the effects that store its next record, and tell people of it.

use std::time::Duration;

use capi_management::view::metadata;
use capi_rollout::{
    Clearance, Hold, Malformed, Member, Observation, Policy, Record, Stage, Wake, cluster_revision,
    next_deadline, transition,
};
use capi_topology::{
    keys,
    view::ConditionStatus::{False, True},
};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType::{Normal, Warning};
use serde_json::{Value, json};

use crate::{
    condition::{self, NewCondition, ROLLOUT_WAITING},
    effect::{Effect, time_until},
    failure::Failure,
};

pub(crate) struct Staging {
    pub(crate) policy: Result<Policy, Malformed>,
    pub(crate) member: Member,
    pub(crate) observation: Observation,
}

impl Staging {
    /// With nothing planned so far. `None` if neither the class nor the Cluster asks for stages.
    pub(crate) fn new(
        cluster: &Value,
        class: &Value,
        class_revision: String,
    ) -> Result<Option<Self>, Failure> {
        let Some(policy) = Policy::of_cluster(cluster, class) else {
            return Ok(None);
        };
        Ok(Some(Self {
            policy,
            member: Member::of(cluster, class)?,
            observation: Observation {
                class_revision,
                cluster_revision: cluster_revision(cluster),
                planned: None,
                now: Timestamp::now(),
            },
        }))
    }

    /// Stores the next record and tells of it. These come before any write to the topology.
    pub(crate) fn effects<'a>(&'a self, cluster: &'a Value) -> Vec<Effect<'a>> {
        let next = transition(&self.member, &self.observation, &self.policy);
        let mut effects = vec![Effect::annotate(cluster, |latest| {
            self.patch(cluster, latest)
        })];
        effects.extend(self.event(&next));
        if self.observation.planned.is_some() {
            effects.push(waiting_condition(&next).set_on(cluster));
        }
        effects
    }

    /// It starts from the latest record, because the scheduler may have given a place since the Cluster was read.
    fn patch(&self, observed: &Value, latest: &Value) -> Option<Value> {
        // A newer call of stock's may have been let through, and the Cluster must not give up its place over that.
        let last_call = |cluster| metadata(cluster).annotation(keys::ROLLOUT_CALL);
        if last_call(latest) != last_call(observed) {
            return None;
        }
        let mut member = self.member.clone();
        member.record = Member::record_of(latest);
        let next = transition(&member, &self.observation, &self.policy);

        let stored = &latest["metadata"]["annotations"];
        let mut annotations = json!({keys::ROLLOUT: next.text()});
        // If it were left on a Cluster that has nothing waiting, it would let the next change through.
        let is_spent = self.member.rolls_now && self.observation.planned.is_some();
        if is_spent && stored.get(keys::ROLL_NOW).is_some() {
            annotations[keys::ROLL_NOW] = Value::Null;
        } else if annotations[keys::ROLLOUT] == stored[keys::ROLLOUT] {
            return None;
        }
        Some(json!({"metadata": {"annotations": annotations}}))
    }

    fn event(&self, new: &Record) -> Option<Effect<'static>> {
        let old = self.member.record.as_ref();
        if let Some(progress) = new.progress()
            && new.is_stalled()
            && !old.is_some_and(Record::is_stalled)
        {
            let note = format!("The Cluster has made no progress, and others may wait: {progress}");
            return Some(Effect::Event(Warning, "RolloutStalled", note));
        }
        let (reason, note) = match (old.map(|old| &old.stage), &new.stage) {
            (Some(Stage::Rolling(_)), Stage::Rolling(_))
            | (Some(Stage::Waiting { .. }), Stage::Waiting { .. }) => return None,
            (Some(Stage::Rolling(progress)), _) if progress.is_timed() => (
                "RolloutFinished",
                "The Cluster stayed healthy for its time; nothing shows whether machines were replaced",
            ),
            (Some(Stage::Rolling(_)), _) => {
                ("RolloutFinished", "The Cluster is up to date and healthy")
            }
            (_, Stage::Rolling(_)) => (
                "RolloutStarted",
                "It is this Cluster's turn to replace machines",
            ),
            (_, Stage::Waiting { .. }) => (
                "RolloutWaiting",
                "A change that replaces machines waits for its turn",
            ),
            _ => return None,
        };
        Some(Effect::Event(Normal, reason, note.to_owned()))
    }

    pub(crate) fn clearance(&self) -> Clearance {
        Clearance::of(
            self.member.record.as_ref(),
            &self.policy,
            self.observation.now,
        )
    }

    pub(crate) fn hold(&self) -> Option<&Hold> {
        self.member.record.as_ref()?.waits_for()
    }

    /// Until the record changes with nothing but the clock, as when a soak ends.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        let now = self.observation.now;
        let deadline = next_deadline(&self.member, self.policy.as_ref().ok()?, now)?;
        Some(time_until(deadline, now))
    }
}

pub(crate) fn waiting_message(hold: &Hold) -> String {
    format!("A change would replace machines, and the Cluster {hold}")
}

/// Stock calls a Cluster reconciled while its change waits. Cluster API does not fold this condition into `Available`.
fn waiting_condition(record: &Record) -> NewCondition {
    let message = match record.waits_for() {
        Some(hold) if record.waits_with_upgrade() => format!(
            "An upgrade is pending, and the Cluster {hold}. Until it starts, Cluster API does not scale or remediate \
             this Cluster"
        ),
        Some(hold) => waiting_message(hold),
        None if record.change.is_some() => "The change is being let through in order".to_owned(),
        None => return NewCondition::new(ROLLOUT_WAITING, False, "NothingWaits"),
    };
    NewCondition::new(ROLLOUT_WAITING, True, "RolloutWaiting").with_message(message)
}

/// Makes stock reconcile the Cluster, unless it has been woken for this revision since `outdated`.
pub(crate) fn wake<'a>(
    cluster: &'a Value,
    class_revision: &'a str,
    outdated: Option<Timestamp>,
) -> Effect<'a> {
    Effect::annotate(cluster, move |latest| {
        if let Some(last) = Wake::of(latest)
            && last.class_revision == class_revision
            && Some(last.at) != outdated
        {
            return None;
        }
        let wake = Wake {
            class_revision: class_revision.to_owned(),
            at: Timestamp::now(),
        };
        Some(json!({"metadata": {"annotations": {keys::ROLLOUT_WAKE: wake.text()}}}))
    })
}

/// For a Cluster that has no stages.
pub(crate) fn remove_record(cluster: &Value) -> Vec<Effect<'_>> {
    vec![
        remove_annotations(cluster, &[keys::ROLLOUT, keys::ROLLOUT_WAKE]),
        condition::remove(cluster, ROLLOUT_WAITING),
    ]
}

pub(crate) fn remove_annotations<'a>(cluster: &'a Value, keys: &'a [&str]) -> Effect<'a> {
    Effect::annotate(cluster, move |latest| {
        let mut patch = None;
        for key in keys {
            if metadata(latest).annotation(key).is_some() {
                patch.get_or_insert(Value::Null)["metadata"]["annotations"][key] = Value::Null;
            }
        }
        patch
    })
}
