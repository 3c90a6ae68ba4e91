//! Plans one reconciliation.

use std::{collections::BTreeMap, sync::Arc};

use capi_hooks::LifecycleHook;
use serde_json::Value;

use super::{Action, Change, Comparer, Controller, Difference, Plan};
use crate::{
    Code, Current, Desired, Diagnostic, Diagnostics, Group, Key, Objects, Part, Slot, Topology,
    UpgradeProgress, base,
    current::is_deleting,
    diagnostic::some_of,
    json::{self, items, text},
    keys,
    names::Names,
    split_api_version,
    upgrade::Pace,
};

/// Each template rotates at most once, so only a long run of taken names can use these up.
const MAX_NAMING_ROUNDS: usize = 50;

/// Plans for one Cluster. It asks each question of the comparer, and computes each desired state, once.
pub struct Planner<'a> {
    pub(super) topology: Topology<'a>,
    pub(super) controller: Controller,
    /// To see whether a new name is taken.
    pub(super) objects: &'a dyn Objects,
    pub(super) comparer: &'a dyn Comparer,
    named_slots: Vec<Slot>,
    computed: Option<(Names, UpgradeProgress, Arc<Desired>)>,
    answers: BTreeMap<Key, Vec<Answer>>,
    /// Bodies that a forecast pretends to have applied. No API server has them, and nobody else has touched them.
    pub(super) pretended: BTreeMap<Slot, Arc<Value>>,
}

struct Answer {
    current: Arc<Value>,
    desired: Arc<Value>,
    difference: Option<Arc<Difference>>,
}

impl<'a> Planner<'a> {
    pub fn new(
        topology: Topology<'a>,
        controller: Controller,
        objects: &'a dyn Objects,
        comparer: &'a dyn Comparer,
    ) -> Self {
        Self {
            topology,
            controller,
            objects,
            comparer,
            named_slots: base::named_slots(topology.blueprint, topology.cluster),
            computed: None,
            answers: BTreeMap::new(),
            pretended: BTreeMap::new(),
        }
    }

    /// `blocked_by` is the lifecycle hook that is due and has not passed.
    pub fn plan(
        &mut self,
        current: &Current,
        blocked_by: Option<LifecycleHook>,
    ) -> Result<Plan, Diagnostics> {
        self.plan_for(
            current,
            UpgradeProgress::at_pace(&self.topology, current, Pace::OneTurn, blocked_by)?,
        )
    }

    pub(super) fn plan_for(
        &mut self,
        current: &Current,
        progress: UpgradeProgress,
    ) -> Result<Plan, Diagnostics> {
        let desired = self.settle_names(current, &progress)?;

        let mut slots: Vec<&Slot> = desired
            .objects
            .keys()
            .chain(current.objects.keys())
            .collect();
        slots.sort_by_cached_key(|slot| (order(slot, &desired), *slot));
        slots.dedup();
        let mut actions = Vec::new();
        for slot in slots {
            actions.extend(self.action(slot, current, &desired, &progress)?);
        }
        Ok(Plan {
            actions,
            progress,
            desired,
        })
    }

    /// Gives a new name to each template whose spec changes, and to each new object whose name is taken.
    fn settle_names(
        &mut self,
        current: &Current,
        progress: &UpgradeProgress,
    ) -> Result<Arc<Desired>, Diagnostics> {
        let mut names = self.topology.names(&self.named_slots, current)?;
        for _ in 0..MAX_NAMING_ROUNDS {
            let mut desired = self.desired(current, progress, &names)?;
            let mut outdated = Vec::new();
            for slot in names
                .keys()
                .filter(|slot| !is_frozen(&slot.group, current, progress))
            {
                if self.needs_next_name(slot, current, &desired.objects[slot])? {
                    outdated.push(slot.clone());
                }
            }
            let is_rotation = |slot: &Slot| current.objects.contains_key(slot);
            if outdated.is_empty() {
                if names
                    .iter()
                    .any(|(slot, name)| current.names.get(slot).is_some_and(|old| old != name))
                {
                    self.check_repeatable(&desired, current, progress, &names)?;
                }
                return Ok(desired);
            }
            self.topology.rename(&mut names, &outdated)?;
            if self.controller == Controller::Stock && outdated.iter().all(is_rotation) {
                for slot in &outdated {
                    let objects = &mut Arc::make_mut(&mut desired).objects;
                    base::relink(
                        objects,
                        slot,
                        &names[slot],
                        self.topology.blueprint.contract,
                    );
                }
                return Ok(desired);
            }
        }
        Err(self
            .error(
                Code::CannotName,
                format!("no free names were found in {MAX_NAMING_ROUNDS} tries"),
            )
            .into())
    }

