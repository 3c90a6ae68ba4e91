//! What a patch release changes, against that release and the ones before it.

use capi_kinds::{Backport, Release};
use capi_testkit::{eventually, named, provider_crds};
use serde_json::json;

use crate::{
    files::Files,
    management::{CLUSTER_API, Controller, Management, condition, release, text},
    tenant::Tenant,
};

const PENDING_HOOKS: &str = "runtime.cluster.x-k8s.io/pending-hooks";

fn has(backport: Backport) -> bool {
    release().parse::<Release>().unwrap().has(backport)
}

#[test]
#[ignore = "takes a minute: make e2e-full"]
fn kubelet_arguments_make_a_machine_count_as_joined_in_the_releases_that_we_say() {
    let arguments = |level| json!([{"name": "v", "value": level}]);
    let given = json!({
        "shop": {"/spec/topology/workers": null},
        "plane": {
            "$KUBEADM/initConfiguration/nodeRegistration/kubeletExtraArgs": arguments("1"),
            "$KUBEADM/joinConfiguration/nodeRegistration/kubeletExtraArgs": arguments("2"),
        },
    });
    let tenant = Tenant::new(Management::under(Controller::Stock), "joined", &given);

    // This turns the config of the first machine into that of one which joined without `controlPlane`.
    let join = json!({"nodeRegistration": {"kubeletExtraArgs": arguments("2")}});
    let patch = json!({"spec": {"initConfiguration": null, "joinConfiguration": join}});
    let config = tenant.list("KubeadmConfig").remove(0);
    tenant.management.api.patch(&config, &patch);
    // The control plane's controller does not watch the configs.
    let nudge = json!({"metadata": {"annotations": {"example.com/nudged": ""}}});
    let control_plane = tenant.list("KubeadmControlPlane").remove(0);
    tenant.management.api.patch(&control_plane, &nudge);

    let replaced = tenant.settle();
    assert_eq!(
        replaced.is_empty(),
        has(Backport::JoinedByKubeletArgs),
        "{replaced:?}"
    );
}

#[test]
#[ignore = "takes a minute: make e2e-full"]
fn stock_restores_the_marks_of_an_upgrade_in_the_releases_that_we_say() {
    let given = json!({"shop": {"$WEB/replicas": 1}});
    let tenant = Tenant::new(Management::under(Controller::Stock), "marks", &given);
    let api = &tenant.management.api;
    let pending = || text(&tenant.cluster()["metadata"]["annotations"][PENDING_HOOKS]).to_owned();

    // A paused control plane never finishes its step.
    let pause = json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}});
    api.patch(&tenant.list("KubeadmControlPlane")[0], &pause);
    let upgrade = json!({"spec": {"topology": {"version": "v1.34.0"}}});
    api.patch(&tenant.cluster(), &upgrade);
    let marks = eventually("the step is under way", || {
        let has_version = tenant.list("KubeadmControlPlane")[0]["spec"]["version"] == "v1.34.0";
        Some(pending()).filter(|it| has_version && it.contains("AfterControlPlaneUpgrade"))
    });

    // The new domain raises the generation, by which the Cluster's condition shows that stock has seen this write.
    let unmarked = json!({
        "metadata": {"annotations": {PENDING_HOOKS: "AfterClusterUpgrade"}},
        "spec": {"clusterNetwork": {"serviceDomain": "example.com"}},
    });
    let written = api.patch(&tenant.cluster(), &unmarked);
    eventually("stock has reconciled the Cluster", || {
        let seen = condition(&tenant.cluster(), "TopologyReconciled")["observedGeneration"].clone();
        (seen == written["metadata"]["generation"]).then_some(())
    });
    if has(Backport::HookMarksRestored) {
        assert_eq!(pending(), marks);
    } else {
        assert_eq!(pending(), "AfterClusterUpgrade");
    }
}

#[test]
#[ignore = "make e2e-full"]
fn the_taints_of_a_control_plane_of_the_old_contract_move_in_the_releases_that_we_say() {
    const API_VERSION: &str = "controlplane.cluster.x-k8s.io/v1beta1";
    let api = &Management::under(Controller::Stock).api;
    api.install_crds(&provider_crds(API_VERSION, "OldControlPlane", "v1beta1"));
    let namespace = api.namespace("taints");
    let kind = "OldControlPlaneTemplate";
    let taints = json!([{"key": "a", "effect": "NoSchedule", "propagation": "Always"}]);
    let files = Files::shop(&namespace).edited(&json!({
        "plane": {"/apiVersion": API_VERSION, "/kind": kind, "/metadata/name": "plane"},
        "class": {
            "/spec/controlPlane/templateRef": {"apiVersion": API_VERSION, "kind": kind, "name": "plane"},
            "/spec/controlPlane/taints": taints,
        },
        "shop": {"/spec/topology/workers": null},
    }));
    for object in files.objects() {
        // The Cluster is refused until its class has been reconciled.
        eventually("the object is admitted", || {
            api.try_apply_as("test", object).ok()
        });
    }

    let control_plane = eventually("the control plane exists", || {
        api.list(API_VERSION, "OldControlPlane", &namespace).pop()
    });
    let machine = &control_plane["spec"]["machineTemplate"];
    if has(Backport::TaintsFollowContract) {
        assert_eq!(machine["taints"], taints);
    } else {
        assert_eq!(machine["spec"]["taints"], taints);
    }
    api.delete(&named(CLUSTER_API, "Cluster", &namespace, "shop"));
}
