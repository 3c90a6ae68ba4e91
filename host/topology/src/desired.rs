//! A Cluster's desired topology, and where each of its fields came from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_budget::Budget;
use capi_hooks::{Extensions, Provenance};
use serde_json::Value;

use crate::{
    Author, Blueprint, Cluster, Code, Current, Diagnostic, Diagnostics, Group, Origin, Release,
    Skip, Slot, State, UpgradeProgress, Wait,
    admission::worker_version,
    base::{self, Base},
    budget, json,
    names::{self, Names},
    patch::{Pipeline, Route, Trace},
    pitfalls,
};

#[derive(Clone, Debug, Default)]
pub struct Desired {
    /// The Cluster's slot holds the whole Cluster. Every other object is exactly the body that is applied.
    pub objects: State,
    pub warnings: Diagnostics,
    /// The patches and definitions that did not apply, and why.
    pub skips: Vec<Skip>,
    /// The digest of each patch's module.
    pub modules: BTreeMap<String, String>,
    pub(crate) lineages: BTreeMap<Slot, Lineage>,
    pub(crate) release: Release,
}

/// What one Cluster's topology is computed from.
#[derive(Clone, Copy)]
pub struct Topology<'a> {
    pub blueprint: &'a Blueprint,
    pub cluster: &'a Cluster,
    pub extensions: &'a dyn Extensions,
}

impl Topology<'_> {
    /// What the next reconciliation wants, with existing objects under the names that they have.
    pub fn desired(&self, current: &Current) -> Result<Desired, Diagnostics> {
        let progress = UpgradeProgress::compute(self, current)?;
        let slots = base::named_slots(self.blueprint, self.cluster);
        let names = self.names(&slots, current)?;
        self.desired_with(current, &progress, &names)
    }

    /// Builds the base topology with these versions and names, and runs the patches on it.
    pub(crate) fn desired_with(
        &self,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<Desired, Diagnostics> {
        let budget = self.blueprint.class().budget();
        self.pay_for_template_copies(names, &budget)?;
        let base = Base {
            blueprint: self.blueprint,
            cluster: self.cluster,
            current,
            progress,
            names,
        };
        let pipeline = Pipeline::new(self.blueprint, self.cluster, base.compute()?, budget);
        let mut desired = pipeline.run(self.extensions)?;
        desired.release = self.blueprint.class.release;
        self.leave_out_refused_workers(&mut desired, current, progress);
        let pitfalls = pitfalls::warnings(self.cluster, current, &desired);
        desired.warnings.extend(pitfalls);
        desired
            .warnings
            .extend(worker_version::warnings(self.cluster));
        Ok(desired)
    }

    fn pay_for_template_copies(&self, names: &Names, budget: &Budget) -> Result<(), Diagnostics> {
        let mut bytes = 0;
        for slot in names.keys() {
            if let Some(template) = self.blueprint.template(self.cluster, slot) {
                // Each template is copied for its object, and again for patches to edit.
                bytes += 2 * template.weight;
            }
        }
        budget.keep(bytes).map_err(|limit| {
            let key = self.cluster.key();
            let error = budget::refusal(limit, "Cluster")
                .led_by("copying the templates for all its workers")
                .at(key, "/spec/topology/workers");
            Diagnostics::from(error).of_cluster(key)
        })
    }

    /// Warns of each worker that its webhook would refuse, and drops its objects if it does not exist yet.
    fn leave_out_refused_workers(
        &self,
        desired: &mut Desired,
        current: &Current,
        progress: &UpgradeProgress,
    ) {
        for (group, wait) in &progress.waiting {
            let Wait::Refused(reason) = wait else {
                continue;
            };
            let message = if current.objects.contains_key(&group.main()) {
                format!("{group} is not updated: {reason}")
            } else {
                desired.objects.retain(|slot, _| slot.group != *group);
                format!("{group} is not created: {reason}")
            };
            let warning = Code::WorkerRefused.warning(message);
            let warning = warning.at(self.cluster.key(), "/spec/topology/workers");
            desired.warnings.push(warning);
        }
    }

    /// The name that each of these slots has now or, if it has none, its first name.
    pub(crate) fn names(&self, slots: &[Slot], current: &Current) -> Result<Names, Diagnostic> {
        let mut names = Names::new();
        let mut unnamed = Vec::new();
        for slot in slots {
            if let Some(name) = current.names.get(slot) {
                names.insert(slot.clone(), name.clone());
            } else {
                unnamed.push(slot.clone());
            }
        }
        self.rename(&mut names, &unnamed)?;
        Ok(names)
    }

    /// Gives each of these slots its next name. Long names are cut to the same start, so two slots of one topology
    /// can derive the same name, and the second then takes the one after that.
    pub(crate) fn rename(&self, names: &mut Names, slots: &[Slot]) -> Result<(), Diagnostic> {
        if slots.is_empty() {
            return Ok(());
        }
        let mut slots_by_name = BTreeMap::<String, Vec<Slot>>::new();
        for (slot, name) in names.iter() {
            let holders = slots_by_name.entry(name.clone()).or_default();
            holders.push(slot.clone());
        }

        let budget = self.blueprint.class().budget();
        for slot in slots {
            let mut name = names.get(slot).cloned().unwrap_or_default();
            if let Some(holders) = slots_by_name.get_mut(&name) {
                holders.retain(|holder| holder != slot);
            }
            loop {
                name = self.next_name(slot, &name, &budget)?;
                let holders = slots_by_name.entry(name.clone()).or_default();
                let is_taken = holders.iter().any(|other| names::may_clash(slot, other));
                if !is_taken {
                    holders.push(slot.clone());
                    break;
                }
            }
            names.insert(slot.clone(), name);
        }
        Ok(())
    }

    fn next_name(&self, slot: &Slot, name: &str, budget: &Budget) -> Result<String, Diagnostic> {
        let next = names::derive(self.blueprint.class(), self.cluster, slot, name, budget)?;
        if next == name {
            let error =
                Code::CannotName.error(format!("cannot name the {slot}: {name:?} is taken"));
            let help = "put {{ .random }} in the class's naming template".to_owned();
            return Err(error.help(help).at(self.cluster.key(), ""));
        }
        Ok(next)
    }
}

