//! Topologies as the stock controller leaves them: random names, its shim Secret as an owner, and pending hooks.

use serde_json::{Value, json};

use crate::{
    support::*,
    upgrades::{NEW, OLD, step, stops_at},
};

/// Applies a copy of `model`'s topology in a new namespace, with names that nothing derives.
fn as_left_by_stock(model: &Site, version: &str) -> Site<'static> {
    let site = Site::new();
    let mut cluster = site.new_cluster();
    cluster["spec"]["topology"]["version"] = json!(version);
    let uid = site.api.create(&cluster)["metadata"]["uid"].take();

    let mut bodies = json!(model.applied()).to_string().replace(
        &format!("\"{}\"", model.namespace),
        &json!(site.namespace).to_string(),
    );
    bodies = bodies.replace(text(&model.cluster()["metadata"]["uid"]), text(&uid));
    for (index, object) in model.objects().iter().enumerate() {
        let (stem, _) = name(object).rsplit_once('-').unwrap();
        bodies = bodies.replace(name(object), &format!("{stem}-{index:05}"));
    }
    for mut body in serde_json::from_str::<Vec<Value>>(&bodies).unwrap() {
        body["metadata"].as_object_mut().unwrap().remove("uid");
        if body["kind"] == "TestCluster" || body["kind"] == CONTROL_PLANE {
            body["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "v1", "kind": "Secret", "name": "demo-shim", "uid": "shim"}]);
        }
        site.api.apply_as("capi-topology", &body);
    }
    site
}

#[test]
fn a_settled_topology_is_taken_over_without_a_write_to_any_of_its_objects() {
    let site = as_left_by_stock(&Site::running().0, OLD);
    site.play_providers();
    site.annotate(
        &site.cluster(),
        keys::PENDING_HOOKS,
        Some("AfterControlPlaneInitialized"),
    );
    let before = site.objects();

    let _controller = site.start();
    site.reconciled();
    assert_eq!((site.objects(), site.applied()), (before, vec![]));

    let initialized = json!({"type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"});
    assert_eq!(
        site.cluster()["metadata"]["annotations"][keys::PENDING_HOOKS],
        "AfterControlPlaneInitialized"
    );
    site.api
        .patch_status(&site.cluster(), &json!({"conditions": [initialized]}));
    site.until("the mark is cleared", || {
        site.cluster()["metadata"]["annotations"]
            .get(keys::PENDING_HOOKS)
            .is_none()
    });
}

#[test]
fn an_upgrade_is_taken_over_halfway_and_its_pending_marks_are_cleared_in_turn() {
    let (model, _controller) = Site::running();
    model.edit_topology(json!({"version": NEW}));
    stops_at(&model, &[NEW, OLD, OLD]);
    let site = as_left_by_stock(&model, NEW);
    site.play_providers();
    site.api
        .patch_status(&site.control_plane(), &json!({"version": OLD}));
    let marks =
        "AfterClusterUpgrade,AfterControlPlaneUpgrade,AfterWorkersUpgrade,BeforeWorkersUpgrade";
    site.annotate(&site.cluster(), keys::PENDING_HOOKS, Some(marks));
    let pending = || site.cluster()["metadata"]["annotations"][keys::PENDING_HOOKS].take();
    let before = site.objects();

    let _controller = site.start();
    stops_at(&site, &[NEW, OLD, OLD]);
    assert_eq!((site.objects(), step(&site)), (before.clone(), json!(NEW)));
    site.finish_control_plane();
    stops_at(&site, &[NEW, NEW, OLD]);
    site.finish_worker(&site.worker("md-0"));
    stops_at(&site, &[NEW; 3]);
    assert_eq!(pending(), "AfterClusterUpgrade,AfterWorkersUpgrade");

    site.play_providers();
    site.reconciled();
    assert_eq!((pending(), step(&site)), (Value::Null, json!("")));
    assert!(
        site.objects().iter().map(name).eq(before.iter().map(name)),
        "nothing rotates"
    );
}

#[test]
fn a_deployment_of_stocks_that_someone_deletes_takes_its_health_check_along() {
    let site = as_left_by_stock(&Site::running().0, OLD);
    site.play_providers();
    let _controller = site.start();
    let deleted = site.worker("md-0");
    site.reconciled();
    site.api.delete(&deleted);
    site.reconciled();
    assert_ne!(name(&site.worker("md-0")), name(&deleted));
    site.assert_whole(OBJECTS);
}

#[test]
fn stocks_finalizers_are_released_while_the_cluster_fails() {
    let (site, _controller) = Site::running();
    let set = site.add_machine_set(&site.worker("md-0"));
    site.api.delete(&site.class());
    site.settles_as("ReconcileFailed");
    site.api.delete(&set);
    site.until("the set is gone", || site.api.get(&set).is_none());
}
