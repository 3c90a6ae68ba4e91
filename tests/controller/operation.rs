//! Replicas, signals, probes and flags.

use std::{path::Path, thread, time::Duration};

use capi_testkit::{Authority, Process, logged_address};
use serde_json::{Value, json};

use crate::support::*;

fn replica(site: &Site, kubeconfig: &Path, lease: &str) -> Process {
    let flags = [
        "--cluster-api=1.13",
        "--health-listen=127.0.0.1:0",
        "--lease-duration",
        lease,
        "--lease-namespace",
    ];
    Process::start(site.command(kubeconfig).args(flags).arg(&site.namespace))
}

pub(crate) fn probe(replica: &mut Process, path: &str) -> String {
    let url = format!(
        "http://{}{path}",
        logged_address(replica, "serving health and metrics")
    );
    let client = Authority::default().client().build().unwrap();
    client
        .get(url)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .unwrap()
}

fn scale(site: &Site, replicas: u32) {
    site.edit_topology(json!({"controlPlane": {"replicas": replicas}}));
    site.until("it scales", || {
        site.control_plane()["spec"]["replicas"] == replicas
    });
}

#[test]
fn of_two_replicas_one_writes_and_on_sigterm_hands_over_at_once() {
    let site = Site::new();
    // Longer than a test waits, so only a release can explain the handover.
    let mut leader = replica(&site, &site.api.kubeconfig(), "600s");
    leader.wait_for_line("\"leading\"");
    let mut standby = replica(&site, &site.api.kubeconfig(), "20s");
    standby.wait_for_line("waiting for the lease");
    site.provision();

    let counted = [
        "capi_wasm_leader 1",
        "capi_wasm_writes_total{verb=\"apply\"} 13",
        "outcome=\"settled\"",
    ];
    assert_has(&probe(&mut leader, "/metrics"), &counted);
    let idle = probe(&mut standby, "/metrics");
    assert!(
        idle.contains("capi_wasm_leader 0") && !idle.contains("capi_wasm_writes_total{"),
        "{idle}"
    );
    assert_eq!(probe(&mut standby, "/readyz"), "ok\n");

    leader.signal("TERM");
    assert_eq!(leader.wait().code(), Some(0));
    scale(&site, 5);
    site.assert_whole(OBJECTS);
}

#[test]
fn a_leader_that_is_cut_off_gives_way_and_leads_again_when_the_other_dies() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    let mut first = replica(&site, &proxy.kubeconfig, "4s");
    site.provision();
    proxy.cut();
    let second = replica(&site, &site.api.kubeconfig(), "4s");
    scale(&site, 5);

    proxy.mend();
    first.wait_for_line("the lease is lost");
    assert!(!first.log().contains("Updated KubeadmControlPlane"));
    drop(second);
    scale(&site, 7);
    first.wait_for_line("Updated KubeadmControlPlane");
}

#[test]
fn a_write_that_is_told_to_come_again_is_not_retried_once_the_lease_may_have_run_out() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    let _first = replica(&site, &proxy.kubeconfig, "4s");
    site.provision();
    proxy.throttle_writes_to_control_planes();
    site.edit_topology(json!({"controlPlane": {"replicas": 5}}));
    site.until("the write is being retried", || {
        proxy.throttled_writes() > 1
    });
    proxy.cut();

    replica(&site, &site.api.kubeconfig(), "4s").wait_for_line("\"leading\"");
    let tries = proxy.throttled_writes();
    thread::sleep(Duration::from_secs(8));
    assert_eq!(proxy.throttled_writes(), tries);
}

#[test]
fn a_watch_on_a_dead_connection_is_started_afresh() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    let _controller = site.start_with(&proxy.kubeconfig);
    site.provision();
    proxy.kill_connections_silently();
    // A test waits three minutes, and kube's own limit is five.
    scale(&site, 5);
}

/// Waits for a line of the log that has this message and was written in a reconciliation with this trigger.
fn logged_span(controller: &mut Process, message: &str, trigger: &str) -> Value {
    controller.wait_until(&format!("it logs {message:?} for {trigger:?}"), |process| {
        for line in process.log().lines() {
            // The last line may be half written.
            let line: Value = serde_json::from_str(line).unwrap_or_default();
            if text(&line["message"]).starts_with(message) && line["span"]["trigger"] == trigger {
                return Some(line["span"].clone());
            }
        }
        None
    })
}

#[test]
fn each_reconciliation_logs_in_a_span_that_names_its_object_and_its_trigger() {
    let site = Site::new();
    let mut command = site.command(&site.api.kubeconfig());
    command.args(["--cluster-api=1.13", "--no-leader-election"]);
    let mut controller = Process::start(command.arg("--log-level=debug"));
    site.provision();
    let namespace = &site.namespace;

    let cluster_changed = format!("Cluster {namespace}/demo changed");
    let span = logged_span(&mut controller, "reconciled", &cluster_changed);
    let expected = json!({
        "name": "reconcile", "trigger": cluster_changed,
        "object.kind": "Cluster", "object.namespace": namespace, "object.name": "demo",
    });
    assert_eq!(span, expected);
    let write: Value =
        serde_json::from_str(&controller.wait_for_line("Created TestCluster")).unwrap();
    assert_eq!(write["span"]["object.name"], "demo");

    site.resize_machines("large");
    let template_changed = format!("{MACHINE_TEMPLATE} {namespace}/machine changed");
    logged_span(&mut controller, "reconciled", &template_changed);

    site.api.delete(&site.class());
    let span = logged_span(&mut controller, "reconciliation failed", "retry");
    assert_eq!(span["object.namespace"], *namespace);
}

#[test]
fn a_controller_for_one_namespace_leaves_the_others_alone() {
    let other = Site::new();
    other.add_cluster();
    let (_site, _controller) = Site::running();
    assert_eq!(other.api.writes(&other.namespace).len(), 0);
}

#[test]
fn a_missing_release_or_lease_namespace_ends_it_with_the_cause() {
    let site = Site::empty();
    let mut unversioned = Process::start(&mut site.command(&site.api.kubeconfig()));
    assert_eq!(unversioned.wait().code(), Some(2));
    assert_has(&unversioned.log(), &["--cluster-api"]);

    let flags = ["--cluster-api=1.13", "--lease-namespace=absent"];
    let mut homeless = Process::start(site.command(&site.api.kubeconfig()).args(flags));
    assert_eq!(homeless.wait().code(), Some(1));
    assert_has(&homeless.log(), &["cannot take the lease", "absent"]);
}
