//! The Cluster's fields that are written by plain patches, so that no later apply can drop them.

use capi_topology::{Due, Endpoint, Group, json::text, keys};
use serde_json::{Value, json};

use super::snapshot::{CREATING, Work};
use crate::object::without_finalizer;

/// For the `latest` Cluster, once the plan that was made for the `planned` one has been carried out.
pub(super) fn patch(latest: &Value, planned: &Value, work: &Work) -> Option<Value> {
    let mut patch = Value::Null;
    if let Some(endpoint) = missing_endpoint(latest, work) {
        patch["spec"]["controlPlaneEndpoint"] = json!(endpoint);
    }
    // The rest follows from the topology that was planned for. A newer one gets a pass of its own.
    if latest["spec"]["topology"] == planned["spec"]["topology"] {
        add_defaults(latest, work, &mut patch);
        clear_what_applies_left(latest, work, &mut patch);
    }
    (!patch.is_null()).then_some(patch)
}

/// Writes down that a hook has passed, unless the Cluster has meanwhile come to need another question.
pub(super) fn marks(latest: &Value, asked_about: &Value, due: &Due) -> Option<Value> {
    let [now, then] = [latest, asked_about].map(|it| {
        (
            &it["spec"]["topology"]["version"],
            &it["metadata"]["annotations"][keys::PENDING_HOOKS],
        )
    });
    (now == then).then(|| json!({"metadata": {"annotations": due.marks}}))
}

fn missing_endpoint(cluster: &Value, work: &Work) -> Option<Endpoint> {
    let own = &cluster["spec"]["controlPlaneEndpoint"];
    let is_unset = text(&own["host"]).is_empty() && own["port"].as_u64().unwrap_or(0) == 0;
    Endpoint::find(cluster, &work.current.objects).filter(|endpoint| is_unset && endpoint.is_ready)
}

/// A default that is stored stays when the class's changes. The webhook stores none while the class has no status.
fn add_defaults(cluster: &Value, work: &Work, patch: &mut Value) {
    let defaulted = work.cluster.object()["spec"]["topology"]
        .as_object()
        .into_iter()
        .flatten();
    for (field, value) in
        defaulted.filter(|(field, value)| cluster["spec"]["topology"][field] != **value)
    {
        patch["spec"]["topology"][field] = value.clone();
    }
}

/// An apply removes only what `capi-topology` alone owns, which a restored Cluster may no longer record.
fn clear_what_applies_left(cluster: &Value, work: &Work, patch: &mut Value) {
    let has_step = |cluster: &Value| {
        cluster["metadata"]["annotations"]
            .get(keys::UPGRADE_STEP)
            .is_some()
    };
    if has_step(cluster) && !has_step(&work.plan.desired.objects[&Group::Cluster.main()]) {
        patch["metadata"]["annotations"][keys::UPGRADE_STEP] = Value::Null;
    }
    if let Some(removal) = without_finalizer(cluster, CREATING) {
        patch["metadata"]["finalizers"] = removal["metadata"]["finalizers"].clone();
    }
}
