//! What happens when a patch, a webhook or a safeguard says no.

use capi_testkit::Process;
use serde_json::{Value, json};

use crate::support::*;

fn refuse(request: &Value, kind: &str) -> Result<Value, &'static str> {
    if request["kind"]["kind"] == kind && request["dryRun"] == false {
        Err("the quota is used up")
    } else {
        Ok(json!([]))
    }
}

/// Waits until the controller has tried a few more times by itself.
fn await_retries(controller: &mut Process) {
    let failures = |controller: &Process| controller.log().matches("reconciliation failed").count();
    let before = failures(controller);
    controller.wait_until("it retries", |controller| {
        (failures(controller) >= before + 2).then_some(())
    });
}

#[test]
fn a_failing_patch_writes_only_the_condition_and_one_event() {
    let (site, mut controller) = Site::running();
    let selector = json!({"apiVersion": api_version("TestCluster"), "kind": "TestClusterTemplate", "matchResources": {"infrastructureCluster": true}});
    let operation =
        json!({"op": "replace", "path": "/spec/template/spec/absent/field", "value": 1});
    let before = site.changes();
    site.add_patch(json!({"name": "broken", "definitions": [{"selector": selector, "jsonPatches": [operation]}]}));
    assert_has(&site.settles_as("ReconcileFailed"), &["broken", "absent"]);
    site.edit_topology(json!({"controlPlane": {"replicas": 5}}));
    site.settles_as("ReconcileFailed");
    let reported = site.cluster();

    await_retries(&mut controller);
    assert_eq!((site.changes(), site.cluster()), (before, reported));
    assert_eq!(
        site.list("Event")
            .iter()
            .filter(|event| event["type"] == "Warning")
            .count(),
        1
    );
    assert!(
        !controller.log().contains("absent"),
        "messages may quote values, so they stay out of the log"
    );
}

#[test]
fn a_rejected_deployment_piles_nothing_up_and_leaves_nothing_when_it_is_withdrawn() {
    let site = Site::new();
    let _webhook = Webhook::start(&site, |request| refuse(request, DEPLOYMENT));
    let mut controller = site.start();
    site.add_cluster();
    site.until("the control plane exists", || {
        !site.list(CONTROL_PLANE).is_empty()
    });
    site.finish_control_plane();
    assert_has(
        &site.settles_as("ReconcileFailed"),
        &["deployment md-0", "the quota is used up"],
    );
    await_retries(&mut controller);
    assert_eq!(site.objects().len(), 5);

    site.edit_topology(json!({"workers": null}));
    site.reconciled();
    site.assert_whole(3);
}

#[test]
fn edits_during_a_rejected_rotation_leave_one_attempt_and_then_none() {
    let (site, _controller) = Site::running();
    let webhook = Webhook::start(&site, |request| refuse(request, CONTROL_PLANE));
    for size in ["medium", "large", "huge"] {
        site.resize_machines(size);
        site.until("only the newest attempt is left", || {
            let sizes = site
                .objects()
                .into_iter()
                .map(|mut it| it["spec"]["template"]["spec"]["size"].take());
            sizes
                .filter(|found| found.is_string() && found != "small")
                .eq([size])
        });
    }
    webhook.remove();
    site.reconciled();
    assert!(site.has_machines_of("huge"));
    assert_eq!(site.control_plane()["metadata"]["generation"], 2);
    site.assert_whole(OBJECTS);
}

#[test]
fn when_the_control_plane_is_rejected_the_infrastructure_is_referenced_and_made_once() {
    let site = Site::new();
    let webhook = Webhook::start(&site, |request| refuse(request, CONTROL_PLANE));
    let mut controller = site.start();
    site.add_cluster();
    site.settles_as("ReconcileFailed");
    await_retries(&mut controller);
    assert_eq!(site.list("TestCluster"), [site.infrastructure()]);
    assert_eq!(
        site.applied()
            .iter()
            .filter(|body| body["kind"] == "Cluster")
            .count(),
        2
    );

    webhook.remove();
    site.reconciled();
    site.assert_whole(OBJECTS);
}

#[test]
fn a_worker_that_cluster_api_would_refuse_fails_the_cluster_but_not_its_other_changes() {
    let (site, _controller) = Site::running();
    let taint = json!({"key": "gpu", "effect": "NoSchedule", "propagation": "Always"});
    let pool = json!({"class": "pool", "name": "mp-0", "taints": [taint]});
    site.edit_topology(
        json!({"controlPlane": {"replicas": 5}, "workers": {"machinePools": [pool]}}),
    );
    assert_has(
        &site.settles_as("ReconcileFailed"),
        &["pool mp-0", "taints"],
    );
    assert_eq!(site.control_plane()["spec"]["replicas"], 5);
    site.assert_whole(OBJECTS);
}

#[test]
fn a_missing_template_fails_the_cluster_and_is_not_made_anew() {
    let (site, _controller) = Site::running();
    let template =
        site.follow(&site.worker("md-0")["spec"]["template"]["spec"]["infrastructureRef"]);
    let before = site.changes();
    site.api.delete(&template);
    assert_has(
        &site.settles_as("ReconcileFailed"),
        &[name(&template), "is missing"],
    );
    assert_eq!(site.changes(), before);
}
