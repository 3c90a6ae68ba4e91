use serde_json::{Value, json};

use crate::support::*;

fn endpoint(host: &str) -> Value {
    json!({"host": host, "port": 6443})
}

fn offer(site: &Site, provider: &Value, host: &str) {
    site.api.patch(
        provider,
        &json!({"spec": {"controlPlaneEndpoint": endpoint(host)}}),
    );
}

fn own(site: &Site) -> Value {
    site.cluster()["spec"]["controlPlaneEndpoint"].take()
}

#[test]
fn the_infrastructures_endpoint_is_taken_once_it_is_ready_and_outlives_later_applies() {
    let (site, _controller) = Site::running();
    offer(&site, &site.infrastructure(), "lb.example.com");
    // The second pass starts after the offer has reached the controller.
    site.reconciled();
    site.reconciled();
    assert_eq!(own(&site), Value::Null);

    site.api.patch_status(
        &site.infrastructure(),
        &json!({"initialization": {"provisioned": true}}),
    );
    site.until("the endpoint arrives", || {
        own(&site) == endpoint("lb.example.com")
    });
    site.edit_topology(
        json!({"version": "v1.34.0", "variables": [{"name": "region", "value": "east"}]}),
    );
    site.settles_as("ClusterUpgrading");
    assert_eq!(own(&site), endpoint("lb.example.com"));
    assert_eq!(
        site.infrastructure()["spec"],
        json!({"region": "east", "controlPlaneEndpoint": endpoint("lb.example.com")})
    );
    assert!(
        site.applied()
            .iter()
            .all(|body| body["spec"].get("controlPlaneEndpoint").is_none())
    );
}

#[test]
fn a_hosted_control_planes_endpoint_is_taken_when_the_infrastructure_has_none() {
    let site = Site::new();
    // Kubeadm's schema has no endpoint, so this class has a control plane of another kind.
    let mut hosted = site.named("TestHostedControlPlaneTemplate", "hosted");
    hosted["spec"] = json!({"template": {"spec": {}}});
    site.api.create(&hosted);
    let reference =
        json!({"apiVersion": hosted["apiVersion"], "kind": hosted["kind"], "name": "hosted"});
    site.api.patch(
        &site.class(),
        &json!({"spec": {"controlPlane": {"templateRef": reference, "machineInfrastructure": null}}}),
    );
    let _controller = site.start();
    site.provision();
    site.api.patch_status(
        &site.infrastructure(),
        &json!({"initialization": {"provisioned": true}}),
    );
    site.reconciled();

    offer(&site, &site.control_plane(), "hosted.example.com");
    site.api.patch_status(
        &site.control_plane(),
        &json!({"initialization": {"controlPlaneInitialized": true}}),
    );
    site.until("the endpoint arrives", || {
        own(&site) == endpoint("hosted.example.com")
    });
}

#[test]
fn an_endpoint_that_is_set_is_never_overwritten() {
    let (site, controller) = Site::running();
    drop(controller);
    offer(&site, &site.cluster(), "mine.example.com");
    offer(&site, &site.infrastructure(), "lb.example.com");
    site.api.patch_status(
        &site.infrastructure(),
        &json!({"initialization": {"provisioned": true}}),
    );
    let _controller = site.start();
    site.reconciled();
    assert_eq!(own(&site), endpoint("mine.example.com"));
}
