//! Plays reconciliations forward, with providers that finish each step, and sums up what happened.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    Action, Change, Comparer, Difference, FieldComparer, Planner, Rollout, compare::content, history::History, rollout,
};
use crate::{
    Current, Desired, Diagnostic, Diagnostics, Endpoint, Group, Key, Part, Slot, Wait,
    json::{self, text},
};

/// Everything that will happen to one Cluster.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub changes: Vec<ObjectChange>,
    /// In the order in which they start.
    pub rollouts: Vec<Rollout>,
    /// Groups whose changes will not happen until someone acts.
    pub blocked: BTreeMap<Group, Wait>,
    /// How many the Cluster has now.
    pub machines: u64,
    /// Those of workers that are deleted.
    pub machines_removed: u64,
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

impl Planner<'_> {
    /// `previous` is what was desired before the change, if known. It tells which patch used to set a field.
    pub fn forecast(mut self, start: &Current, previous: Option<&Desired>) -> Result<Forecast, Diagnostics> {
        let (mut state, mut history) = (start.clone(), History::default());
        let mut warnings = Diagnostics::default();
        let last = loop {
            let mut plan = self.plan_groups(&state, |group| *group != Group::Cluster)?;
            warnings.extend(plan.desired.warnings.clone());
            let is_endless = |group: &Group| history.endless.keys().any(|slot| slot.group == *group);
            plan.actions.retain(|action| !is_endless(&action.slot.group));
            let was_busy = std::mem::take(&mut state.provisioning) | !std::mem::take(&mut state.upgrading).is_empty();
            if plan.actions.is_empty() && !was_busy {
                break plan;
            }
            history.record(&plan, start, &state, &self.pretended);
            plan.actions.into_iter().for_each(|action| self.pretend(action, &mut state));
        };

        let mut changes = Vec::new();
        let mut slots: Vec<&Slot> = start.objects.keys().chain(state.objects.keys()).collect();
        slots.sort();
        slots.dedup();
        for slot in slots {
            let Some(mut change) = self.net_change(slot, start, &state, history.is_chained, &mut warnings)? else {
                continue;
            };
            change.patches = [Some(&*last.desired), previous]
                .into_iter()
                .flatten()
                .flat_map(|d| d.patches_behind(slot, &change.fields))
                .collect();
            change.patches.sort();
            change.patches.dedup();
            changes.push(change);
        }
        warnings.extend(history.warnings().map(|warning| warning.at(self.topology.cluster.key(), "")));

        let groups = || start.objects.keys().filter(|slot| slot.part == Part::Main);
        let machines = |slot: &Slot| rollout::machines(&slot.group, start);
        let cluster = self.topology.cluster.object();
        Ok(Forecast {
            changes,
            rollouts: history.rollouts,
            blocked: last.progress.waiting,
            machines: groups().map(machines).sum(),
            machines_removed: groups().filter(|slot| !state.objects.contains_key(slot)).map(machines).sum(),
            endpoint: Endpoint::find(cluster, &start.objects)
                .or_else(|| Endpoint::find(cluster, &last.desired.objects)),
            warnings,
        })
    }

    fn pretend(&mut self, action: Action, state: &mut Current) {
        match action.desired {
            Some(desired) => {
                self.pretended.insert(action.slot.clone(), desired.clone());
                state.insert(action.slot, desired);
            }
            None => drop((state.objects.remove(&action.slot), state.names.remove(&action.slot))),
        }
    }

    fn net_change(
        &mut self,
        slot: &Slot,
        start: &Current,
        end: &Current,
        is_chained: bool,
        warnings: &mut Diagnostics,
    ) -> Result<Option<ObjectChange>, Diagnostic> {
        let change = |change, object: &Value, difference: Arc<Difference>| ObjectChange {
            slot: slot.clone(),
            change,
            key: Key::of(object),
            new_name: (change == Change::Rotate).then(|| end.names[slot].clone()),
            fields: match change {
                Change::Update | Change::Rotate => json::differences(&difference.before, &difference.after, ""),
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
            (Some(old), None) => return Ok(Some(change(Change::Delete, old, whole(Some(old), None)))),
            (None, Some(new)) => {
                let refused =
                    |error| self.error(format!("the {} of the {slot} cannot be created: {error}", text(&new["kind"])));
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
            FieldComparer::default().compare(old, new).ok().flatten().map(Arc::new)
        } else {
            self.ask(old, &renamed)?
        };
        if was.kind == is.kind && old["apiVersion"] != new["apiVersion"] {
            let message = format!(
                "{} moves from {} to {}; without its provider's conversion, equal content can look changed",
                is.kind, old["apiVersion"], new["apiVersion"]
            );
            warnings.push(Diagnostic::warning(message).help("plan against the API server with --live".to_owned()));
        }
        Ok(match was == is {
            true => difference.map(|difference| change(Change::Update, old, difference)),
            false => Some(change(Change::Rotate, old, difference.unwrap_or_else(|| whole(Some(old), Some(old))))),
        })
    }
}
