//! Simulates reconciliations until nothing changes, with providers that finish each step, and sums up what happened.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Action, Controller, ObjectChange, Plan, Planner,
    blockers::allow_for_blockers,
    conversion::{allow_for_conversion, allow_for_hidden_effects, converted_like},
    history::History,
};
use crate::{
    Code, Current, Desired, Diagnostic, Diagnostics, Doubt, Endpoint, Group, Key, ObjectSet, Slot,
    Trigger, Turnover, UpgradeProgress, Wait, carry_template_name, is_paused, json,
    machines::{PossibleRollout, TurnoverInput, reason},
    upgrade::Pace,
};

/// The simulation needs a limit, because an extension can send a control plane back and forth between build tags,
/// which have no order.
const MAX_RECONCILIATIONS: usize = 1000;

/// What bears on a forecast besides the topology.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances<'a> {
    pub now: Timestamp,
    /// What was desired before the change. It tells which patch used to set a field, and what was paused or deferred.
    pub previous: Option<&'a Desired>,
    /// The name webhook of `host serve` is installed. A comparer that asks an API server finds this out by itself.
    pub has_name_webhook: bool,
    /// An extension handles CanUpdateMachine.
    pub may_update_machines: bool,
    /// An extension handles CanUpdateMachineSet.
    pub may_update_machine_sets: bool,
}

/// Everything that will happen to one Cluster.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub changes: Vec<ObjectChange>,
    pub machines: Turnover,
    /// Groups whose changes will not happen until someone acts.
    pub blocked: BTreeMap<Group, Wait>,
    pub endpoint: Option<Endpoint>,
    pub warnings: Diagnostics,
}

/// Where the simulated reconciliations ended, and how they got there.
struct Simulation {
    end: Current,
    history: History,
    /// The plan that found nothing more to do.
    last_plan: Plan,
}

impl Forecast {
    /// The forecast for a Cluster that is deleted, together with all its objects and machines.
    pub fn of_deletion(cluster: &Key, start: &Current) -> Self {
        let mut changes = Vec::new();
        for (slot, object) in &start.objects {
            changes.push(ObjectChange::deletion(slot, object));
        }
        let input = TurnoverInput {
            start,
            end: &Current::default(),
            writes: &BTreeMap::new(),
            objects: &ObjectSet::default(),
            cluster,
            circumstances: &Circumstances::default(),
        };
        let mut warnings = Diagnostics::default();
        let machines = Turnover::compute(&input, &mut warnings);
        Self {
            changes,
            machines,
            blocked: BTreeMap::new(),
            endpoint: None,
            warnings,
        }
    }
}

