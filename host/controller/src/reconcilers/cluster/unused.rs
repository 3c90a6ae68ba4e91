//! Finds what the topology made and nothing uses: replaced templates, health checks, and interrupted attempts.
//!
//! It works from what exists and not from what was just done, so a crash cannot make it forget anything.

use std::{collections::BTreeSet, sync::Arc};

use capi_management::{Collection, managers::Managers, view::metadata};
use capi_topology::{Desired, Group, Key, Objects, is_deleting, templates_of};
use kube::api::ListParams;
use serde_json::Value;

use crate::{
    context::Context,
    failure::Failure,
    view::{ClusterView, provider_references},
};

pub(super) const WORKER_KINDS: [&str; 3] = ["MachineDeployment", "MachinePool", "MachineSet"];

/// The objects that can be deleted, by what the caches hold.
///
/// A `desired` object is kept even if nothing refers to it yet, so that a reconciliation that is tried again can reuse
/// it. A Cluster that is being deleted has no desired objects.
pub(super) fn unused(
    context: &Context,
    cluster: &Arc<Value>,
    desired: Option<&Desired>,
) -> Result<Vec<Value>, Failure> {
    let cache = &context.cache;
    let cluster_key = Key::of(cluster);
    let holders = holders(context, cluster, desired)?;
    let mut used = BTreeSet::new();
    for holder in &holders {
        used.extend(provider_references(holder));
    }
    // Watch every kind that is referred to, so that a template is still found after its last MachineSet has gone.
    // If a kind cannot be watched, its objects are only left in place, so that is no failure.
    for key in &used {
        if let Ok(collection) = cache.any_collection(key) {
            cache.watch(collection);
        }
    }
    if let Some(desired) = desired {
        for object in desired.objects.values() {
            used.insert(Key::of(object));
        }
    }

    let mut unused = Vec::new();
    for (key, object) in cache.provider_objects(&cluster_key) {
        if !used.contains(&key)
            && is_ours_alone(&object, cluster)
            && !is_used_elsewhere(context, &key)?
        {
            unused.push(object);
        }
    }
    // A health check that outlived its deployment would go on to remediate the Machines of the next deployment, which
    // has the same labels.
    for check in cache.of_cluster("MachineHealthCheck", &cluster_key)? {
        let key = Key::of(&check);
        if !used.contains(&key) && !has_target(&key, &holders) && is_ours_alone(&check, cluster) {
            unused.push(Arc::unwrap_or_clone(check));
        }
    }
    Ok(unused)
}

/// Gives the objects that hold references to providers' objects: the Cluster, its control plane and its workers.
fn holders(
    context: &Context,
    cluster: &Arc<Value>,
    desired: Option<&Desired>,
) -> Result<Vec<Arc<Value>>, Failure> {
    let mut holders = vec![cluster.clone()];
    if let Some(control_plane) = control_plane(context, cluster, desired)? {
        holders.push(control_plane);
    }
    for kind in WORKER_KINDS {
        holders.extend(context.cache.of_cluster(kind, &Key::of(cluster))?);
    }
    Ok(holders)
}

/// A health check has the name of the control plane or deployment whose Machines it checks.
fn has_target(check: &Key, holders: &[Arc<Value>]) -> bool {
    holders.iter().any(|holder| {
        let holder = Key::of(holder);
        holder.name == check.name && !holder.is("MachineSet")
    })
}

pub(super) fn control_plane(
    context: &Context,
    cluster: &Value,
    desired: Option<&Desired>,
) -> Result<Option<Arc<Value>>, Failure> {
    let Some(key) = ClusterView(cluster).control_plane_ref() else {
        return Ok(None);
    };
    let desired = desired.and_then(|desired| desired.objects.get(&Group::ControlPlane.main()));
    let collection = match desired {
        Some(desired) => Collection::of(desired),
        None => context.cache.any_collection(&key)?,
    };
    Ok(context.cache.find(collection, &key)?)
}

/// Whether any class or worker in the namespace refers to the object. This finds the workers that were missed above
/// because they lack the Cluster's label.
fn is_used_elsewhere(context: &Context, key: &Key) -> Result<bool, Failure> {
    for kind in WORKER_KINDS {
        let workers = Collection::core(kind, Some(&key.namespace));
        for worker in context.cache.mentioning(workers, &key.name)? {
            if provider_references(&worker).contains(key) {
                return Ok(true);
            }
        }
    }
    let classes = Collection::core("ClusterClass", Some(&key.namespace));
    for class in context.cache.mentioning(classes, &key.name)? {
        if templates_of(&class).contains(key) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes out of `unused` what a class names. This is called just before deleting, and asks the API server, because a
/// class may be newer than any cache.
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

/// Whether the topology made the object for this very Cluster, and no other controller has taken it up.
fn is_ours_alone(object: &Value, cluster: &Value) -> bool {
    let is_applied_by_topology = matches!(Managers::of(object), Some(Managers::Topology { .. }));
    if !is_applied_by_topology || is_deleting(object) {
        return false;
    }
    let object = metadata(object);
    let cluster = metadata(cluster);
    let owners = object.owner_references();
    if owners.is_empty() {
        // A new infrastructure cluster or control plane has no owner yet. One that is older than the Cluster belongs to
        // an earlier Cluster of this name, and one with a finalizer has been taken up by its provider.
        return object.creation_timestamp() >= cluster.creation_timestamp()
            && object.finalizers().is_empty();
    }
    let is_owned_by_cluster = owners.iter().any(|owner| owner.uid() == cluster.uid());
    let has_controller = owners.iter().any(|owner| owner.is_controller());
    is_owned_by_cluster && !has_controller
}
