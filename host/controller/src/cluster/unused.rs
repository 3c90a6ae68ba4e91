//! Finds what the topology made and nothing uses: replaced templates, health checks, and interrupted attempts.
//!
//! It works from what exists and not from what was just done, so a crash cannot make it forget anything.

use std::{collections::BTreeSet, sync::Arc};

use capi_management::{Collection, managers::Managers};
use capi_topology::{
    Desired, Group, Key, Objects, is_deleting,
    json::{items, text},
};
use serde_json::Value;

use crate::{Failure, controller::Term};

pub(super) const WORKER_KINDS: [&str; 3] = ["MachineDeployment", "MachinePool", "MachineSet"];
/// Where Clusters, control planes of either contract and workers refer to providers' objects.
const REFERENCES: [&str; 6] = [
    "/spec/infrastructureRef",
    "/spec/controlPlaneRef",
    "/spec/machineTemplate/infrastructureRef",
    "/spec/machineTemplate/spec/infrastructureRef",
    "/spec/template/spec/bootstrap/configRef",
    "/spec/template/spec/infrastructureRef",
];

/// What is `desired` stays even if nothing refers to it yet, for the next attempt to find.
pub(super) fn unused(
    term: &Term,
    cluster: &Arc<Value>,
    desired: Option<&Desired>,
) -> Result<Vec<Value>, Failure> {
    let (cache, key) = (&term.cache, Key::of(cluster));
    let mut holders: Vec<_> = control_plane(term, cluster, desired)?
        .into_iter()
        .chain([cluster.clone()])
        .collect();
    for kind in WORKER_KINDS {
        holders.extend(cache.of_cluster(kind, &key)?);
    }
    let mut used: BTreeSet<Key> = holders
        .iter()
        .flat_map(|holder| references(holder))
        .collect();
    // An old MachineSet may be the last to name a kind. If it is no longer served, it has no objects.
    used.iter()
        .filter_map(|key| cache.any_collection(key).ok())
        .for_each(|collection| cache.watch(collection));
    used.extend(
        desired
            .iter()
            .flat_map(|desired| desired.objects.values())
            .map(|object| Key::of(object)),
    );

    let mut unused = Vec::new();
    for (key, object) in cache.provider_objects(&key) {
        if !used.contains(&key)
            && is_ours_alone(&object, cluster)
            && !is_used_elsewhere(term, &key)?
        {
            unused.push(object);
        }
    }
    // One that has outlived its deployment would go on remediating the Machines of the next, which has the same labels.
    let is_for_a_holder = |check: &Key| {
        holders
            .iter()
            .map(|it| Key::of(it))
            .any(|it| it.name == check.name && !it.is("MachineSet"))
    };
    for check in cache.of_cluster("MachineHealthCheck", &key)? {
        let key = Key::of(&check);
        if !used.contains(&key) && !is_for_a_holder(&key) && is_ours_alone(&check, cluster) {
            unused.push(Arc::unwrap_or_clone(check));
        }
    }
    Ok(unused)
}

pub(super) fn control_plane(
    term: &Term,
    cluster: &Value,
    desired: Option<&Desired>,
) -> Result<Option<Arc<Value>>, Failure> {
    let Some(reference) = cluster["spec"].get("controlPlaneRef") else {
        return Ok(None);
    };
    let key = Key::referred_to(reference, text(&cluster["metadata"]["namespace"]));
    let collection =
        match desired.and_then(|desired| desired.objects.get(&Group::ControlPlane.main())) {
            Some(desired) => Collection::of(desired),
            None => term.cache.any_collection(&key)?,
        };
    Ok(term.cache.find(collection, &key)?)
}

/// By a class, or by a worker without this Cluster's label.
fn is_used_elsewhere(term: &Term, key: &Key) -> Result<bool, Failure> {
    for kind in WORKER_KINDS {
        let suspects = term
            .cache
            .mentioning(Collection::core(kind, Some(&key.namespace)), &key.name)?;
        if suspects
            .iter()
            .flat_map(references)
            .any(|used| used == *key)
        {
            return Ok(true);
        }
    }
    Ok(!term.classes.using(|input| input == key).is_empty())
}

fn references(holder: &Value) -> impl Iterator<Item = Key> {
    let found = REFERENCES
        .iter()
        .filter_map(|pointer| holder.pointer(pointer));
    found.map(|reference| Key::referred_to(reference, text(&holder["metadata"]["namespace"])))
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
    is_this_clusters
        && matches!(Managers::of(object), Some(Managers::Topology { .. }))
        && !is_deleting(object)
}
