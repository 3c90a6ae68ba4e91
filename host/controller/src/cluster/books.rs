//! The Cluster's fields that are written by plain patches, so that no later apply can drop them.

use capi_topology::{
    Endpoint, Group,
    json::{items, text},
    keys,
};
use serde_json::{Value, json};

use super::{CREATING, Work};
use crate::{
    lifecycle::{AFTER_CONTROL_PLANE_INITIALIZED, PENDING_IN_UPGRADE},
    object::without_finalizer,
};

/// For the `latest` Cluster, once the plan that was made for the `planned` one has been carried out.
pub(super) fn patch(latest: &Value, planned: &Value, work: &Work) -> Option<Value> {
    let mut patch = Value::Null;
    if let Some(endpoint) = missing_endpoint(latest, work) {
        patch["spec"]["controlPlaneEndpoint"] = json!(endpoint);
    }
    // The rest follows from the topology that was planned for. A newer one gets a pass of its own.
    if latest["spec"]["topology"] == planned["spec"]["topology"] {
        add_defaults(latest, work, &mut patch);
        clear_finished_hooks(latest, work, &mut patch);
        clear_what_applies_left(latest, work, &mut patch);
    }
    (!patch.is_null()).then_some(patch)
}

fn missing_endpoint(cluster: &Value, work: &Work) -> Option<Endpoint> {
    let own = &cluster["spec"]["controlPlaneEndpoint"];
    let is_unset = text(&own["host"]).is_empty() && own["port"].as_u64().unwrap_or(0) == 0;
    Endpoint::find(cluster, &work.current.objects).filter(|endpoint| is_unset && endpoint.is_ready)
}

/// A default that is stored stays when the class's changes. The webhook stores none while the class has no status.
fn add_defaults(cluster: &Value, work: &Work, patch: &mut Value) {
    let defaulted = work.cluster.object()["spec"]["topology"].as_object().into_iter().flatten();
    for (field, value) in defaulted.filter(|(field, value)| cluster["spec"]["topology"][field] != **value) {
        patch["spec"]["topology"][field] = value.clone();
    }
}

/// The stock controller marks hooks as pending even without handlers, and its webhook refuses a new version until
/// `AfterClusterUpgrade` is cleared.
fn clear_finished_hooks(cluster: &Value, work: &Work, patch: &mut Value) {
    let Some(pending) = cluster["metadata"]["annotations"][keys::PENDING_HOOKS].as_str() else { return };
    let progress = &work.plan.progress;
    let is_upgraded = progress.waiting.is_empty() && progress.upgrading.is_empty();
    let is_initialized = items(&cluster["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True");
    let is_finished = |hook: &&str| {
        is_upgraded && PENDING_IN_UPGRADE.contains(hook) || is_initialized && *hook == AFTER_CONTROL_PLANE_INITIALIZED
    };
    let left = pending.split(',').filter(|hook| !is_finished(hook)).collect::<Vec<_>>().join(",");
    if left != pending {
        patch["metadata"]["annotations"][keys::PENDING_HOOKS] = Some(left).filter(|left| !left.is_empty()).into();
    }
}

/// An apply removes only what `capi-topology` alone owns, which a restored Cluster may no longer record.
fn clear_what_applies_left(cluster: &Value, work: &Work, patch: &mut Value) {
    let has_step = |cluster: &Value| cluster["metadata"]["annotations"].get(keys::UPGRADE_STEP).is_some();
    if has_step(cluster) && !has_step(&work.plan.desired.objects[&Group::Cluster.main()]) {
        patch["metadata"]["annotations"][keys::UPGRADE_STEP] = Value::Null;
    }
    if let Some(removal) = without_finalizer(cluster, CREATING) {
        patch["metadata"]["finalizers"] = removal["metadata"]["finalizers"].clone();
    }
}
