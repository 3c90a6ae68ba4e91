//! What a patch release changes, against that release and the ones before it.

use capi_kinds::{Backport, Release};
use capi_testkit::eventually;
use serde_json::json;

use crate::{
    management::{Controller, Management, condition, release, text},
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
