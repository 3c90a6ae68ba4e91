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
    api::Metadata,
    json::{self, Strings, items, strings},
    keys,
    names::Names,
    upgrade::UpgradeProgress,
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
    slots.extend(
        blueprint
            .class
            .spec
            .machine_template()
            .map(|_| Group::ControlPlane.slot(Part::Machine)),
    );
    slots.extend(cluster.workers().flat_map(|(group, _)| {
        [Part::Main, Part::Bootstrap, Part::Machine].map(|part| group.slot(part))
    }));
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
    let reference = [reference_path(slot, contract).as_slice(), &["name"]].concat();
    for (slot, path) in [
        (slot, &["metadata", "name"][..]),
        (&slot.group.main(), &reference),
    ] {
        if let Some(object) = state.get_mut(slot) {
            json::set(Arc::make_mut(object), path, name);
        }
    }
}

impl Base<'_> {
    pub(crate) fn compute(&self) -> Result<State, Diagnostics> {
        let mut state = State::new();
        self.add_from_template(
            Group::Infrastructure.main(),
            &Metadata::default(),
            &mut state,
        );
        self.add_control_plane(&mut state)?;
        for (group, topology) in self.cluster.workers() {
            self.add_from_template(
                group.slot(Part::Bootstrap),
                &Metadata::default(),
                &mut state,
            );
            self.add_from_template(group.slot(Part::Machine), &Metadata::default(), &mut state);
            self.add_worker(&group, topology, &mut state);
        }
        self.add_cluster(&mut state);

        let generated = state
            .keys()
            .filter(|slot| !slot.rotates())
            .filter_map(|slot| {
                let source =
                    &self.blueprint.template(self.cluster, slot)?.stored["spec"]["template"];
                self.obstructed(slot, Obstacle::to_writing(source, &["metadata", "name"])?)
            });
        generated.collect::<Diagnostics>().check().map(|_| state)
    }

    /// An error in the template from which a slot's object is generated.
    fn obstructed(&self, slot: &Slot, obstacle: Obstacle) -> Option<Diagnostic> {
        let template = self.blueprint.template(self.cluster, slot)?;
        let error = Code::InvalidTemplate.error(format!(
            "{}: spec.template.{}",
            template.reference, obstacle.message
        ));
        let error = error.at(&template.key, format!("/spec/template{}", obstacle.pointer));
        Some(Diagnostic {
            cluster: Some(self.cluster.key().clone()),
            ..error
        })
    }

    fn add_cluster(&self, state: &mut State) {
        let mut cluster = self.cluster.object().clone();
        for (key, value) in self.ownership_labels(&Group::Cluster) {
            json::set(&mut cluster, &["metadata", "labels", &key], value);
        }
        let step = &["metadata", "annotations", keys::UPGRADE_STEP];
        match (&self.progress.step, self.blueprint.class.release) {
            (Some(version), _) => json::set(&mut cluster, step, version.as_str()),
            (None, Release::V1_13) => json::set(&mut cluster, step, ""),
            (None, Release::V1_14) => drop(json::remove(&mut cluster, step)),
        }
        json::set(
            &mut cluster,
            &["spec", "infrastructureRef"],
            reference(&state[&Group::Infrastructure.main()]),
        );
        json::set(
            &mut cluster,
            &["spec", "controlPlaneRef"],
            reference(&state[&Group::ControlPlane.main()]),
        );
        state.insert(Group::Cluster.main(), Arc::new(cluster));
    }

    /// A slot that rotates gets a copy of the template, and any other the object that the template describes.
    fn add_from_template(&self, slot: Slot, extra: &Metadata, state: &mut State) {
        let Some(template) = self.blueprint.template(self.cluster, &slot) else {
            return;
        };
        let (source, kind) = match slot.rotates() {
            true => (&template.stored, template.reference.kind.as_str()),
            false => (
                &template.stored["spec"]["template"],
                template.reference.object_kind(),
            ),
        };

        let mut labels = metadata_map(&source["metadata"]["labels"]);
        labels.extend(extra.labels.clone());
        labels.extend(self.ownership_labels(&slot.group));
        let mut annotations = metadata_map(&source["metadata"]["annotations"]);
        annotations.extend(extra.annotations.clone());
        annotations.insert(keys::CLONED_FROM_NAME.into(), template.key.name.clone());
        annotations.insert(
            keys::CLONED_FROM_GROUP_KIND.into(),
            format!("{}.{}", template.key.kind, template.key.group),
        );
        if slot.rotates() {
            annotations.remove(keys::LAST_APPLIED);
        }

        let given = |field: &str| source[field].as_str().filter(|text| !text.is_empty());
        let mut object = json!({
            "apiVersion": given("apiVersion").unwrap_or(&template.reference.api_version),
            "kind": given("kind").unwrap_or(kind),
            "metadata": {"name": self.names[&slot], "namespace": self.namespace(), "labels": labels, "annotations": annotations},
        });
        if let Some(spec) = source.get("spec") {
            object["spec"] = spec.clone();
        }
        self.add(slot, object, state);
    }

    fn add(&self, slot: Slot, mut object: Value, state: &mut State) {
        if let Some(owner) = self.owner(&slot) {
            object["metadata"]["ownerReferences"] = json!([owner]);
        }
        state.insert(slot, Arc::new(object));
    }

    /// Other controllers set the owners of main objects. Until they do, stock lends the first two a Secret as owner.
    fn owner(&self, slot: &Slot) -> Option<Value> {
        let name = &self.cluster.key().name;
        if slot.part == Part::Main {
            let owners = items(&self.current.objects.get(slot)?["metadata"]["ownerReferences"]);
            return owners
                .iter()
                .find(|owner| owner["kind"] == "Secret" && owner["name"] == format!("{name}-shim"))
                .cloned();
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
    entries
        .as_object()?
        .iter()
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
