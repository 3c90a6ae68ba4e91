use serde_json::{Value, json};

use crate::support::*;

fn set_on_cluster_template(site: &Site, zone: Option<&str>) {
    site.api.patch(
        &site.named("TestClusterTemplate", "cluster"),
        &json!({"spec": {"template": {"spec": {"zone": zone}}}}),
    );
    site.until("the zone follows", || {
        site.infrastructure()["spec"]["zone"] == json!(zone)
    });
}

#[test]
fn fields_of_providers_and_autoscalers_survive_while_ours_are_removed_and_restored() {
    let (site, _controller) = Site::running();
    site.api.patch(
        &site.infrastructure(),
        &json!({"spec": {"network": "net-1", "region": "tampered"}}),
    );
    site.api
        .patch(&site.worker("md-1"), &json!({"spec": {"replicas": 7}}));
    site.until("our field is restored", || {
        site.infrastructure()["spec"]["region"] == "north"
    });
    set_on_cluster_template(&site, Some("a"));
    set_on_cluster_template(&site, None);
    site.resize_machines("large");
    site.until("the templates rotate", || site.has_machines_of("large"));

    assert_eq!(
        site.infrastructure()["spec"],
        json!({"network": "net-1", "region": "north"})
    );
    assert_eq!(site.worker("md-1")["spec"]["replicas"], 7);
}

#[test]
fn workers_and_health_checks_are_added_scaled_and_removed() {
    let (site, _controller) = Site::running();
    let stock_finalizer =
        json!({"metadata": {"finalizers": ["machinedeployment.topology.cluster.x-k8s.io"]}});
    site.api.patch(&site.worker("md-1"), &stock_finalizer);
    let templates = site.worker("md-0")["spec"]["template"].take();
    site.edit_topology(json!({"workers": {
        "machineDeployments": [{"class": "worker", "name": "md-0", "replicas": 5, "healthCheck": {"enabled": false}}],
        "machinePools": [{"class": "pool", "name": "mp-0", "replicas": 1}],
    }}));
    site.reconciled();
    site.assert_whole(9);
    assert_eq!(
        (
            &site.worker("md-0")["spec"]["replicas"],
            &site.worker("md-0")["spec"]["template"]
        ),
        (&json!(5), &templates)
    );

    let pool = site.follow(&site.worker("mp-0")["spec"]["template"]["spec"]["infrastructureRef"]);
    site.api.patch(
        &site.named("TestMachinePoolTemplate", "pool"),
        &json!({"spec": {"template": {"spec": {"size": "large"}}}}),
    );
    site.until("the pool changes in place", || {
        site.api.get(&pool).unwrap()["spec"]["size"] == "large"
    });
    site.edit_topology(json!({"workers": null}));
    site.reconciled();
    site.assert_whole(3);
}

#[test]
fn a_deployment_that_someone_deletes_comes_back() {
    let (site, _controller) = Site::running();
    let deleted = site.worker("md-0");
    site.api.delete(&deleted);
    site.until("it is back", || site.workers().len() == 2);
    site.reconciled();
    assert_ne!(
        site.worker("md-0")["metadata"]["uid"],
        deleted["metadata"]["uid"]
    );
    site.assert_whole(OBJECTS);
}

#[test]
fn after_a_restore_without_owners_or_managers_both_come_back_and_fields_can_be_removed() {
    let (site, controller) = Site::running();
    set_on_cluster_template(&site, Some("a"));
    site.reconciled();
    drop(controller);
    let before = site.generations();
    for object in site.objects() {
        site.api
            .patch(&object, &json!({"metadata": {"ownerReferences": null}}));
        let restored = site
            .api
            .patch(&object, &json!({"metadata": {"managedFields": [{}]}}));
        assert_eq!(restored["metadata"]["managedFields"], Value::Null);
    }

    let _controller = site.start();
    site.reconciled();
    assert_eq!(site.generations(), before);
    let template =
        site.follow(&site.worker("md-0")["spec"]["template"]["spec"]["infrastructureRef"]);
    assert_eq!(
        template["metadata"]["ownerReferences"],
        json!([site.cluster_as_owner()])
    );
    set_on_cluster_template(&site, None);
}

#[test]
fn a_paused_cluster_is_left_alone_until_it_is_resumed() {
    let (site, _controller) = Site::running();
    site.api.patch(
        &site.cluster(),
        &json!({"spec": {"paused": true, "topology": {"controlPlane": {"replicas": 5}}}}),
    );
    assert_eq!(
        site.settles_as("Paused"),
        "Cluster spec.paused is set to true"
    );
    site.annotate(&site.cluster(), "cluster.x-k8s.io/paused", Some(""));
    site.api
        .patch(&site.cluster(), &json!({"spec": {"paused": false}}));
    assert_eq!(
        site.settles_as("Paused"),
        "Cluster has the cluster.x-k8s.io/paused annotation"
    );
    assert_eq!(site.control_plane()["spec"]["replicas"], 3);

    site.annotate(&site.cluster(), "cluster.x-k8s.io/paused", None);
    site.until("it scales", || {
        site.control_plane()["spec"]["replicas"] == 5
    });
}

#[test]
fn a_deleting_cluster_gets_nothing_back_and_stocks_finalizers_do_not_hold_it_up() {
    let (site, _controller) = Site::running();
    let set = site.add_machine_set(&site.worker("md-0"));
    site.api.patch(
        &site.cluster(),
        &json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}}),
    );
    site.api.delete(&site.cluster());
    site.settles_as("Deleting");
    for object in site.workers().iter().chain([&set, &site.control_plane()]) {
        site.api.delete(object);
    }
    site.until("the MachineSet goes", || site.api.get(&set).is_none());
    site.settles_as("Deleting");
    assert_eq!((site.workers(), site.list(CONTROL_PLANE)), (vec![], vec![]));
}
