//! Plans one reconciliation: first the name of each object, and then the write that each needs.
//!
//! A *slot* is an object's role in the topology, such as the machine template of one deployment, whatever its name.

use std::{collections::BTreeMap, sync::Arc};

use capi_hooks::LifecycleHook;
use serde_json::Value;

use super::{Action, Change, Comparer, Controller, Difference, Plan};
use crate::{
    Code, Current, Desired, Diagnostic, Diagnostics, Group, Key, Objects, Part, Slot, State,
    Topology, UpgradeProgress, base,
    current::is_deleting,
    diagnostic::some_of,
    json, keys,
    names::Names,
    upgrade::Pace,
    view::{Object, Reference},
};

/// Each template rotates at most once, so only a long run of taken names can use these up.
const MAX_NAMING_ROUNDS: usize = 50;

/// The fields of the Cluster that the topology applies: those that identify it, and those that the topology sets.
const APPLIED_CLUSTER_FIELDS: [&[&str]; 10] = [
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

/// Plans for one Cluster. It remembers its comparisons and its last desired state, because the first can cost a dry
/// run and the second runs every patch.
pub struct Planner<'a> {
    pub(super) topology: Topology<'a>,
    pub(super) controller: Controller,
    /// Where to look whether a new name is taken, and to read machines.
    pub(super) objects: &'a dyn Objects,
    pub(super) comparer: &'a dyn Comparer,
    named_slots: Vec<Slot>,
    last_desired: Option<CachedDesired>,
    comparisons: BTreeMap<Key, Vec<CachedComparison>>,
    /// What the earlier reconciliations of a forecast would have written. No API server has these objects for a dry
    /// run, so they are compared field by field.
    pub(super) simulated: State,
}

/// A desired state, with the inputs that can differ from one computation to the next.
struct CachedDesired {
    names: Names,
    progress: UpgradeProgress,
    desired: Arc<Desired>,
}

