//! A Cluster's part in its class's staged rollout: what to observe, and the effects that store its next record.

use std::{collections::BTreeSet, time::Duration};

use capi_rollout::{
    Hold, Member, Observation, Planned, Policy, Record, Stage, next_deadline, transition,
};
use capi_topology::{Current, Group, Objects, Plan, Trigger, class_of, is_deleting, keys};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType::{Normal, Warning};
use serde_json::{Value, json};

use super::machines::MachineObjects;
use crate::{
    effect::{Effect, time_until},
    execute::Pass,
    failure::Failure,
};

pub(super) struct Staging {
    /// `None` if it is malformed.
    pub(super) policy: Option<Policy>,
    pub(super) member: Member,
    pub(super) observation: Observation,
}

impl Staging {
    /// With nothing planned so far. `None` if the class has no stages.
    pub(super) fn new(
        cluster: &Value,
        class: &Value,
        class_revision: String,
    ) -> Result<Option<Self>, Failure> {
        let Some(policy) = Policy::of(class) else {
            return Ok(None);
        };
        Ok(Some(Self {
            policy: policy.ok(),
            member: Member::of(cluster, class)?,
            observation: Observation {
                class_revision,
                planned: None,
                now: Timestamp::now(),
            },
        }))
    }

    /// For a pass that has failed. If even this much cannot be read, the record stays behind, which holds its wave.
    pub(super) fn after_failure(pass: &Pass<'_>, cluster: &Value) -> Option<Self> {
        if is_deleting(cluster) {
            return None;
        }
        let context = pass.context;
        let class = context.cache.get(&class_of(cluster), None).ok()??;
        let _asks_for_stages = Policy::of(&class)?;
        let revision = context.classes.get(&class, &context.cache).revision.ok()?;
        Self::new(cluster, &class, revision).ok()?
    }

    /// Observes the plan and the machines. Unless the Cluster's place is stored, it takes the rollouts out of `plan`.
    pub(super) fn hold_back(
        &mut self,
        pass: &Pass<'_>,
        current: &Current,
        plan: &mut Plan,
    ) -> Result<(), Failure> {
        let now = self.observation.now;
        let objects = MachineObjects(pass.context);
        let rollouts = plan.rollouts(current, &objects, pass.key, now)?;
        let groups_with = |trigger: Trigger| -> BTreeSet<Group> {
            let triggered = rollouts.iter().filter(|it| it.trigger == trigger);
            triggered.map(|rollout| rollout.group.clone()).collect()
        };
        let planned = Planned {
            modules: plan.desired.modules.clone(),
            replaces: groups_with(Trigger::Change),
            upgrades: groups_with(Trigger::Upgrade),
            has_writes: !plan.actions.is_empty(),
            is_upgrading: !plan.progress.upgrading.is_empty() || !plan.progress.waiting.is_empty(),
            groups: current.group_statuses(&objects, pass.key, now)?,
        };

        let record = self.member.record.as_ref();
        if !planned.replaces.is_empty() && !record.is_some_and(Record::may_replace_machines) {
            let last_applied = |object: &Value| pass.context.api.last_applied(object);
            plan.hold_back(current, &planned.replaces, now, last_applied)?;
        }
        self.observation.planned = Some(planned);
        Ok(())
    }

    /// Stores the next record and tells of it. These come before any write to the topology.
    pub(super) fn effects<'a>(&'a self, cluster: &'a Value) -> Vec<Effect<'a>> {
        let mut effects = vec![Effect::annotate(cluster, |latest| self.patch(latest))];
        effects.extend(self.event());
        effects
    }

    /// It starts from the latest record, because the scheduler may have given a place since the Cluster was read.
    fn patch(&self, latest: &Value) -> Option<Value> {
        let mut member = self.member.clone();
        member.record = Member::record_of(latest);
        let next = transition(&member, &self.observation, self.policy.as_ref());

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

    fn event(&self) -> Option<Effect<'static>> {
        let old = self.member.record.as_ref();
        let new = transition(&self.member, &self.observation, self.policy.as_ref());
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

    pub(super) fn hold(&self) -> Option<&Hold> {
        self.member.record.as_ref()?.hold()
    }

    /// Until the record changes with nothing but the clock, as when a soak ends.
    pub(super) fn time_left(&self) -> Option<Duration> {
        let now = self.observation.now;
        let deadline = next_deadline(&self.member, self.policy.as_ref()?, now)?;
        Some(time_until(deadline, now))
    }
}

/// For a Cluster whose class has no stages.
pub(super) fn remove_record(cluster: &Value) -> Effect<'_> {
    Effect::annotate(cluster, |latest| {
        latest["metadata"]["annotations"].get(keys::ROLLOUT)?;
        Some(json!({"metadata": {"annotations": {keys::ROLLOUT: null}}}))
    })
}
