//! `host plan` on what an apply keeps, lifts or cannot do.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::session::{CLASS, CLUSTER, Session, assert_has, edit};

const FROM: &str = "--from class.yaml --from cluster.yaml";

fn with_metadata(metadata: Value) -> Value {
    let mut cluster = yaml_objects(CLUSTER).remove(0);
    json_patch::merge(&mut cluster["metadata"], &metadata);
    cluster
}

/// The machines that are replaced, and those that may be.
fn replaced(old: &Value, new: &Value) -> Value {
    let session = Session::new()
        .with("cluster.yaml", old.to_string())
        .with("new.yaml", new.to_string());
    let summary = session
        .run(&format!("plan -f new.yaml {FROM} -o json"))
        .json()["summary"]
        .take();
    json!([
        summary["machinesReplaced"],
        summary["machinesPossiblyReplaced"]
    ])
}

#[test]
fn lifting_a_hold_may_release_what_files_cannot_show() {
    let plain = with_metadata(json!({}));
    for annotation in [
        "cluster.x-k8s.io/paused",
        "before-upgrade.hook.cluster.cluster.x-k8s.io/backup",
    ] {
        let held = with_metadata(json!({"annotations": {annotation: ""}}));
        assert_eq!(
            (replaced(&held, &plain), replaced(&plain, &held)),
            (json!([0, 8]), json!([0, 0])),
            "{annotation}"
        );
    }
    for annotation in [
        "topology.cluster.x-k8s.io/defer-upgrade",
        "topology.cluster.x-k8s.io/hold-upgrade-sequence",
    ] {
        let mut held = plain.clone();
        held["spec"]["topology"]["workers"]["machineDeployments"][0]["metadata"] =
            json!({"annotations": {annotation: ""}});
        assert_eq!(replaced(&held, &plain), json!([0, 5]), "{annotation}");
    }
}

#[test]
fn an_apply_keeps_a_pause_that_someone_else_set_and_lifts_its_own() {
    let paused_by = |last_applied: Value| {
        let annotations =
            json!({"kubectl.kubernetes.io/last-applied-configuration": last_applied.to_string()});
        let mut stored = with_metadata(json!({"annotations": annotations}));
        stored["spec"]["paused"] = true.into();
        let session = Session::new().with("stored.yaml", stored.to_string());
        session
            .run("plan -f cluster.yaml --from class.yaml --from stored.yaml -o json")
            .json()["clusters"][0]
            .take()
    };
    assert_eq!(paused_by(json!({"spec": {"topology": {}}}))["paused"], true);
    assert_eq!(
        paused_by(json!({"spec": {"paused": true}}))["paused"],
        false
    );
}

#[test]
fn an_edit_to_an_immutable_template_is_a_warning_and_is_still_forecast() {
    let session = Session::new().with("new.yaml", edit(CLASS, "Standard_D4s_v5", "Larger"));
    let run = session.run(&format!("plan -f new.yaml {FROM} --controller host"));
    assert_has(
        &run.stderr,
        &[
            "AzureMachineTemplate default/control-plane is edited",
            "give it a new name",
        ],
    );
    assert_has(&run.ok(), &["3 of 8 machines replaced"]);
}

#[test]
fn dropping_a_variable_whose_default_clusters_have_stored_is_a_warning() {
    let mut objects = yaml_objects(CLASS);
    let class = objects
        .iter_mut()
        .find(|object| object["kind"] == "ClusterClass")
        .unwrap();
    class["spec"]["patches"]
        .as_array_mut()
        .unwrap()
        .retain(|patch| patch["name"] != "worker-size");
    class["spec"].as_object_mut().unwrap().remove("variables");
    let run = Session::new()
        .with("new.yaml", class.to_string())
        .run(&format!("plan -f new.yaml {FROM}"));
    assert_has(
        &run.stderr,
        &[
            "drops the variable \"workerSize\"",
            "remove its default first",
        ],
    );
    assert_has(&run.ok(), &["5 of 8 machines replaced"]);
}

#[test]
fn losing_control_plane_members_is_said_in_the_headline() {
    let session = Session::new().with("new.yaml", edit(CLUSTER, "replicas: 3", "replicas: 1"));
    let plan = session.run(&format!("plan -f new.yaml {FROM}")).ok();
    assert_has(
        plan.split("\n\n").next().unwrap(),
        &["2 removed, 2 of them from a control plane"],
    );
}

#[test]
fn a_cluster_without_a_topology_gets_one_only_with_the_unsafe_annotation() {
    let mut plain = with_metadata(json!({}));
    plain["spec"] = json!({"paused": false});
    let forced = with_metadata(
        json!({"annotations": {"unsafe.topology.cluster.x-k8s.io/disable-update-class-name-check": ""}}),
    );
    let session = Session::new()
        .with("plain.yaml", plain.to_string())
        .with("forced.yaml", forced.to_string());
    let codes = ["cluster", "forced"].map(|new| {
        session
            .run(&format!(
                "plan --from class.yaml --from plain.yaml -f {new}.yaml"
            ))
            .code
    });
    assert_eq!(codes, [1, 0]);
}
