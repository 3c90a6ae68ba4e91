//! Reads a Cluster's objects by following references alone, with no class to say what to expect.

use std::sync::Arc;

use serde_json::Value;

use super::{CannotHold, StockCall};
use crate::{
    Contract, Current, Group, Key, Objects, Part, ReadError, Slot, WorkerKind, base, is_deleting,
    json, keys,
    view::{ClusterObject, Object, Reference},
};

impl Current {
    /// Reads each object at the API version that its provider's contract names. `None` if one that is referred to is
    /// missing, as it can be from a cache while a template rotates.
    pub fn by_references(
        cluster: &Value,
        objects: &dyn Objects,
    ) -> Result<Option<Self>, ReadError> {
        let mut follower = Follower::new(cluster, objects, None);
        follower.read()?;
        if follower.missing.is_some() {
            return Ok(None);
        }
        Ok(Some(follower.current))
    }
}

impl StockCall {
    /// Reads each object at the API version of its template, as stock does, so that the two can be compared.
    pub fn read_current(
        &self,
        cluster: &Value,
        objects: &dyn Objects,
    ) -> Result<Current, CannotHold> {
        let mut follower = Follower::new(cluster, objects, Some(self));
        follower.read()?;
        if let Some(missing) = follower.missing {
            return Err(ReadError(format!("{missing} is missing")).into());
        }
        Ok(follower.current)
    }
}

struct Follower<'a> {
    cluster: &'a Value,
    objects: &'a dyn Objects,
    call: Option<&'a StockCall>,
    current: Current,
    missing: Option<Key>,
}

impl<'a> Follower<'a> {
    fn new(cluster: &'a Value, objects: &'a dyn Objects, call: Option<&'a StockCall>) -> Self {
        Self {
            cluster,
            objects,
            call,
            current: Current::default(),
            missing: None,
        }
    }

    fn read(&mut self) -> Result<(), ReadError> {
        let cluster = ClusterObject(self.cluster);
        if let Some(reference) = cluster.infrastructure_ref() {
            self.follow(Group::Infrastructure.main(), reference)?;
        }
        if let Some(reference) = cluster.control_plane_ref()
            && let Some(control_plane) = self.follow(Group::ControlPlane.main(), reference)?
        {
            self.follow_part(Group::ControlPlane.slot(Part::Machine), &control_plane)?;
        }
        for kind in WorkerKind::ALL {
            for worker in self
                .objects
                .of_cluster(kind.kind(), &Key::of(self.cluster))?
            {
                self.add_worker(kind, worker)?;
            }
        }
        Ok(())
    }

    fn add_worker(&mut self, kind: WorkerKind, worker: Arc<Value>) -> Result<(), ReadError> {
        let Some(name) = Object(&worker).label(kind.name_label()) else {
            return Ok(());
        };
        if !Object(&worker).has_label(keys::OWNED) {
            return Ok(());
        }
        let group = Group::Worker(kind, name.into());
        if !is_deleting(&worker) {
            self.follow_part(group.slot(Part::Bootstrap), &worker)?;
            self.follow_part(group.slot(Part::Machine), &worker)?;
        }
        self.current.insert(group.main(), worker);
        Ok(())
    }

    /// A hosted control plane has no such reference.
    fn follow_part(&mut self, slot: Slot, main: &Value) -> Result<(), ReadError> {
        if let Some(path) = reference_path(&slot, main) {
            let reference = json::get(main, &path).unwrap_or_default();
            self.follow(slot, Reference(reference))?;
        }
        Ok(())
    }

    fn follow(
        &mut self,
        slot: Slot,
        reference: Reference<'_>,
    ) -> Result<Option<Arc<Value>>, ReadError> {
        let key = reference.key(Object(self.cluster).namespace());
        let found = self.objects.get(&key, self.version_in_call(&slot, &key))?;
        match &found {
            Some(object) => self.current.insert(slot, object.clone()),
            None => self.missing = Some(key),
        }
        Ok(found)
    }

    fn version_in_call(&self, slot: &Slot, key: &Key) -> Option<&'a str> {
        let template = Object(&self.call?.templates.get(slot)?.object);
        is_made_from(key, template).then(|| template.version())
    }
}

/// Whether an object is of the kind that this template makes, or is copied to.
pub(super) fn is_made_from(object: &Key, template: Object<'_>) -> bool {
    let kind = template.kind();
    let is_same_kind = kind == object.kind || kind.strip_suffix("Template") == Some(&object.kind);
    is_same_kind && template.api_group() == object.group
}

/// Where a group's main object names the object in its bootstrap or machine `slot`, under whichever contract.
pub(super) fn reference_path(slot: &Slot, main: &Value) -> Option<Vec<&'static str>> {
    for contract in [Contract::V1Beta2, Contract::V1Beta1] {
        let path = base::reference_path(slot, contract);
        if json::get(main, &path).is_some_and(|it| !Reference(it).name().is_empty()) {
            return Some(path);
        }
    }
    None
}
