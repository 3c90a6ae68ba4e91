//! A Cluster's desired topology, and where each of its fields came from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_hooks::{Extensions, Provenance};
use serde_json::Value;

use crate::{
    Author, Blueprint, Cluster, Code, Current, Diagnostic, Diagnostics, Origin, Skip, Slot, State,
    UpgradeProgress, Wait,
    base::{self, Base},
    budget, json,
    names::{self, Names},
    patch::{Pipeline, Route, Trace},
};

#[derive(Clone, Debug, Default)]
pub struct Desired {
    /// The Cluster is whole. Every other object is exactly what is applied.
    pub objects: State,
    pub warnings: Diagnostics,
    pub skips: Vec<Skip>,
    /// The digest of each patch's module.
    pub modules: BTreeMap<String, String>,
    pub(crate) lineages: BTreeMap<Slot, Lineage>,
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
        self.desired_with(
            current,
            &UpgradeProgress::compute(self, current)?,
            &self.names(&base::named_slots(self.blueprint, self.cluster), current)?,
        )
    }

    pub(crate) fn desired_with(
        &self,
        current: &Current,
        progress: &UpgradeProgress,
        names: &Names,
    ) -> Result<Desired, Diagnostics> {
        let Self {
            blueprint,
            cluster,
            extensions,
        } = *self;
        // Each template is copied for its object, and again for patches to edit.
        let budget = blueprint.class().budget();
        let copies = names
            .keys()
            .filter_map(|slot| blueprint.template(cluster, slot))
            .map(|it| 2 * it.weight);
        budget.keep(copies.sum()).map_err(|limit| {
            let error = budget::refusal(limit, "Cluster")
                .led_by("copying the templates for all its workers");
            Diagnostics::from(error.at(cluster.key(), "/spec/topology/workers"))
                .of_cluster(cluster.key())
        })?;
        let base = Base {
            blueprint,
            cluster,
            current,
            progress,
            names,
        }
        .compute()?;
        let mut desired = Pipeline::new(blueprint, cluster, base, budget).run(extensions)?;
        for (group, wait) in &progress.waiting {
            let Wait::Refused(reason) = wait else {
                continue;
            };
            let exists = current.objects.contains_key(&group.main());
            desired
                .objects
                .retain(|slot, _| exists || slot.group != *group);
            let warning = Code::WorkerRefused.warning(format!(
                "{group} is not {}: {reason}",
                if exists { "updated" } else { "created" }
            ));
            desired
                .warnings
                .push(warning.at(cluster.key(), "/spec/topology/workers"));
        }
        Ok(desired)
    }

    pub(crate) fn names(&self, slots: &[Slot], current: &Current) -> Result<Names, Diagnostic> {
        let mut names: Names = slots
            .iter()
            .filter_map(|slot| Some((slot.clone(), current.names.get(slot)?.clone())))
            .collect();
        let unnamed: Vec<Slot> = slots
            .iter()
            .filter(|slot| !names.contains_key(slot))
            .cloned()
            .collect();
        self.rename(&mut names, &unnamed)?;
        Ok(names)
    }

    /// Moves slots on to their next names. Long names are cut to the same start, so those of one topology can collide.
    pub(crate) fn rename(&self, names: &mut Names, slots: &[Slot]) -> Result<(), Diagnostic> {
        let mut holders = BTreeMap::<String, Vec<Slot>>::new();
        for (slot, name) in names.iter().filter(|_| !slots.is_empty()) {
            holders.entry(name.clone()).or_default().push(slot.clone());
        }
        let budget = self.blueprint.class().budget();
        for slot in slots {
            let mut name = names.get(slot).cloned().unwrap_or_default();
            holders
                .entry(name.clone())
                .or_default()
                .retain(|holder| holder != slot);
            loop {
                let next =
                    names::derive(self.blueprint.class(), self.cluster, slot, &name, &budget)?;
                if next == name {
                    let error = Code::CannotName
                        .error(format!("cannot name the {slot}: {name:?} is taken"));
                    let help = "put {{ .random }} in the class's naming template".to_owned();
                    return Err(error.help(help).at(self.cluster.key(), ""));
                }
                name = next;
                if !holders
                    .get(&name)
                    .into_iter()
                    .flatten()
                    .any(|other| names::may_clash(slot, other))
                {
                    break;
                }
            }
            holders.entry(name.clone()).or_default().push(slot.clone());
            names.insert(slot.clone(), name);
        }
        Ok(())
    }
}

