//! Plays reconciliations forward, with providers that finish each step, and sums up what happened.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::{replace, take},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Action, Change, Comparer, Controller, Difference, FieldComparer, Plan, Planner,
    compare::content, history::History, holds,
};
use crate::{
    Code, Current, Desired, Diagnostic, Diagnostics, Doubt, Endpoint, Group, Key, ObjectSet, Part,
    Slot, Trigger, Turnover, UpgradeProgress, Wait, carry_template_name, is_paused,
    json::{self, text},
    machines,
    upgrade::Pace,
};

/// An extension can send a control plane back and forth between build tags, which have no order.
const MAX_PASSES: usize = 1000;

/// What bears on a forecast besides the topology.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances<'a> {
    pub now: Timestamp,
    /// What was desired before the change. It tells which patch used to set a field, and what was held back.
    pub previous: Option<&'a Desired>,
    /// That of `host serve`. A comparer that asks an API server finds this out by itself.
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

/// The net change to one object.
#[derive(Clone, Debug)]
pub struct ObjectChange {
    pub slot: Slot,
    pub change: Change,
    /// The object as it is or, if it is new, as it will be.
    pub key: Key,
    pub new_name: Option<String>,
    /// Null on the side where the object does not exist.
    pub difference: Arc<Difference>,
    /// Pointers to the fields that change in an update or rotation.
    pub fields: Vec<String>,
    /// The patches that write those fields.
    pub patches: Vec<String>,
}

