//! Finds what the topology made and nothing uses: replaced templates, health checks, and interrupted attempts.
//!
//! It works from what exists and not from what was just done, so a crash cannot make it forget anything.

use std::{collections::BTreeSet, sync::Arc};

use capi_management::{Collection, managers::Managers};
use capi_topology::{
    Desired, Group, Key, Objects, is_deleting,
    json::{items, text},
    templates_of,
};
use kube::api::ListParams;
use serde_json::Value;

use crate::{context::Context, failure::Failure};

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
    context: &Context,
    cluster: &Arc<Value>,
    desired: Option<&Desired>,
) -> Result<Vec<Value>, Failure> {
    let (cache, key) = (&context.cache, Key::of(cluster));
    let mut holders: Vec<_> = control_plane(context, cluster, desired)?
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
            && !is_used_elsewhere(context, &key)?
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
    context: &Context,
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
            None => context.cache.any_collection(&key)?,
        };
    Ok(context.cache.find(collection, &key)?)
}

/// By a class, or by a worker without this Cluster's label.
fn is_used_elsewhere(context: &Context, key: &Key) -> Result<bool, Failure> {
    for kind in WORKER_KINDS {
        let suspects = context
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
    let classes = Collection::core("ClusterClass", Some(&key.namespace));
    let suspects = context.cache.mentioning(classes, &key.name)?;
    Ok(suspects
        .iter()
        .any(|class| templates_of(class).contains(key)))
}

/// Takes out of `unused` what a class names. It asks the API server, as a class may be newer than any cache.
pub(super) fn keep_class_templates(
    context: &Context,
    cluster: &Key,
    unused: &mut Vec<Value>,
) -> Result<(), Failure> {
    if unused.is_empty() {
        return Ok(());
    }
    // A class can only name templates of its own namespace.
    let classes = Collection::core("ClusterClass", Some(&cluster.namespace));
    let (classes, _) = context.api.list(&classes, ListParams::default())?;
    let named: BTreeSet<Key> = classes.iter().flat_map(templates_of).collect();
    unused.retain(|object| !named.contains(&Key::of(object)));
    Ok(())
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
