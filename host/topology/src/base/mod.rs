//! The base topology: every object as the class and the Cluster make it, before any patch.

mod control_plane;
mod health_check;
mod obstacles;
mod worker;

use std::sync::Arc;

use capi_kinds::Release;
pub(crate) use control_plane::owned_fields;
pub(crate) use obstacles::{Obstacle, drop_obstructing_nulls};
use serde_json::{Value, json};

use crate::{
    Blueprint, Cluster, Code, Contract, Current, Diagnostic, Diagnostics, Group, Key, Part, Slot,
    State,
    api::ObjectMeta,
    blueprint::ClassTemplate,
    json::{self, Strings, strings},
    keys,
    names::Names,
    upgrade::UpgradeProgress,
    view::{Object, Reference},
};

/// Everything that decides the base topology.
pub(crate) struct Base<'a> {
    pub(crate) blueprint: &'a Blueprint,
    pub(crate) cluster: &'a Cluster,
    pub(crate) current: &'a Current,
    pub(crate) progress: &'a UpgradeProgress,
    pub(crate) names: &'a Names,
}

/// The slots that need a name of their own.
pub(crate) fn named_slots(blueprint: &Blueprint, cluster: &Cluster) -> Vec<Slot> {
    let mut slots = vec![Group::Infrastructure.main(), Group::ControlPlane.main()];
    if blueprint.class.spec.machine_template().is_some() {
        slots.push(Group::ControlPlane.slot(Part::Machine));
    }
    for (group, _) in cluster.workers() {
        for part in [Part::Main, Part::Bootstrap, Part::Machine] {
            slots.push(group.slot(part));
        }
    }
    slots.sort();
    slots
}

/// Where a group's main object refers to its bootstrap or machine `slot`.
pub(crate) fn reference_path(slot: &Slot, contract: Contract) -> Vec<&'static str> {
    match (&slot.group, slot.part) {
        (Group::ControlPlane, _) => control_plane::machine_ref_path(contract),
        (_, Part::Bootstrap) => vec!["spec", "template", "spec", "bootstrap", "configRef"],
        _ => vec!["spec", "template", "spec", "infrastructureRef"],
    }
}

/// Renames a template and the reference to it.
pub(crate) fn relink(state: &mut State, slot: &Slot, name: &str, contract: Contract) {
    if let Some(template) = state.get_mut(slot) {
        json::set(Arc::make_mut(template), &["metadata", "name"], name);
    }
    if let Some(main) = state.get_mut(&slot.group.main()) {
        let mut path = reference_path(slot, contract);
        path.push("name");
        json::set(Arc::make_mut(main), &path, name);
    }
}