/// What the comparer said about two objects.
struct CachedComparison {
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
            last_desired: None,
            comparisons: BTreeMap::new(),
            simulated: State::new(),
        }
    }

    /// Plans the next reconciliation. `blocked_by` is the lifecycle hook that is due and has not passed.
    pub fn plan(
        &mut self,
        current: &Current,
        blocked_by: Option<LifecycleHook>,
    ) -> Result<Plan, Diagnostics> {
        // An upgrade goes only as far as one reconciliation takes it.
        let progress =
            UpgradeProgress::at_pace(&self.topology, current, Pace::OneTurn, blocked_by)?;
        self.plan_for(current, progress)
    }

    pub(super) fn plan_for(
        &mut self,
        current: &Current,
        progress: UpgradeProgress,
    ) -> Result<Plan, Diagnostics> {
        let desired = self.settle_names(current, &progress)?;

        let mut slots: Vec<&Slot> = desired.objects.keys().collect();
        slots.extend(current.objects.keys());
        slots.sort_by_cached_key(|slot| WriteOrder::of(slot, &desired));
        slots.dedup();

        let mut actions = Vec::new();
        for slot in slots {
            if let Some(action) = self.action(slot, current, &desired, &progress)? {
                actions.push(action);
            }
        }
        Ok(Plan {
            actions,
            progress,
            desired,
        })
    }

    /// Computes the desired state, with a new name for each template whose spec changes and for each new object whose
    /// name is taken. Patches can read names, so they run again after each round of renaming.
    fn settle_names(
        &mut self,
        current: &Current,
        progress: &UpgradeProgress,
    ) -> Result<Arc<Desired>, Diagnostics> {
        let mut names = self.topology.names(&self.named_slots, current)?;
        for _ in 0..MAX_NAMING_ROUNDS {
            let mut desired = self.desired(current, progress, &names)?;
            let to_rename = self.slots_to_rename(&names, current, &desired, progress)?;
            if to_rename.is_empty() {
                if renames_existing_object(&names, current) {
                    self.check_repeatable(&desired, current, progress, &names)?;
                }
                return Ok(desired);
            }
            self.topology.rename(&mut names, &to_rename)?;

            // When predicting stock, stop here as it does: it renames a rotated template and the reference to it, but
            // does not run the patches again. A new object whose name was taken still needs another round.
            let all_exist = to_rename.iter().all(|it| current.objects.contains_key(it));
            if self.controller == Controller::Stock && all_exist {
                let objects = &mut Arc::make_mut(&mut desired).objects;
                let contract = self.topology.blueprint.contract;
                for slot in &to_rename {
                    base::relink(objects, slot, &names[slot], contract);
                }
                return Ok(desired);
            }
        }
        let message = format!("no free names were found in {MAX_NAMING_ROUNDS} tries");
        Err(self.error(Code::CannotName, message).into())
    }

    fn desired(
        &mut self,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<Arc<Desired>, Diagnostics> {
        if let Some(cached) = &self.last_desired
            && cached.names == *names
            && cached.progress == *progress
        {
            return Ok(cached.desired.clone());
        }
        let desired = Arc::new(self.topology.desired_with(current, progress, names)?);
        self.last_desired = Some(CachedDesired {
            names: names.clone(),
            progress: progress.clone(),
            desired: desired.clone(),
        });
        Ok(desired)
    }

    /// Refuses a patch that answers differently each time, because it would rotate its templates for ever. Inline
    /// patches and modules are deterministic, so only the edits of another extension need the check.
    fn check_repeatable(
        &self,
        desired: &Desired,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<(), Diagnostics> {
        if !desired.has_edits_by_other_extensions() {
            return Ok(());
        }
        let again = self.topology.desired_with(current, progress, names)?;
        for (slot, second) in &again.objects {
            let first = &desired.objects[slot];
            if first == second {
                continue;
            }
            let fields = json::differences(first, second, "");
            let patches = some_of(&again.patches_behind(slot, &fields));
            let message = format!(
                "the {slot} never settles: patch {patches} gives a different result each time"
            );
            return Err(self.error(Code::Unrepeatable, message).into());
        }
        Ok(())
    }

    fn slots_to_rename(
        &mut self,
        names: &Names,
        current: &Current,
        desired: &Desired,
        progress: &UpgradeProgress,
    ) -> Result<Vec<Slot>, Diagnostic> {
        let mut slots = Vec::new();
        for slot in names.keys() {
            if is_frozen(&slot.group, current, progress) {
                continue;
            }
            let wanted = &desired.objects[slot];
            let needs_new_name = match current.objects.get(slot) {
                Some(existing) if has_same_name(existing, wanted) => {
                    self.needs_rotation(slot, existing, wanted)?
                }
                _ => self.is_name_taken(slot, wanted)?,
            };
            if needs_new_name {
                slots.push(slot.clone());
            }
        }
        Ok(slots)
    }

    /// Whether the object in a slot must be replaced by one with a new name, instead of being updated.
    fn needs_rotation(
        &mut self,
        slot: &Slot,
        existing: &Arc<Value>,
        wanted: &Arc<Value>,
    ) -> Result<bool, Diagnostic> {
        if is_same_object(existing, wanted) {
            if !slot.rotates() {
                return Ok(false);
            }
            let difference = self.compare(slot, existing, wanted)?;
            return Ok(difference.is_some_and(|difference| difference.changes_spec()));
        }
        // The kind changes, which Cluster API allows only for a deployment's bootstrap template.
        if slot.rotates() && slot.part == Part::Bootstrap {
            return Ok(true);
        }
        let old = Key::of(existing);
        let new = Key::of(wanted);
        let message = format!(
            "the {slot} cannot change its kind from {}.{} to {}.{}",
            old.kind, old.group, new.kind, new.group
        );
        Err(self.error(Code::ForbiddenChange, message))
    }

    /// Whether an object that we cannot use already has the name that `wanted` is to be created with.
    fn is_name_taken(&mut self, slot: &Slot, wanted: &Arc<Value>) -> Result<bool, Diagnostic> {
        let key = Key::of(wanted);
        let found = self
            .objects
            .get(&key, Some(Object(wanted).version()))
            .map_err(|error| self.error(Code::Unreadable, format!("cannot read {key}: {error}")))?;
        let Some(found) = found else {
            return Ok(false);
        };
        if !self.is_from_interrupted_attempt(&found, wanted) {
            return Ok(true);
        }
        // Reusing our own object leaves no orphan. It can be updated in place, unless it is a template.
        if !slot.rotates() {
            return Ok(false);
        }
        let difference = self.ask_comparer(&found, wanted)?;
        Ok(difference.is_some_and(|difference| difference.changes_spec()))
    }

    /// Whether an earlier reconciliation created `found` for the same slot of this Cluster. An object that belongs to
    /// an earlier Cluster or worker of the same name does not count, as it will be deleted with its owner.
    fn is_from_interrupted_attempt(&self, found: &Value, wanted: &Value) -> bool {
        if is_deleting(found) {
            return false;
        }
        let found = Object(found);
        let wanted = Object(wanted);
        for key in keys::OWNERSHIP_LABELS {
            if found.has_label(key) != wanted.has_label(key)
                || found.label(key) != wanted.label(key)
            {
                return false;
            }
        }
        let cluster_uid = Object(self.topology.cluster.object()).uid();
        let is_earlier_owner = |owner: Reference<'_>| match owner.kind() {
            "Cluster" => owner.uid() != cluster_uid,
            // The present worker does not use this object yet, so any worker that owns it is an earlier one.
            "MachineDeployment" | "MachineSet" | "MachinePool" => true,
            _ => false,
        };
        !found.owner_references().any(is_earlier_owner)
    }

    /// The write that one slot needs, if any.
    fn action(
        &mut self,
        slot: &Slot,
        current: &Current,
        desired: &Desired,
        progress: &UpgradeProgress,
    ) -> Result<Option<Action>, Diagnostic> {
        // A health check is written even while its group waits, so that remediation can be turned off in an upgrade.
        let is_written_at_once =
            slot.part == Part::HealthCheck && current.objects.contains_key(&slot.group.main());
        if is_frozen(&slot.group, current, progress) && !is_written_at_once {
            return Ok(None);
        }

        let existing = current.objects.get(slot);
        let wanted = desired.objects.get(slot);
        if slot.group == Group::Cluster
            && let Some(wanted) = wanted
        {
            return Ok(self.cluster_action(wanted));
        }

        let mut difference = None;
        let change = match (existing, wanted) {
            (None, _) => Change::Create,
            (Some(_), None) => Change::Delete,
            (Some(existing), Some(wanted)) if !is_same_object(existing, wanted) => Change::Rotate,
            (Some(existing), Some(wanted)) => {
                difference = self.compare(slot, existing, wanted)?;
                if difference.is_none() {
                    return Ok(None);
                }
                Change::Update
            }
        };
        Ok(Some(Action {
            slot: slot.clone(),
            change,
            current: existing.cloned(),
            desired: wanted.cloned(),
            difference,
        }))
    }

    fn cluster_action(&self, wanted: &Value) -> Option<Action> {
        let current = applied_cluster_fields(self.topology.cluster.object());
        let desired = applied_cluster_fields(wanted);
        let difference = Difference::between(&current, &desired)?;
        Some(Action {
            slot: Group::Cluster.main(),
            change: Change::Update,
            current: Some(Arc::new(current)),
            desired: Some(Arc::new(desired)),
            difference: Some(Arc::new(difference)),
        })
    }

    fn compare(
        &mut self,
        slot: &Slot,
        current: &Arc<Value>,
        desired: &Arc<Value>,
    ) -> Result<Option<Arc<Difference>>, Diagnostic> {
        match self.simulated.get(slot) {
            Some(applied) if Arc::ptr_eq(applied, desired) => Ok(None),
            Some(applied) => Ok(Difference::between(applied, desired).map(Arc::new)),
            None => self.ask_comparer(current, desired),
        }
    }

    pub(super) fn ask_comparer(
        &mut self,
        current: &Arc<Value>,
        desired: &Arc<Value>,
    ) -> Result<Option<Arc<Difference>>, Diagnostic> {
        let key = Key::of(current);
        if let Some(comparisons) = self.comparisons.get(&key) {
            for cached in comparisons {
                if Arc::ptr_eq(&cached.current, current) && cached.desired == *desired {
                    return Ok(cached.difference.clone());
                }
            }
        }
        let difference = match self.comparer.compare(current, desired) {
            Ok(difference) => difference.map(Arc::new),
            Err(error) => {
                let message = format!("{key} cannot be updated: {error}");
                return Err(self.error(Code::Refused, message));
            }
        };
        let cached = CachedComparison {
            current: current.clone(),
            desired: desired.clone(),
            difference: difference.clone(),
        };
        self.comparisons.entry(key).or_default().push(cached);
        Ok(difference)
    }

    /// An error about the Cluster as a whole.
    pub(super) fn error(&self, code: Code, message: String) -> Diagnostic {
        code.error(message).at(self.topology.cluster.key(), "")
    }
}

