//! What a patch release changes, against that release and the ones before it.

use capi_kinds::{Backport, Release};
use capi_testkit::{LifecycleExtension, eventually, named, provider_crds};
use serde_json::{Value, json};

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
#[ignore = "takes a minute: make e2e-full"]
fn stock_takes_a_step_that_we_could_not_write_for_a_finished_one_only_in_the_releases_that_we_say()
{
    let management = Management::under(Controller::Host);
    let namespace = management.api.namespace("unwritten");
    let extension = LifecycleExtension::start(|_, _| Value::Null);
    let config = management.register(&extension.config(&namespace));
    let calls_of = |call: &str| {
        let requests = extension.requests();
        let summaries = requests.iter().map(LifecycleExtension::summary);
        summaries.filter(|it| it.starts_with(call)).count()
    };

    // Hooks come before patches, so this patch stops the step after its hook has passed.
    let failing = json!({
        "name": "failing",
        "enabledIf": r#"{{ eq .builtin.cluster.topology.version "v1.34.0" }}"#,
        "definitions": [{
            "selector": {
                "apiVersion": "controlplane.cluster.x-k8s.io/v1beta2",
                "kind": "KubeadmControlPlaneTemplate",
                "matchResources": {"controlPlane": true},
            },
            "jsonPatches": [{"op": "add", "path": "/spec/template/spec/absent/field", "value": 1}],
        }],
    });
    let given = json!({"class": {"/spec/patches/2": failing}, "shop": {"$WEB/replicas": 1}});
    let mut tenant = Tenant::in_namespace(management, namespace, &given);
    let upgrade = json!({"shop": {"/spec/topology/version": "v1.34.0"}});
    tenant.apply(tenant.files.edited(&upgrade));
    eventually("the patch fails", || {
        let cluster = tenant.cluster();
        (condition(&cluster, "TopologyReconciled")["reason"] == "ReconcileFailed").then_some(())
    });
    assert_eq!(calls_of("BeforeControlPlaneUpgrade"), 1);

    management.hand_over_to(Controller::Stock);
    eventually("stock begins the step again", || {
        (calls_of("BeforeControlPlaneUpgrade") > 1).then_some(())
    });
    let has_made_up_a_call = calls_of("AfterControlPlaneUpgrade v1.33.1") > 0;
    assert_eq!(has_made_up_a_call, !has(Backport::HookMarksRestored));

    tenant.apply(
        tenant
            .files
            .edited(&json!({"class": {"/spec/patches/2": null}})),
    );
    eventually("the step ends", || {
        (calls_of("AfterControlPlaneUpgrade v1.34.0") > 0).then_some(())
    });
    management.api.delete(&config);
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