    fn desired(
        &mut self,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<Arc<Desired>, Diagnostics> {
        if let Some((_, _, known)) = self
            .computed
            .as_ref()
            .filter(|known| known.0 == *names && known.1 == *progress)
        {
            return Ok(known.clone());
        }
        let desired = Arc::new(self.topology.desired_with(current, progress, names)?);
        self.computed = Some((names.clone(), progress.clone(), desired.clone()));
        Ok(desired)
    }

    /// A patch that answers differently each time would rotate its templates for ever. Only another extension can.
    fn check_repeatable(
        &self,
        desired: &Desired,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<(), Diagnostics> {
        if !desired.has_foreign_edits() {
            return Ok(());
        }
        let again = self.topology.desired_with(current, progress, names)?;
        let Some((slot, object)) = again
            .objects
            .iter()
            .find(|(slot, object)| desired.objects[*slot] != **object)
        else {
            return Ok(());
        };
        let patches =
            again.patches_behind(slot, &json::differences(&desired.objects[slot], object, ""));
        Err(self
            .error(
                Code::Unrepeatable,
                format!(
                    "the {slot} never settles: patch {} gives a different result each time",
                    some_of(&patches)
                ),
            )
            .into())
    }

    fn needs_next_name(
        &mut self,
        slot: &Slot,
        current: &Current,
        desired: &Arc<Value>,
    ) -> Result<bool, Diagnostic> {
        let existing = current
            .objects
            .get(slot)
            .filter(|existing| existing["metadata"]["name"] == desired["metadata"]["name"]);
        if let Some(existing) = existing.filter(|existing| is_same_object(existing, desired)) {
            return Ok(slot.rotates()
                && self
                    .compare(slot, existing, desired)?
                    .is_some_and(|difference| difference.changes_spec()));
        }
        let key = Key::of(desired);
        if let Some(was) = existing.map(|existing| Key::of(existing)) {
            return match slot.rotates() && slot.part == Part::Bootstrap {
                true => Ok(true),
                false => Err(self.error(
                    Code::ForbiddenChange,
                    format!(
                        "the {slot} cannot change its kind from {}.{} to {}.{}",
                        was.kind, was.group, key.kind, key.group
                    ),
                )),
            };
        }
        let version = split_api_version(text(&desired["apiVersion"])).1;
        let taken = self
            .objects
            .get(&key, Some(version))
            .map_err(|error| self.error(Code::Unreadable, format!("cannot read {key}: {error}")))?;
        match taken {
            None => Ok(false),
            // Any other object of ours can be brought up to date in place, which leaves no orphan.
            Some(taken) if self.is_our_attempt(&taken, desired) => Ok(slot.rotates()
                && self
                    .ask(&taken, desired)?
                    .is_some_and(|difference| difference.changes_spec())),
            Some(_) => Ok(true),
        }
    }

    /// Made for this slot of this very Cluster, and not on its way out with an earlier Cluster or worker.
    fn is_our_attempt(&self, found: &Value, desired: &Value) -> bool {
        let label = |object: &'_ Value, key: &str| object["metadata"]["labels"].get(key).cloned();
        let labels = [
            keys::CLUSTER_NAME,
            keys::OWNED,
            keys::DEPLOYMENT_NAME,
            keys::POOL_NAME,
        ];
        let uid = &self.topology.cluster.object()["metadata"]["uid"];
        let is_other_owner = |owner: &Value| match text(&owner["kind"]) {
            "Cluster" => owner["uid"] != *uid,
            kind => matches!(kind, "MachineDeployment" | "MachineSet" | "MachinePool"),
        };
        labels
            .iter()
            .all(|key| label(found, key) == label(desired, key))
            && !is_deleting(found)
            && !items(&found["metadata"]["ownerReferences"])
                .iter()
                .any(is_other_owner)
    }

    fn action(
        &mut self,
        slot: &Slot,
        current: &Current,
        desired: &Desired,
        progress: &UpgradeProgress,
    ) -> Result<Option<Action>, Diagnostic> {
        let (existing, wanted) = (current.objects.get(slot), desired.objects.get(slot));
        let action = |change, difference| {
            Some(Action {
                slot: slot.clone(),
                change,
                current: existing.cloned(),
                desired: wanted.cloned(),
                difference,
            })
        };
        // Health checks follow at once, even for a group that waits, so that remediation can be turned off in an upgrade.
        let follows_at_once =
            slot.part == Part::HealthCheck && current.objects.contains_key(&slot.group.main());
        if is_frozen(&slot.group, current, progress) && !follows_at_once {
            return Ok(None);
        }
        Ok(match (existing, wanted) {
            (_, Some(wanted)) if slot.group == Group::Cluster => self.cluster_action(wanted),
            (None, _) => action(Change::Create, None),
            (Some(_), None) => action(Change::Delete, None),
            (Some(existing), Some(wanted)) if !is_same_object(existing, wanted) => {
                action(Change::Rotate, None)
            }
            (Some(existing), Some(wanted)) => self
                .compare(slot, existing, wanted)?
                .and_then(|d| action(Change::Update, Some(d))),
        })
    }

    fn cluster_action(&self, desired: &Value) -> Option<Action> {
        let intent = |cluster: &Value| {
            let paths: [&[&str]; 10] = [
                &["apiVersion"],
                &["kind"],
                &["metadata", "name"],
                &["metadata", "namespace"],
                &["metadata", "uid"],
                &["metadata", "labels", keys::CLUSTER_NAME],
                &["metadata", "labels", keys::OWNED],
                &["metadata", "annotations", keys::UPGRADE_STEP],
                &["spec", "infrastructureRef"],
                &["spec", "controlPlaneRef"],
            ];
            let mut intent = Value::Null;
            for (path, value) in paths
                .into_iter()
                .filter_map(|path| Some((path, json::get(cluster, path)?)))
            {
                json::set(&mut intent, path, value.clone());
            }
            intent
        };
        let (current, desired) = (intent(self.topology.cluster.object()), intent(desired));
        let difference = Some(Arc::new(Difference::between(&current, &desired)?));
        let (current, desired) = (Some(Arc::new(current)), Some(Arc::new(desired)));
        Some(Action {
            slot: Group::Cluster.main(),
            change: Change::Update,
            current,
            desired,
            difference,
        })
    }

    fn compare(
        &mut self,
        slot: &Slot,
        current: &Arc<Value>,
        desired: &Arc<Value>,
    ) -> Result<Option<Arc<Difference>>, Diagnostic> {
        match self.pretended.get(slot) {
            Some(applied) if Arc::ptr_eq(applied, desired) => Ok(None),
            Some(applied) => Ok(Difference::between(applied, desired).map(Arc::new)),
            None => self.ask(current, desired),
        }
    }

    pub(super) fn ask(
        &mut self,
        current: &Arc<Value>,
        desired: &Arc<Value>,
    ) -> Result<Option<Arc<Difference>>, Diagnostic> {
        let key = Key::of(current);
        let mut answers = self.answers.get(&key).into_iter().flatten();
        if let Some(answer) = answers
            .find(|answer| Arc::ptr_eq(&answer.current, current) && answer.desired == *desired)
        {
            return Ok(answer.difference.clone());
        }
        let difference = self.comparer.compare(current, desired);
        let difference = difference
            .map_err(|error| {
                self.error(Code::Refused, format!("{key} cannot be updated: {error}"))
            })?
            .map(Arc::new);
        self.answers.entry(key).or_default().push(Answer {
            current: current.clone(),
            desired: desired.clone(),
            difference: difference.clone(),
        });
        Ok(difference)
    }

    pub(super) fn error(&self, code: Code, message: String) -> Diagnostic {
        code.error(message).at(self.topology.cluster.key(), "")
    }
}

fn is_same_object(a: &Value, b: &Value) -> bool {
    let group = |object| split_api_version(text(object)).0;
    std::ptr::eq(a, b)
        || a["metadata"]["name"] == b["metadata"]["name"]
            && a["kind"] == b["kind"]
            && group(&a["apiVersion"]) == group(&b["apiVersion"])
}

fn is_frozen(group: &Group, current: &Current, progress: &UpgradeProgress) -> bool {
    progress.waiting.contains_key(group)
        || matches!(group, Group::Worker(..)) && current.is_deleting(group)
}

/// An object comes after those that it refers to, and the workers that go come after those that stay.
fn order<'s>(slot: &'s Slot, desired: &Desired) -> (u8, &'s Group, u8) {
    let stays = desired.objects.contains_key(&slot.group.main());
    let group = match slot.group {
        Group::Infrastructure => 0,
        Group::ControlPlane => 1,
        Group::Cluster => 2,
        Group::Worker(..) => 3 + u8::from(!stays),
    };
    let parts = match stays {
        true => [
            Part::Machine,
            Part::Bootstrap,
            Part::Main,
            Part::HealthCheck,
        ],
        false => [
            Part::HealthCheck,
            Part::Main,
            Part::Machine,
            Part::Bootstrap,
        ],
    };
    (
        group,
        &slot.group,
        (0..)
            .zip(parts)
            .find_map(|(rank, part)| (part == slot.part).then_some(rank))
            .unwrap_or(0),
    )
}