impl Desired {
    pub(crate) fn cluster(&self) -> &Value {
        &self.objects[&Group::Cluster.main()]
    }

    /// Where the field at `pointer` of a slot's object came from.
    pub fn origin(&self, slot: &Slot, pointer: &str) -> Origin {
        match self.lineages.get(slot) {
            Some(lineage) => lineage.origin(pointer),
            None => Origin::Topology,
        }
    }

    /// The names of the patches that edited a slot's template, in order.
    pub fn patches(&self, slot: &Slot) -> Vec<&str> {
        let Some(lineage) = self.lineages.get(slot) else {
            return Vec::new();
        };
        let authors = lineage.trace.editors_within("");
        let mut names: Vec<&str> = authors.map(|author| author.patch.as_str()).collect();
        names.dedup();
        names
    }

    /// The sorted names of the patches that set or removed any of these fields, or anything inside them.
    pub(crate) fn patches_behind(&self, slot: &Slot, pointers: &[String]) -> Vec<String> {
        let Some(lineage) = self.lineages.get(slot) else {
            return Vec::new();
        };
        let mut names = BTreeSet::new();
        for pointer in pointers {
            for author in lineage.authors(pointer) {
                names.insert(author.patch.clone());
            }
        }
        Vec::from_iter(names)
    }

    /// Whether a Runtime Extension that is not one of our modules edited any template.
    pub(crate) fn has_edits_by_other_extensions(&self) -> bool {
        self.lineages
            .values()
            .flat_map(|lineage| lineage.trace.editors_within(""))
            .any(|author| matches!(author.provenance, Some(Provenance::Extension { .. })))
    }

    /// What patches removed from a slot's object: by whom, where it was, and its value.
    pub fn removals(&self, slot: &Slot) -> Vec<(&Author, String, &Value)> {
        let Some(lineage) = self.lineages.get(slot) else {
            return Vec::new();
        };
        let mut removals = Vec::new();
        for removal in lineage.trace.removals() {
            if let Some(in_object) = lineage.pointer_in_object(removal.pointer) {
                removals.push((removal.author, in_object, removal.value));
            }
        }
        removals
    }
}

/// How an object derives from its template.
#[derive(Clone, Debug)]
pub(crate) struct Lineage {
    /// The edits that patches made to the template.
    pub(crate) trace: Trace,
    /// The fields that are copied from the patched template to the object.
    pub(crate) routes: Vec<Route>,
    /// Pointers to the fields of the object that the topology sets, whatever patches do.
    pub(crate) owned: Vec<String>,
    /// The object is a copy of the template, and not the object that the template describes.
    pub(crate) is_template: bool,
}

impl Lineage {
    fn is_owned(&self, pointer: &str) -> bool {
        self.owned
            .iter()
            .any(|owned| json::below(pointer, owned).is_some())
    }

    /// Where a field of the object is in the patched template, if patches can reach it.
    fn pointer_in_template(&self, in_object: &str) -> Option<String> {
        if self.is_owned(in_object) {
            return None;
        }
        self.routes
            .iter()
            .find_map(|route| move_pointer(in_object, &route.in_object, &route.in_template))
    }

    /// Where a field of the patched template is in the object, if it is copied there.
    fn pointer_in_object(&self, in_template: &str) -> Option<String> {
        self.routes
            .iter()
            .find_map(|route| move_pointer(in_template, &route.in_template, &route.in_object))
    }

    pub(crate) fn origin(&self, pointer: &str) -> Origin {
        if let Some(in_template) = self.pointer_in_template(pointer) {
            return self.trace.origin(&in_template);
        }
        // No patch can reach the field, but the base topology may have copied it from the template.
        let is_copied = ["/spec/", "/metadata/labels/", "/metadata/annotations/"]
            .iter()
            .any(|part| pointer.starts_with(part));
        if !is_copied || self.is_owned(pointer) {
            return Origin::Topology;
        }
        let in_template = if self.is_template {
            pointer.to_owned()
        } else {
            format!("/spec/template{pointer}")
        };
        match self.trace.unpatched_origin(in_template) {
            origin @ Origin::Template(_) => origin,
            _ => Origin::Topology,
        }
    }

    /// Those who wrote a field of the object or anything inside it, in the order in which they wrote.
    pub(crate) fn authors(&self, pointer: &str) -> Vec<Arc<Author>> {
        let Some(in_template) = self.pointer_in_template(pointer) else {
            return Vec::new();
        };
        let mut authors = Vec::new();
        if let Origin::Patch(author, _) = self.trace.origin(&in_template) {
            authors.push(author);
        }
        authors.extend(self.trace.editors_within(&in_template).cloned());
        authors.dedup();
        authors
    }
}

/// Replaces the start of a pointer. Returns `None` if it does not start with `old_start`.
fn move_pointer(pointer: &str, old_start: &[&str], new_start: &[&str]) -> Option<String> {
    let rest = json::below(pointer, &json::pointer(old_start))?;
    Some(json::pointer(new_start) + rest)
}
