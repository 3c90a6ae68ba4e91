use capi_topology::{Endpoint, Group, Part, keys};
use serde_json::json;

use crate::fixture::{Fixture, deployment, pool};

#[test]
fn existing_objects_keep_their_names_and_patches_see_those() {
    let mut fixture = Fixture::new()
        .with_template_patch(
            "boot",
            "{{ .builtin.machineDeployment.infrastructureRef.name }}",
        )
        .settled();
    let old = fixture.name(&deployment("web").slot(Part::Machine));
    fixture.objects = serde_json::from_str(
        &json!(fixture.objects)
            .to_string()
            .replace(&old, "random-abcde"),
    )
    .unwrap();
    assert_eq!(
        fixture.name(&deployment("web").slot(Part::Machine)),
        "random-abcde"
    );
    assert_eq!(
        fixture.spec(deployment("web"), Part::Bootstrap)["x"],
        "random-abcde"
    );
}

#[test]
fn a_referenced_object_that_is_missing_or_unowned_fails_the_cluster_by_name() {
    for slot in [
        Group::Infrastructure.main(),
        Group::ControlPlane.slot(Part::Machine),
        deployment("web").slot(Part::Bootstrap),
        pool().slot(Part::Machine),
    ] {
        let mut fixture = Fixture::new().settled();
        let name = fixture.name(&slot);
        fixture
            .clone()
            .with(&name, "/metadata/labels", &format!("{}: null", keys::OWNED))
            .assert_refused(&["Cluster team/shop", &name, "not owned"]);
        fixture
            .objects
            .retain(|object| object["metadata"]["name"] != name);
        fixture.assert_refused(&["Cluster team/shop", &name, "is missing"]);
    }
}

#[test]
fn two_deployments_with_one_topology_name_fail_the_cluster() {
    let fixture = Fixture::new().settled().with_current(
        &deployment("train").main(),
        &format!("metadata: {{labels: {{{}: web}}}}", keys::DEPLOYMENT_NAME),
    );
    fixture.assert_refused(&["same topology name, \"web\""]);
}

#[test]
fn the_endpoint_comes_from_whichever_provider_is_ready_unless_the_cluster_has_one() {
    let endpoint = |fixture: &Fixture| {
        let found = fixture
            .run(|topology, current, _| {
                Ok(Endpoint::find(topology.cluster.object(), &current.objects))
            })
            .unwrap();
        found.map(|endpoint| endpoint.to_string())
    };
    let mut fixture = Fixture::new().settled();
    assert_eq!(endpoint(&fixture), None);
    fixture = fixture.with_current(
        &Group::Infrastructure.main(),
        "spec: {controlPlaneEndpoint: {host: lb, port: 1}}",
    );
    assert_eq!(
        endpoint(&fixture).unwrap(),
        "lb:1, from the infrastructure cluster once it is ready"
    );
    fixture = fixture.with_current(
        &Group::ControlPlane.main(),
        "{spec: {controlPlaneEndpoint: {host: '::1', port: 2}}, status: {initialized: true}}",
    );
    assert_eq!(
        endpoint(&fixture).unwrap(),
        "[::1]:2, from the control plane"
    );
    fixture = fixture.with(
        "shop",
        "/spec",
        "controlPlaneEndpoint: {host: own, port: 3}",
    );
    assert_eq!(endpoint(&fixture).unwrap(), "own:3, from the Cluster");
}
