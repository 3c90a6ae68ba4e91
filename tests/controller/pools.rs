//! Pools without Machines, whose Nodes alone know their kubelet versions.

use capi_testkit::{Process, named};
use serde_json::{Value, json};

use crate::{
    support::*,
    upgrades::{NEW, OLD, stops_at},
};

/// Two pools have a Node each, and the first has just been given a new version.
fn upgrading(flags: &[&str], prepare: impl Fn(&Site)) -> (Site<'static>, Process) {
    let site = Site::new();
    let mut command = site.command(&site.api.kubeconfig());
    let controller = Process::start(
        command
            .args(["--cluster-api=1.13", "--no-leader-election"])
            .args(flags),
    );
    site.provision();
    let pools = ["mp-0", "mp-1"].map(|name| json!({"class": "pool", "name": name}));
    site.edit_topology(json!({"workers": {"machineDeployments": null, "machinePools": pools}}));
    site.reconciled();
    for pool in ["mp-0", "mp-1"] {
        report_kubelet(&site, pool, OLD);
        let status = json!({"nodeRefs": [{"name": name(&node(&site, pool))}], "replicas": 1, "upToDateReplicas": 1});
        site.api.patch_status(&site.worker(pool), &status);
    }
    prepare(&site);
    site.edit_topology(json!({"version": NEW}));
    stops_at(&site, &[NEW, OLD, OLD]);
    site.finish_control_plane();
    (site, controller)
}

fn node(site: &Site, pool: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("{}-{pool}", site.namespace)}})
}

fn report_kubelet(site: &Site, pool: &str, version: &str) {
    site.api.patch_status(
        &site.api.apply(&node(site, pool)),
        &json!({"nodeInfo": {"kubeletVersion": version}}),
    );
}

/// The test's API server plays the workload cluster too.
fn store_kubeconfig(site: &Site, edit: impl Fn(&mut Value)) {
    let mut kubeconfig = std::fs::read_to_string(site.api.kubeconfig())
        .unwrap()
        .parse()
        .unwrap();
    edit(&mut kubeconfig);
    let mut secret = named("v1", "Secret", &site.namespace, "demo-kubeconfig");
    secret["stringData"] = json!({"value": kubeconfig.to_string()});
    site.api.apply(&secret);
}

#[test]
fn with_no_signal_the_next_pool_waits_and_the_condition_says_why() {
    let (site, _controller) = upgrading(&[], |_| {});
    assert_has(
        &stops_at(&site, &[NEW, NEW, OLD]),
        &["pool mp-0 may be upgrading", "--read-nodes"],
    );
}

#[test]
fn with_the_flag_each_pool_follows_the_nodes_of_the_one_before() {
    let (site, _controller) = upgrading(&["--read-nodes"], |site| store_kubeconfig(site, |_| {}));
    assert_has(
        &stops_at(&site, &[NEW, NEW, OLD]),
        &["pool mp-0 is upgrading"],
    );
    report_kubelet(&site, "mp-0", NEW);
    stops_at(&site, &[NEW; 3]);
    report_kubelet(&site, "mp-1", NEW);
    site.reconciled();
}

#[test]
fn a_tenants_kubeconfig_cannot_name_a_file_or_a_program() {
    let (site, _controller) = upgrading(&["--read-nodes"], |site| store_kubeconfig(site, |_| {}));
    let scratch = capi_testkit::Scratch::default();
    let token = scratch.write("token", "host-token");
    let trace = scratch.path().join("ran");
    let program = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [trace]});
    for user in [json!({"tokenFile": token}), json!({"exec": program})] {
        store_kubeconfig(&site, |kubeconfig| {
            kubeconfig["users"][0]["user"] = user.clone()
        });
        assert_has(
            &site.settles_as("ReconcileFailed"),
            &["cannot read its Nodes", "system:anonymous"],
        );
    }
    assert!(!trace.exists());
}