impl Base<'_> {
    pub(crate) fn compute(&self) -> Result<State, Diagnostics> {
        let no_metadata = ObjectMeta::default();
        let mut state = State::new();
        self.add_from_template(Group::Infrastructure.main(), &no_metadata, &mut state);
        self.add_control_plane(&mut state)?;
        for (group, topology) in self.cluster.workers() {
            self.add_from_template(group.slot(Part::Bootstrap), &no_metadata, &mut state);
            self.add_from_template(group.slot(Part::Machine), &no_metadata, &mut state);
            self.add_worker(&group, topology, &mut state);
        }
        self.add_cluster(&mut state);
        self.check_nameable(&state)?;
        Ok(state)
    }

    /// Cluster API cannot name an object that it generates if the `metadata` in its template is not a map.
    fn check_nameable(&self, state: &State) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::default();
        for slot in state.keys() {
            if slot.rotates() {
                continue;
            }
            let Some(template) = self.blueprint.template(self.cluster, slot) else {
                continue;
            };
            let source = &template.stored["spec"]["template"];
            if let Some(obstacle) = Obstacle::to_writing(source, &["metadata", "name"])
                && let Some(error) = self.template_error(slot, obstacle)
            {
                errors.push(error);
            }
        }
        errors.check()?;
        Ok(())
    }

    /// Reports an obstacle in a slot's object as an error in the template from which that is generated.
    fn template_error(&self, slot: &Slot, obstacle: Obstacle) -> Option<Diagnostic> {
        let template = self.blueprint.template(self.cluster, slot)?;
        let message = format!("{}: spec.template.{}", template.reference, obstacle.message);
        let pointer = format!("/spec/template{}", obstacle.pointer);
        let mut error = Code::InvalidTemplate
            .error(message)
            .at(&template.key, pointer);
        error.cluster = Some(self.cluster.key().clone());
        Some(error)
    }

    fn add_cluster(&self, state: &mut State) {
        let mut cluster = self.cluster.object().clone();
        for (key, value) in self.ownership_labels(&Group::Cluster) {
            json::set(&mut cluster, &["metadata", "labels", &key], value);
        }

        let step_path = &["metadata", "annotations", keys::UPGRADE_STEP];
        if let Some(version) = &self.progress.step {
            json::set(&mut cluster, step_path, version.as_str());
        } else if self.blueprint.class.release >= Release::V1_14 {
            json::remove(&mut cluster, step_path);
        } else {
            json::set(&mut cluster, step_path, "");
        }

        let infrastructure = reference(&state[&Group::Infrastructure.main()]);
        json::set(&mut cluster, &["spec", "infrastructureRef"], infrastructure);
        let control_plane = reference(&state[&Group::ControlPlane.main()]);
        json::set(&mut cluster, &["spec", "controlPlaneRef"], control_plane);
        state.insert(Group::Cluster.main(), Arc::new(cluster));
    }

    /// A slot that rotates gets a copy of its template. Any other slot gets the object that its template describes.
    fn add_from_template(&self, slot: Slot, extra: &ObjectMeta, state: &mut State) {
        let Some(template) = self.blueprint.template(self.cluster, &slot) else {
            return;
        };
        let mut source = &template.stored;
        let mut kind = template.reference.kind.as_str();
        if !slot.rotates() {
            source = &template.stored["spec"]["template"];
            kind = template.reference.object_kind();
        }

        let given = |field: &str| source[field].as_str().filter(|text| !text.is_empty());
        let mut object = json!({
            "apiVersion": given("apiVersion").unwrap_or(&template.reference.api_version),
            "kind": given("kind").unwrap_or(kind),
        });
        object["metadata"] = self.metadata(&slot, template, &source["metadata"], extra);
        if let Some(spec) = source.get("spec") {
            object["spec"] = spec.clone();
        }
        self.add(slot, object, state);
    }

    /// The template's labels and annotations, then `extra`, and then the topology's own. The later ones win.
    fn metadata(
        &self,
        slot: &Slot,
        template: &ClassTemplate,
        in_template: &Value,
        extra: &ObjectMeta,
    ) -> Value {
        let mut labels = metadata_map(&in_template["labels"]);
        labels.extend(extra.labels.clone());
        labels.extend(self.ownership_labels(&slot.group));

        let mut annotations = metadata_map(&in_template["annotations"]);
        annotations.extend(extra.annotations.clone());
        if !template.reference.is_inline {
            let group_kind = format!("{}.{}", template.key.kind, template.key.group);
            annotations.insert(keys::CLONED_FROM_NAME.into(), template.key.name.clone());
            annotations.insert(keys::CLONED_FROM_GROUP_KIND.into(), group_kind);
        }
        if slot.rotates() {
            annotations.remove(keys::LAST_APPLIED);
        }
        json!({
            "name": self.names[slot],
            "namespace": self.namespace(),
            "labels": labels,
            "annotations": annotations,
        })
    }

    fn add(&self, slot: Slot, mut object: Value, state: &mut State) {
        if let Some(owner) = self.owner_reference(&slot) {
            object["metadata"]["ownerReferences"] = json!([owner]);
        }
        state.insert(slot, Arc::new(object));
    }

    /// The Cluster owns everything but the main objects, whose owners other controllers set. Until they do, stock makes
    /// a "shim" Secret the owner of the infrastructure cluster and the control plane, and we keep that reference.
    fn owner_reference(&self, slot: &Slot) -> Option<Value> {
        let name = &self.cluster.key().name;
        if slot.part == Part::Main {
            let existing = self.current.objects.get(slot)?;
            let shim_name = format!("{name}-shim");
            let is_shim =
                |owner: &Reference<'_>| owner.kind() == "Secret" && owner.name() == shim_name;
            let shim = Object(existing).owner_references().find(is_shim)?;
            return Some(shim.0.clone());
        }
        let uid = self.cluster.object()["metadata"].get("uid")?;
        Some(json!({"apiVersion": keys::API_VERSION, "kind": "Cluster", "name": name, "uid": uid}))
    }

    fn ownership_labels(&self, group: &Group) -> Strings {
        let mut labels = Strings::from([
            (keys::CLUSTER_NAME.into(), self.cluster.key().name.clone()),
            (keys::OWNED.into(), String::new()),
        ]);
        if let Group::Worker(kind, name) = group {
            labels.insert(kind.name_label().into(), name.to_string());
        }
        labels
    }

    fn namespace(&self) -> &str {
        &self.cluster.key().namespace
    }
}

/// The first of these labels or annotations that is neither text nor null. Cluster API then drops them all.
pub(crate) fn unreadable_entry(entries: &Value) -> Option<&String> {
    json::fields(entries)
        .find(|(_, value)| !value.is_string() && !value.is_null())
        .map(|(key, _)| key)
}

fn metadata_map(entries: &Value) -> Strings {
    if unreadable_entry(entries).is_some() {
        Strings::new()
    } else {
        strings(entries)
    }
}

/// A v1beta2 reference, which leaves the version to the CRD's contract labels.
fn reference(object: &Value) -> Value {
    let key = Key::of(object);
    json!({"apiGroup": key.group, "kind": key.kind, "name": key.name})
}
