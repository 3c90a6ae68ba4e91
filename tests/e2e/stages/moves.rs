//! Moves between v1beta1 and v1beta2 that replace machines in ways that a first dry run does not show.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{LIMIT, start};
use crate::{files::Files, management::Controller};

const ARGUMENTS: &str = "$KUBEADM/clusterConfiguration/apiServer/extraArgs";

stories! {
    a_faulty_move_to_v1beta2_waits_its_turn_and_so_does_the_way_back: #[ignore] stock, #[ignore] host;
}

pub(super) fn kubeadm_kinds_at(version: &str) -> Value {
    let control_plane = format!("controlplane.cluster.x-k8s.io/{version}");
    let bootstrap = format!("bootstrap.cluster.x-k8s.io/{version}");
    json!({
        "plane": {"/apiVersion": control_plane},
        "boot": {"/apiVersion": bootstrap},
        "class": {
            "/spec/controlPlane/templateRef/apiVersion": control_plane,
            "/spec/workers/machineDeployments/0/bootstrap/templateRef/apiVersion": bootstrap,
            "/spec/workers/machineDeployments/1/bootstrap/templateRef/apiVersion": bootstrap,
            "/spec/patches/1/definitions/0/selector/apiVersion": bootstrap,
        },
    })
}

fn a_faulty_move_to_v1beta2_waits_its_turn_and_so_does_the_way_back(controller: Controller) {
    let mut old = kubeadm_kinds_at("v1beta1");
    old["class"][LIMIT] = json!("0");
    old["plane"][ARGUMENTS] = json!({"v": "2", "profiling": "false"});
    // This patch gives the same text at both versions, and only v1beta1 drops the `false`.
    let files = json!([{"path": "/a", "content": "a", "append": false}]);
    old["class"]["/spec/patches/1/definitions/0/jsonPatches/1"] =
        json!({"op": "add", "path": "/spec/template/spec/files", "value": files});
    let (fleet, first) = start(controller, "faulty-move", &old, &[("shop", None)]);
    let groups_rolled_in_turn = |files: &Files| {
        fleet.apply_class(files);
        fleet.says("shop", "waits for a place");
        fleet.assert_nothing_rolls();
        fleet.apply_class(&files.edited(&json!({"class": {LIMIT: "1"}})));
        fleet.finish();
        Vec::from_iter(BTreeSet::from_iter(fleet.take_groups()))
    };

    // The first apply at v1beta2 leaves the arguments sorted, and the second does not.
    let mut new = kubeadm_kinds_at("v1beta2");
    new["plane"][ARGUMENTS] =
        json!([{"name": "v", "value": "2"}, {"name": "profiling", "value": "false"}]);
    assert_eq!(
        groups_rolled_in_turn(&first.edited(&new)),
        ["control plane", "web"]
    );
    assert!(groups_rolled_in_turn(&first).contains(&"control plane".to_owned()));
}