impl Planner<'_> {
    pub fn forecast(
        mut self,
        start: &Current,
        circumstances: &Circumstances<'_>,
    ) -> Result<Forecast, Diagnostics> {
        let cluster = self.topology.cluster;
        let mut warnings = Diagnostics::default();
        let mut simulation = self.simulate(start, circumstances, &mut warnings)?;
        let changes = self.object_changes(start, &simulation, circumstances.previous)?;

        if let Some(previous) = circumstances.previous
            && is_paused(previous.cluster())
        {
            simulation.history.record_resumption(start);
        }
        let machines = self.turnover(start, &simulation, circumstances, &mut warnings);
        for warning in simulation.history.warnings(&machines.rollouts) {
            warnings.push(warning.at(cluster.key(), ""));
        }

        let last_plan = simulation.last_plan;
        let endpoint = Endpoint::find(cluster.object(), &start.objects)
            .or_else(|| Endpoint::find(cluster.object(), &last_plan.desired.objects));
        Ok(Forecast {
            changes,
            machines,
            blocked: last_plan.progress.waiting,
            endpoint,
            warnings: warnings.of_cluster(cluster.key()),
        })
    }

    fn simulate(
        &mut self,
        start: &Current,
        circumstances: &Circumstances<'_>,
        warnings: &mut Diagnostics,
    ) -> Result<Simulation, Diagnostics> {
        let mut state = start.clone();
        let mut history = History::default();
        while history.reconciliations < MAX_RECONCILIATIONS {
            let progress = UpgradeProgress::at_pace(&self.topology, &state, Pace::AllTurns, None)?;
            let mut plan = self.plan_for(&state, progress)?;
            warnings.extend(plan.desired.warnings.clone());
            plan.actions.retain(|action| {
                let group = &action.slot.group;
                *group != Group::Cluster && !history.rotates_endlessly(group)
            });

            // Before the next reconciliation, providers finish all that they can. That may let another group start.
            let will_finish_something =
                state.provisioning || !state.upgrading.is_subset(&plan.progress.stuck);
            state.provisioning = false;
            state.upgrading = plan.progress.stuck.clone();
            if plan.actions.is_empty() && !will_finish_something {
                return Ok(Simulation {
                    end: state,
                    history,
                    last_plan: plan,
                });
            }

            for action in &mut plan.actions {
                simulate_name_webhook(action, circumstances.has_name_webhook);
            }
            self.warn_of_refused_updates(&plan, warnings);
            history.record(&plan, &state, &self.simulated);
            for action in plan.actions {
                self.simulate_write(action, &mut state);
            }
        }
        let message = "the steps of this upgrade never end".to_owned();
        Err(self.error(Code::ImpossibleUpgrade, message).into())
    }

    fn simulate_write(&mut self, action: Action, state: &mut Current) {
        if let Some(desired) = action.desired {
            self.simulated.insert(action.slot.clone(), desired.clone());
            state.insert(action.slot, desired);
        } else {
            state.objects.remove(&action.slot);
            state.names.remove(&action.slot);
        }
    }

    fn object_changes(
        &mut self,
        start: &Current,
        simulation: &Simulation,
        previous: Option<&Desired>,
    ) -> Result<Vec<ObjectChange>, Diagnostic> {
        let end = &simulation.end;
        let desired = &simulation.last_plan.desired;
        let is_chained_upgrade = simulation.history.is_chained_upgrade;
        let slots: BTreeSet<&Slot> = start.objects.keys().chain(end.objects.keys()).collect();

        let mut changes = Vec::new();
        for slot in slots {
            let Some(mut change) = self.net_change(slot, start, end, is_chained_upgrade)? else {
                continue;
            };
            let mut patches = BTreeSet::new();
            patches.extend(desired.patches_behind(slot, &change.fields));
            // A field also changes when a patch stops setting it.
            if let Some(previous) = previous {
                patches.extend(previous.patches_behind(slot, &change.fields));
            }
            change.patches.extend(patches);
            changes.push(change);
        }
        Ok(changes)
    }

    /// What the simulated writes do to machines, widened by everything that the simulation cannot know.
    fn turnover(
        &self,
        start: &Current,
        simulation: &Simulation,
        circumstances: &Circumstances<'_>,
        warnings: &mut Diagnostics,
    ) -> Turnover {
        let input = TurnoverInput {
            start,
            end: &simulation.end,
            writes: &simulation.history.writes,
            objects: self.objects,
            cluster: self.topology.cluster.key(),
            circumstances,
        };
        let mut machines = Turnover::compute(&input, warnings);
        if start.is_assumed
            && let Some(previous) = circumstances.previous
        {
            allow_for_blockers(previous, &simulation.last_plan.desired, &mut machines);
        }
        self.allow_for_feature_gate(&simulation.last_plan, &mut machines);
        allow_for_conversion(start, &simulation.end, &mut machines, warnings);
        if let Some(previous) = circumstances.previous {
            let desired = &simulation.last_plan.desired;
            allow_for_hidden_effects(previous, desired, &mut machines, warnings);
        }
        if warnings.iter().any(|it| it.code == Code::RefusedUpdate) {
            machines.doubt(Doubt::Refusal, |_| true);
        }
        machines
    }

    /// Stock obeys before-upgrade annotations only if its RuntimeSDK feature gate is on, so a blocked upgrade may
    /// start after all. The only sign that the gate is on is a class with an external patch, which needs it too.
    fn allow_for_feature_gate(&self, last_plan: &Plan, machines: &mut Turnover) {
        let waiting = &last_plan.progress.waiting;
        let is_blocked = matches!(waiting.get(&Group::ControlPlane), Some(Wait::Hooks(_)));
        if self.controller != Controller::Stock || !is_blocked {
            return;
        }
        let patches = &self.topology.blueprint.class.spec.patches;
        if patches.iter().any(|patch| patch.external.is_some()) {
            return;
        }

        let mut upgrades = BTreeMap::new();
        for (group, wait) in waiting {
            if matches!(wait, Wait::Deferred | Wait::Refused(_)) {
                continue;
            }
            let upgrade = PossibleRollout {
                reason: reason::VERSION,
                trigger: Trigger::Upgrade,
            };
            upgrades.insert(group.clone(), upgrade);
        }
        machines.add_possible_rollouts(upgrades, Doubt::Gate);
    }
}

/// Edits an update of the control plane as the name webhook would, if that is installed.
fn simulate_name_webhook(action: &mut Action, is_known_to_be_installed: bool) {
    if action.slot != Group::ControlPlane.main() {
        return;
    }
    let Action {
        current: Some(current),
        desired: Some(desired),
        difference: Some(difference),
        ..
    } = action
    else {
        return;
    };
    // The API server gives a webhook the old and the new object at one version.
    let converted = converted_like(current, desired);
    let current = converted.as_ref().unwrap_or(current);
    let edits_to_body = carry_template_name(current, desired);
    if edits_to_body.is_empty() {
        return;
    }
    // If the body needs edits and the result of a dry run needs none, then the webhook has made them.
    let edits_to_result = carry_template_name(current, &difference.after);
    if is_known_to_be_installed || edits_to_result.is_empty() {
        replace_fields(Arc::make_mut(desired), edits_to_body);
        replace_fields(&mut Arc::make_mut(difference).after, edits_to_result);
    }
}

fn replace_fields(object: &mut Value, edits: Vec<(String, Value)>) {
    for (pointer, value) in edits {
        json::replace(object, &pointer, value);
    }
}