impl Forecast {
    /// The Cluster is deleted, and all that it has with it.
    pub fn of_deletion(cluster: &Key, start: &Current) -> Self {
        let delete = |(slot, object): (&Slot, &Arc<Value>)| ObjectChange {
            slot: slot.clone(),
            change: Change::Delete,
            key: Key::of(object),
            new_name: None,
            difference: Arc::new(Difference {
                before: content(object),
                after: Value::Null,
            }),
            fields: Vec::new(),
            patches: Vec::new(),
        };
        let (states, mut warnings) = ([start, &Current::default()], Diagnostics::default());
        let (objects, circumstances) = (ObjectSet::default(), Circumstances::default());
        let machines = Turnover::compute(
            states,
            &BTreeMap::new(),
            &objects,
            cluster,
            &circumstances,
            &mut warnings,
        );
        Self {
            changes: start.objects.iter().map(delete).collect(),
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
        let (mut state, mut history) = (start.clone(), History::default());
        let mut warnings = Diagnostics::default();
        let last = loop {
            if history.passes == MAX_PASSES {
                return Err(self
                    .error(
                        Code::ImpossibleUpgrade,
                        "the steps of this upgrade never end".to_owned(),
                    )
                    .into());
            }
            let mut plan = self.plan_for(
                &state,
                UpgradeProgress::at_pace(&self.topology, &state, Pace::AllTurns, None)?,
            )?;
            warnings.extend(plan.desired.warnings.clone());
            plan.actions.retain(|action| {
                action.slot.group != Group::Cluster && !history.is_endless(&action.slot.group)
            });
            let were_upgrading = replace(&mut state.upgrading, plan.progress.stuck.clone());
            let was_busy =
                take(&mut state.provisioning) || !were_upgrading.is_subset(&state.upgrading);
            if plan.actions.is_empty() && !was_busy {
                break plan;
            }
            plan.actions
                .iter_mut()
                .for_each(|action| pass_name_webhook(action, circumstances.has_name_webhook));
            history.record(&plan, &state, &self.pretended);
            plan.actions
                .into_iter()
                .for_each(|action| self.pretend(action, &mut state));
        };

        let mut changes = Vec::new();
        for slot in start
            .objects
            .keys()
            .chain(state.objects.keys())
            .collect::<BTreeSet<_>>()
        {
            let Some(mut change) = self.net_change(slot, start, &state, history.is_chained)? else {
                continue;
            };
            let sides = [Some(&*last.desired), circumstances.previous]
                .into_iter()
                .flatten();
            let patches: BTreeSet<_> = sides
                .flat_map(|side| side.patches_behind(slot, &change.fields))
                .collect();
            change.patches.extend(patches);
            changes.push(change);
        }

        let (cluster, key) = (self.topology.cluster.object(), self.topology.cluster.key());
        if circumstances
            .previous
            .is_some_and(|old| is_paused(&old.objects[&Group::Cluster.main()]))
        {
            history.resume(start);
        }
        let mut machines = Turnover::compute(
            [start, &state],
            &history.writes,
            self.objects,
            key,
            circumstances,
            &mut warnings,
        );
        if let Some(previous) = circumstances.previous.filter(|_| start.is_assumed) {
            holds::allow_for(previous, &last.desired, &mut machines);
        }
        self.allow_for_gate(&last, &mut machines);
        warnings.extend(allow_for_conversion(start, &state, &mut machines));
        warnings.extend(
            history
                .warnings(&machines.rollouts)
                .into_iter()
                .map(|warning| warning.at(key, "")),
        );
        Ok(Forecast {
            changes,
            machines,
            blocked: last.progress.waiting,
            endpoint: Endpoint::find(cluster, &start.objects)
                .or_else(|| Endpoint::find(cluster, &last.desired.objects)),
            warnings: warnings.of_cluster(key),
        })
    }

    /// Stock reads before-upgrade annotations only with a gate, of which nothing tells but a class that needs it too.
    fn allow_for_gate(&self, last: &Plan, machines: &mut Turnover) {
        let waiting = &last.progress.waiting;
        if self.controller == Controller::Stock
            && matches!(waiting.get(&Group::ControlPlane), Some(Wait::Hooks(_)))
            && self
                .topology
                .blueprint
                .class
                .spec
                .patches
                .iter()
                .all(|patch| patch.external.is_none())
        {
            let next = waiting
                .iter()
                .filter(|(_, wait)| !matches!(wait, Wait::Deferred | Wait::Refused(_)));
            machines.allow_for(
                next.map(|(group, _)| (group.clone(), (machines::VERSION, Trigger::Upgrade)))
                    .collect(),
                Doubt::Gate,
            );
        }
    }

    fn pretend(&mut self, action: Action, state: &mut Current) {
        match action.desired {
            Some(desired) => {
                self.pretended.insert(action.slot.clone(), desired.clone());
                state.insert(action.slot, desired);
            }
            None => drop((
                state.objects.remove(&action.slot),
                state.names.remove(&action.slot),
            )),
        }
    }

    fn net_change(
        &mut self,
        slot: &Slot,
        start: &Current,
        end: &Current,
        is_chained: bool,
    ) -> Result<Option<ObjectChange>, Diagnostic> {
        let change = |change, object: &Value, difference: Arc<Difference>| ObjectChange {
            slot: slot.clone(),
            change,
            key: Key::of(object),
            new_name: (change == Change::Rotate).then(|| end.names[slot].clone()),
            fields: match change {
                Change::Update | Change::Rotate => {
                    json::differences(&difference.before, &difference.after, "")
                }
                Change::Create | Change::Delete => Vec::new(),
            },
            difference,
            patches: Vec::new(),
        };
        let whole = |before: Option<&Value>, after: Option<&Value>| {
            Arc::new(Difference {
                before: before.map(content).unwrap_or_default(),
                after: after.map(content).unwrap_or_default(),
            })
        };
        let (old, new) = match (start.objects.get(slot), end.objects.get(slot)) {
            (Some(old), Some(new)) if !Arc::ptr_eq(old, new) => (old, new),
            (Some(old), None) => {
                return Ok(Some(change(Change::Delete, old, whole(Some(old), None))));
            }
            (None, Some(new)) => {
                let refused = |error| {
                    self.error(
                        Code::Refused,
                        format!(
                            "the {} of the {slot} cannot be created: {error}",
                            text(&new["kind"])
                        ),
                    )
                };
                self.comparer.check_create(new).map_err(refused)?;
                return Ok(Some(change(Change::Create, new, whole(None, Some(new)))));
            }
            _ => return Ok(None),
        };

        let (was, is) = (Key::of(old), Key::of(new));
        let mut renamed = new.clone();
        if was.name != is.name {
            Arc::make_mut(&mut renamed)["metadata"]["name"] = was.name.as_str().into();
        }
        let difference = if was.kind != is.kind || was.group != is.group {
            Some(whole(Some(old), Some(new)))
        } else if is_chained && slot.part == Part::Main {
            // A webhook would rightly refuse the last version of a chain as a single step.
            FieldComparer::default()
                .compare(old, new)
                .ok()
                .flatten()
                .map(Arc::new)
        } else {
            self.ask(old, &renamed)?
        };
        Ok(match was == is {
            true => difference.map(|difference| change(Change::Update, old, difference)),
            false => Some(change(
                Change::Rotate,
                old,
                difference.unwrap_or_else(|| whole(Some(old), Some(old))),
            )),
        })
    }
}

/// Does to a write of the control plane what the name webhook would, if it is there.
fn pass_name_webhook(action: &mut Action, is_installed: bool) {
    let (true, Some(current), Some(desired), Some(difference)) = (
        action.slot == Group::ControlPlane.main(),
        &action.current,
        &mut action.desired,
        &mut action.difference,
    ) else {
        return;
    };
    let [in_body, in_result] =
        [&**desired, &difference.after].map(|new| carry_template_name(current, new));
    // With nothing left to carry in the result, the comparer's dry run has passed the webhook.
    if !in_body.is_empty() && (is_installed || in_result.is_empty()) {
        for (object, edits) in [
            (Arc::make_mut(desired), in_body),
            (&mut Arc::make_mut(difference).after, in_result),
        ] {
            for (pointer, value) in edits {
                object
                    .pointer_mut(&pointer)
                    .into_iter()
                    .for_each(|field| *field = value.clone());
            }
        }
    }
}

fn allow_for_conversion(
    start: &Current,
    end: &Current,
    machines: &mut Turnover,
) -> Vec<Diagnostic> {
    let (mut groups, mut warnings) = (BTreeSet::new(), Vec::new());
    for (slot, old, new) in start
        .objects
        .iter()
        .filter_map(|(slot, old)| Some((slot, old, end.objects.get(slot)?)))
    {
        if old["kind"] == new["kind"] && old["apiVersion"] != new["apiVersion"] {
            let message = format!(
                "{} moves from {} to {}; without its provider's conversion, equal content can look changed",
                text(&new["kind"]),
                old["apiVersion"],
                new["apiVersion"]
            );
            warnings.push(
                Code::ApiVersionMoves
                    .warning(message)
                    .help("plan against the API server with --live".to_owned()),
            );
            groups.insert(&slot.group);
        }
    }
    machines.doubt(Doubt::Conversion, |rollout| {
        groups.contains(&rollout.group) && !rollout.is_upgrade()
    });
    warnings
}
