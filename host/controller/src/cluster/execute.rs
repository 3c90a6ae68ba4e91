//! Carries out a plan, in its order, and stops at the first write that fails.

use capi_topology::{Action, Change, Group, Key, Objects, Part, Slot};
use kube::runtime::events::EventType;
use serde_json::{Value, json};

use super::{Pass, Work};
use crate::{
    api::Collection,
    dry_run::update_of,
    object::{has_finalizer, revision},
    term::Failure,
};

/// Held by a Cluster while its infrastructure cluster or control plane may exist without a reference, because then
/// nothing else would delete them with it. `capi-topology` owns it, so the apply that completes the references drops
/// it.
pub(super) const CREATING: &str = "capi-wasm/creating";

impl Pass<'_> {
    /// Says whether anything changed.
    pub(super) fn execute(&self, work: &Work) -> Result<bool, Failure> {
        let actions = &work.plan.actions;
        let on_cluster = actions.iter().find(|action| action.slot.group == Group::Cluster);
        let creates = |slot: Slot| actions.iter().any(|action| action.slot == slot && action.change == Change::Create);
        let creation =
            on_cluster.filter(|_| creates(Group::Infrastructure.main()) || creates(Group::ControlPlane.main()));
        if let Some(action) = creation {
            self.hold_while_creating(action, None)?;
        }

        let mut has_changed = false;
        for action in actions {
            match (self.carry_out(action), creation) {
                (Ok(is_change), _) => has_changed |= is_change,
                (Err(failure), Some(on_cluster)) if action.slot.group == Group::ControlPlane => {
                    // The stock controller would not know the infrastructure cluster by its name, and make another.
                    let reference = on_cluster.desired.as_ref().map(|desired| &desired["spec"]["infrastructureRef"]);
                    return self.hold_while_creating(on_cluster, reference).and(Err(failure));
                }
                (Err(failure), _) => return Err(failure),
            }
        }
        Ok(has_changed)
    }

    fn hold_while_creating(&self, on_cluster: &Action, infrastructure: Option<&Value>) -> Result<(), Failure> {
        let mut body = on_cluster.current.as_deref().cloned().unwrap_or_default();
        let infrastructure = infrastructure.filter(|reference| body["spec"]["infrastructureRef"] != **reference);
        if has_finalizer(&self.stored, CREATING) && infrastructure.is_none() {
            return Ok(());
        }
        body["metadata"]["finalizers"] = json!([CREATING]);
        if let Some(reference) = infrastructure {
            body["spec"]["infrastructureRef"] = reference.clone();
        }
        self.term.apply(&body).map(drop).map_err(|error| Failure(format!("cannot update {}: {error}", self.key)))
    }

    fn carry_out(&self, action: &Action) -> Result<bool, Failure> {
        let (slot, term) = (&action.slot, self.term);
        let (desired, current) = match (action.desired.as_deref(), action.current.as_deref()) {
            (Some(desired), current) => (desired, current),
            // What these refer to is swept once nothing uses it.
            (None, Some(current)) if matches!(slot.part, Part::Main | Part::HealthCheck) => {
                return self.delete(current).map(|()| true);
            }
            (None, _) => return Ok(false),
        };
        let key = Key::of(desired);
        let before = term.cache.get(&key, Some(&Collection::of(desired).version))?.map(|object| revision(&object));
        let (verb, applied) = match current.filter(|_| action.change == Change::Update) {
            Some(current) => {
                ("update", term.mend_managers(current).and_then(|()| term.apply(&update_of(current, desired))))
            }
            None => ("create", term.apply(desired)),
        };
        let applied = applied.map_err(|error| Failure(format!("cannot {verb} {key} (the {slot}): {error}")))?;
        self.comparison.settle(&applied, desired);

        // An earlier attempt may have done the same.
        let is_change = before != Some(revision(&applied));
        if is_change {
            let object = format!("{} {:?}", key.kind, key.name);
            match (action.change, current.map(Key::of)) {
                (Change::Update, _) => self.announce("TopologyUpdate", &format!("Updated {object}")),
                (_, Some(old)) => {
                    self.announce("TopologyCreate", &format!("Created {object} to replace {:?}", old.name))
                }
                (_, None) => self.announce("TopologyCreate", &format!("Created {object}")),
            }
        }
        Ok(is_change)
    }

    pub(super) fn delete(&self, object: &Value) -> Result<(), Failure> {
        let key = Key::of(object);
        self.term.delete(object).map_err(|error| Failure(format!("cannot delete {key}: {error}")))?;
        self.announce("TopologyDelete", &format!("Deleted {} {:?}", key.kind, key.name));
        Ok(())
    }

    fn announce(&self, reason: &str, note: &str) {
        tracing::info!(namespace = self.key.namespace, cluster = self.key.name, "{note}");
        self.term.record(&self.stored, EventType::Normal, reason, note);
    }
}