impl Desired {
    /// Where the field at `pointer` of a slot's object came from.
    pub fn origin(&self, slot: &Slot, pointer: &str) -> Origin {
        self.lineages
            .get(slot)
            .map_or(Origin::Topology, |lineage| lineage.origin(pointer))
    }

    /// The names of the patches that edited a slot's template, in order.
    pub fn patches(&self, slot: &Slot) -> Vec<&str> {
        let authors = self
            .lineages
            .get(slot)
            .into_iter()
            .flat_map(|lineage| lineage.trace.editors_within(""));
        let mut names: Vec<&str> = authors.map(|author| author.patch.as_str()).collect();
        names.dedup();
        names
    }

    /// The names of the patches that set or removed any of these fields, or anything inside them.
    pub(crate) fn patches_behind(&self, slot: &Slot, pointers: &[String]) -> Vec<String> {
        let Some(lineage) = self.lineages.get(slot) else {
            return Vec::new();
        };
        let authors = pointers.iter().flat_map(|pointer| lineage.authors(pointer));
        authors
            .map(|author| author.patch.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Whether an extension outside the sandbox, which alone can be unrepeatable, had a hand in it.
    pub(crate) fn has_foreign_edits(&self) -> bool {
        let mut authors = self
            .lineages
            .values()
            .flat_map(|lineage| lineage.trace.editors_within(""));
        authors.any(|author| matches!(author.provenance, Some(Provenance::Extension { .. })))
    }

    /// What patches removed from a slot's object: by whom, where it was, and its value.
    pub fn removals(&self, slot: &Slot) -> Vec<(&Author, String, &Value)> {
        let Some(lineage) = self.lineages.get(slot) else {
            return Vec::new();
        };
        let in_object = |pointer| {
            lineage
                .routes
                .iter()
                .find_map(|(from, to)| reroute(pointer, from, to))
        };
        lineage
            .trace
            .removals()
            .filter_map(|(author, pointer, value)| Some((&**author, in_object(pointer)?, value)))
            .collect()
    }
}

/// How an object derives from its template.
#[derive(Clone, Debug)]
pub(crate) struct Lineage {
    pub(crate) trace: Trace,
    pub(crate) routes: Vec<Route>,
    /// Pointers into the object that the topology set, whatever patches did.
    pub(crate) owned: Vec<String>,
    pub(crate) is_template: bool,
}

impl Lineage {
    fn is_owned(&self, pointer: &str) -> bool {
        self.owned
            .iter()
            .any(|owned| json::below(pointer, owned).is_some())
    }

    /// Where a field of the object is in the patched template, if patches can reach it.
    fn patchable(&self, pointer: &str) -> Option<String> {
        self.routes
            .iter()
            .find_map(|(from, to)| reroute(pointer, to, from))
            .filter(|_| !self.is_owned(pointer))
    }

    pub(crate) fn origin(&self, pointer: &str) -> Origin {
        if let Some(in_template) = self.patchable(pointer) {
            return self.trace.origin(&in_template);
        }
        let in_template = if self.is_template {
            pointer.to_owned()
        } else {
            format!("/spec/template{pointer}")
        };
        let is_copied = ["/spec/", "/metadata/labels/", "/metadata/annotations/"]
            .iter()
            .any(|part| pointer.starts_with(part));
        match self.trace.unpatched_origin(in_template) {
            origin @ Origin::Template(_) if is_copied && !self.is_owned(pointer) => origin,
            _ => Origin::Topology,
        }
    }

    /// In the order in which they wrote.
    pub(crate) fn authors(&self, pointer: &str) -> Vec<Arc<Author>> {
        let Some(in_template) = self.patchable(pointer) else {
            return Vec::new();
        };
        let mut authors = match self.trace.origin(&in_template) {
            Origin::Patch(author, _) => vec![author],
            _ => Vec::new(),
        };
        authors.extend(self.trace.editors_within(&in_template).cloned());
        authors.dedup();
        authors
    }
}

fn reroute(pointer: &str, from: &[&str], to: &[&str]) -> Option<String> {
    Some(json::pointer(to) + json::below(pointer, &json::pointer(from))?)
}
