//! Deletes what the topology made and nothing uses: replaced templates, and the remains of interrupted attempts.
//!
//! It works from what exists and not from what was just done, so a crash cannot make it forget anything.

use std::{collections::BTreeSet, sync::Arc};

use capi_topology::{Group, Key, Objects, class_of, json::text, keys};
use serde_json::Value;

use super::{Pass, Work, execute::CREATING};
use crate::{
    api::Collection,
    object::{has_finalizer, is_deleting, items, pause, target, was_applied_by_topology, without_finalizer},
    term::{Failure, Term},
};

const WORKER_KINDS: [&str; 3] = ["MachineDeployment", "MachinePool", "MachineSet"];
/// Where Clusters, control planes of either contract and workers refer to providers' objects.
const REFERENCES: [&str; 6] = [
    "/spec/infrastructureRef",
    "/spec/controlPlaneRef",
    "/spec/machineTemplate/infrastructureRef",
    "/spec/machineTemplate/spec/infrastructureRef",
    "/spec/template/spec/bootstrap/configRef",
    "/spec/template/spec/infrastructureRef",
];
/// The stock topology controllers hold deleted objects with these until they have removed their templates.
const STOCK_FINALIZERS: [(&str, &str); 2] = [
    ("MachineDeployment", "machinedeployment.topology.cluster.x-k8s.io"),
    ("MachineSet", "machineset.topology.cluster.x-k8s.io"),
];

pub(super) fn release_stock_finalizers(term: &Term, cluster: &Key) -> Result<(), Failure> {
    for (kind, finalizer) in STOCK_FINALIZERS {
        for object in term.cache.of_cluster(kind, cluster)? {
            if is_deleting(&object) && pause(&object).is_none() {
                term.edit(&object, |latest| without_finalizer(latest, finalizer))?;
            }
        }
    }
    Ok(())
}

impl Pass<'_> {
    /// Cluster API deletes what a Cluster refers to, and the garbage collector what it owns. This deletes the rest.
    pub(super) fn dismantle(&self) -> Result<(), Failure> {
        if !has_finalizer(&self.stored, CREATING) {
            return Ok(());
        }
        if let Some(class) = self.term.cache.get(&class_of(&self.stored), None)? {
            for part in ["infrastructure", "controlPlane"] {
                let template = &class["spec"][part]["templateRef"];
                let kind = text(&template["kind"]).trim_end_matches("Template");
                match self.term.cache.refresh_members(text(&template["apiVersion"]), kind, &self.key) {
                    Err(error) if !error.is_not_found() => return Err(error.into()),
                    _ => {}
                }
            }
        }
        self.sweep(None)?;
        self.term.edit(&self.stored, |latest| without_finalizer(latest, CREATING)).map(drop)
    }

    /// What `work` wants stays even if nothing refers to it yet, for the next attempt to find.
    pub(super) fn sweep(&self, work: Option<&Work>) -> Result<(), Failure> {
        let (unused, control_plane) = self.unused(work)?;
        if unused.is_empty() {
            return Ok(());
        }
        self.refresh(control_plane.as_deref())?;
        self.term.cache.refresh_members(keys::API_VERSION, "MachineSet", &self.key)?;
        self.unused(work)?.0.iter().try_for_each(|object| self.delete(object))
    }

    /// With the control plane that was consulted.
    fn unused(&self, work: Option<&Work>) -> Result<(Vec<Value>, Option<Arc<Value>>), Failure> {
        let cache = &self.term.cache;
        let cluster = cache.get(&self.key, None)?;
        let is_same = |cluster: &Arc<Value>| cluster["metadata"]["uid"] == self.stored["metadata"]["uid"];
        let Some(cluster) = cluster.filter(|cluster| is_same(cluster) && pause(cluster).is_none()) else {
            return Ok(Default::default());
        };
        let control_plane = self.control_plane(&cluster, work)?;
        let mut holders: Vec<Arc<Value>> = control_plane.iter().chain([&cluster]).cloned().collect();
        for kind in WORKER_KINDS {
            holders.extend(cache.of_cluster(kind, &self.key)?);
        }
        let mut used: BTreeSet<Key> = holders.iter().flat_map(|holder| references(holder)).collect();
        for key in &used {
            // An old MachineSet may be the last to name a kind. If it is no longer served, it has no objects.
            if let Ok(version) = cache.any_version(key) {
                cache.watch(Collection::holding(key, &version));
            }
        }
        used.extend(work.iter().flat_map(|work| work.plan.desired.objects.values()).map(|object| Key::of(object)));

        let mut unused = Vec::new();
        for (key, object) in cache.provider_objects(&self.key) {
            if !used.contains(&key) && is_ours_alone(&object, &cluster) && !self.is_used_elsewhere(&key)? {
                unused.push(object);
            }
        }
        Ok((unused, control_plane))
    }

    fn control_plane(&self, cluster: &Value, work: Option<&Work>) -> Result<Option<Arc<Value>>, Failure> {
        let Some(key) = target(&cluster["spec"]["controlPlaneRef"], &self.key.namespace) else { return Ok(None) };
        let version = match work.and_then(|work| work.plan.desired.objects.get(&Group::ControlPlane.main())) {
            Some(desired) => Collection::of(desired).version,
            None => self.term.cache.any_version(&key)?,
        };
        Ok(self.term.cache.get(&key, Some(&version))?)
    }

    /// By a class, or by a worker without this Cluster's label.
    fn is_used_elsewhere(&self, key: &Key) -> Result<bool, Failure> {
        for kind in WORKER_KINDS {
            let workers = Collection::new(keys::API_VERSION, kind, Some(&key.namespace));
            let suspects = self.term.cache.mentioning(workers, &key.name)?;
            if suspects.iter().any(|worker| references(worker).contains(key)) {
                return Ok(true);
            }
        }
        Ok(!self.term.classes.using(|input| input == key).is_empty())
    }
}

fn references(holder: &Value) -> Vec<Key> {
    let namespace = text(&holder["metadata"]["namespace"]);
    REFERENCES.iter().filter_map(|pointer| target(holder.pointer(pointer)?, namespace)).collect()
}

/// Made by the topology for this very Cluster, and taken up by no controller.
fn is_ours_alone(object: &Value, cluster: &Value) -> bool {
    let (metadata, cluster) = (&object["metadata"], &cluster["metadata"]);
    let is_this_clusters = match items(&metadata["ownerReferences"]) {
        // An infrastructure cluster or control plane that is older belongs to an earlier Cluster of this name.
        [] => {
            text(&metadata["creationTimestamp"]) >= text(&cluster["creationTimestamp"])
                && items(&metadata["finalizers"]).is_empty()
        }
        owners => {
            owners.iter().any(|owner| owner["uid"] == cluster["uid"])
                && owners.iter().all(|owner| owner["controller"] != true)
        }
    };
    is_this_clusters && was_applied_by_topology(object) && !is_deleting(object)
}
