//! The Cluster's fields that are written by merge patches, so that no later apply can drop them.

use capi_management::view::metadata;
use capi_topology::{Due, Endpoint, Group, keys};
use serde_json::{Value, json};

use super::snapshot::{CREATING, Work};
use crate::{effect::finalizers_without, view::ClusterView};

/// Gives the patch for the `latest` Cluster, once the plan that was made for the `planned` one has been carried out.
pub(super) fn patch(latest: &Value, planned: &Value, work: &Work) -> Option<Value> {
    let mut patch = Value::Null;
    add_endpoint(latest, work, &mut patch);
    // The rest follows from the topology that was planned for. A newer one gets a pass of its own.
    if ClusterView(latest).topology() == ClusterView(planned).topology() {
        add_defaults(latest, work, &mut patch);
        remove_leftovers(latest, work, &mut patch);
    }
    if patch.is_null() {
        return None;
    }
    Some(patch)
}

/// Gives the patch that records that a hook has passed. If the Cluster's version or its pending hooks have changed
/// since the handlers were asked, their answer no longer applies and nothing is recorded.
pub(super) fn hook_passed(latest: &Value, asked_about: &Value, due: &Due) -> Option<Value> {
    if ClusterView(latest).topology_version() != ClusterView(asked_about).topology_version() {
        return None;
    }
    let pending_now = metadata(latest).annotation(keys::PENDING_HOOKS);
    let pending_then = metadata(asked_about).annotation(keys::PENDING_HOOKS);
    if pending_now != pending_then {
        return None;
    }
    Some(json!({"metadata": {"annotations": due.marks}}))
}

fn add_endpoint(cluster: &Value, work: &Work, patch: &mut Value) {
    if !ClusterView(cluster).has_control_plane_endpoint()
        && let Some(endpoint) = Endpoint::find(cluster, &work.current.objects)
        && endpoint.is_ready
    {
        patch["spec"]["controlPlaneEndpoint"] = json!(endpoint);
    }
}

/// Stores the defaults of variables, so that they stay when the class's defaults change. Stock's defaulting webhook
/// usually does this, but not while the class has no status.
fn add_defaults(cluster: &Value, work: &Work, patch: &mut Value) {
    let stored = ClusterView(cluster).topology();
    let Some(defaulted) = ClusterView(work.cluster.object()).topology().as_object() else {
        return;
    };
    for (field, value) in defaulted {
        if stored[field] != *value {
            patch["spec"]["topology"][field] = value.clone();
        }
    }
}

/// Removes what the apply should have removed. An apply removes only the fields that `capi-topology` alone owns, and a
/// Cluster that was restored from a backup may no longer record that.
fn remove_leftovers(cluster: &Value, work: &Work, patch: &mut Value) {
    let has_step = |cluster: &Value| metadata(cluster).annotation(keys::UPGRADE_STEP).is_some();
    if has_step(cluster) && !has_step(&work.plan.desired.objects[&Group::Cluster.main()]) {
        patch["metadata"]["annotations"][keys::UPGRADE_STEP] = Value::Null;
    }
    if let Some(others) = finalizers_without(cluster, CREATING) {
        patch["metadata"]["finalizers"] = json!(others);
    }
}