fn renames_existing_object(names: &Names, current: &Current) -> bool {
    names
        .iter()
        .any(|(slot, new)| current.names.get(slot).is_some_and(|old| old != new))
}

fn applied_cluster_fields(cluster: &Value) -> Value {
    let mut applied = Value::Null;
    for path in APPLIED_CLUSTER_FIELDS {
        if let Some(value) = json::get(cluster, path) {
            json::set(&mut applied, path, value.clone());
        }
    }
    applied
}

fn has_same_name(a: &Value, b: &Value) -> bool {
    a["metadata"]["name"] == b["metadata"]["name"]
}

/// Whether two bodies are for the same object, whatever their API versions.
fn is_same_object(a: &Value, b: &Value) -> bool {
    if std::ptr::eq(a, b) {
        return true;
    }
    has_same_name(a, b)
        && Object(a).kind() == Object(b).kind()
        && Object(a).api_group() == Object(b).api_group()
}

/// Whether a group is left as it is, because it waits for its upgrade or is a worker that is being deleted.
fn is_frozen(group: &Group, current: &Current, progress: &UpgradeProgress) -> bool {
    if progress.waiting.contains_key(group) {
        return true;
    }
    matches!(group, Group::Worker(..)) && current.is_deleting(group)
}

/// A slot's place in the order of writes. An object is written after those that it refers to, and deleted before them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WriteOrder<'a> {
    stage: Stage,
    group: &'a Group,
    within_group: u8,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Infrastructure,
    ControlPlane,
    Cluster,
    WorkersThatStay,
    WorkersThatGo,
}

impl<'a> WriteOrder<'a> {
    fn of(slot: &'a Slot, desired: &Desired) -> Self {
        let stays = desired.objects.contains_key(&slot.group.main());
        let stage = match slot.group {
            Group::Infrastructure => Stage::Infrastructure,
            Group::ControlPlane => Stage::ControlPlane,
            Group::Cluster => Stage::Cluster,
            Group::Worker(..) if stays => Stage::WorkersThatStay,
            Group::Worker(..) => Stage::WorkersThatGo,
        };
        let within_group = if stays {
            match slot.part {
                Part::Machine => 0,
                Part::Bootstrap => 1,
                Part::Main => 2,
                Part::HealthCheck => 3,
            }
        } else {
            match slot.part {
                Part::HealthCheck => 0,
                Part::Main => 1,
                Part::Machine => 2,
                Part::Bootstrap => 3,
            }
        };
        Self {
            stage,
            group: &slot.group,
            within_group,
        }
    }
}
