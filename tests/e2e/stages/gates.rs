//! One Cluster with no limit on Clusters: deployments one at a time, a window, and approval.

use capi_testkit::eventually;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{LIMIT, STARTUP, fleet::Fleet, start, with_new_machines, with_new_workers};
use crate::management::{Controller, text};

const ONE: [(&str, Option<&str>); 1] = [("shop", None)];

stories! {
    three_deployments_go_one_at_a_time_and_one_that_fails_stops_the_rest: #[ignore] stock, #[ignore] host;
    a_change_waits_for_the_clusters_own_window: #[ignore] stock, #[ignore] host;
    an_approval_lapses_with_an_edit_and_not_with_scaling: #[ignore] stock, #[ignore] host;
    a_waiting_upgrade_is_cancelled_as_the_manual_says: #[ignore] stock, #[ignore] host;
}

fn annotate(fleet: &Fleet, key: &str, value: &str) {
    fleet.patch("shop", &json!({"metadata": {"annotations": {key: value}}}));
}

fn three_deployments_go_one_at_a_time_and_one_that_fails_stops_the_rest(controller: Controller) {
    let deployments =
        ["web", "api", "db"].map(|name| json!({"class": "small", "name": name, "replicas": 1}));
    let edits = json!({
        "class": {"/metadata/annotations/capi-wasm~1max-rolling-deployments": "1"},
        "shop": {"/spec/topology/workers/machineDeployments": deployments},
    });
    let (fleet, first) = start(controller, "in-order", &edits, &ONE);
    let good = with_new_machines(&first);
    fleet.apply_class(&good);
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["control plane", "web", "api", "db"]);

    let stalls = json!({"/metadata/annotations/capi-wasm~1stall-after": "20s"});
    fleet.apply_class(&good.edited(&json!({"small-machine": {STARTUP: "24h"}, "class": stalls})));
    fleet.says("shop", "no progress since");
    fleet.apply_class(&good);
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["web"]);
}

fn a_change_waits_for_the_clusters_own_window(controller: Controller) {
    let window_from = |opens: Timestamp| {
        let closes = opens + SignedDuration::from_hours(1);
        format!(
            "{}-{} UTC",
            opens.strftime("%a %H:%M"),
            closes.strftime("%H:%M")
        )
    };
    let (fleet, first) = start(controller, "window", &json!({}), &ONE);
    let far_off = Timestamp::now() + SignedDuration::from_hours(12);
    annotate(&fleet, "capi-wasm/window", &window_from(far_off));
    fleet.apply_class(&with_new_workers(&first));
    fleet.says(
        "shop",
        &format!("opens at {}", far_off.strftime("%FT%H:%M:00Z")),
    );
    // The controller's webhook would refuse a malformed value.
    if controller == Controller::Stock {
        annotate(&fleet, "capi-wasm/window", "Mon 22:00");
        fleet.says("shop", "which must be days, hours and a time zone");
    }
    fleet.assert_nothing_rolls();

    let next_minute =
        Timestamp::from_second((Timestamp::now().as_second() + 70) / 60 * 60).unwrap();
    annotate(&fleet, "capi-wasm/window", &window_from(next_minute));
    fleet.says("shop", "opens at");
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["web"]);
    let created = |machine: &Value| {
        text(&machine["metadata"]["creationTimestamp"])
            .parse::<Timestamp>()
            .unwrap()
    };
    assert!(fleet.list("Machine").iter().map(created).max().unwrap() >= next_minute);
}

fn an_approval_lapses_with_an_edit_and_not_with_scaling(controller: Controller) {
    const FREEZE: &str = "/metadata/annotations/capi-wasm~1freeze";
    let frozen = json!({"class": {FREEZE: "2000-01-01/2999-12-31 UTC"}});
    let edits = json!({"class": {"/metadata/annotations/capi-wasm~1approval": "required"}});
    let (fleet, first) = start(controller, "approval", &edits, &ONE);
    let approve = || {
        fleet.says("shop", "waits for approval");
        let output = eventually("it is approved", || {
            Some(fleet.run(&["approve", "--cluster=shop", "--yes"]))
                .filter(|it| it.status.success())
        });
        String::from_utf8(output.stdout).unwrap()
    };

    // The freeze keeps the approved change from starting.
    let changed = with_new_workers(&first);
    fleet.apply_class(&changed.edited(&frozen));
    fleet.says("shop", "waits for approval");
    assert_eq!(
        fleet.run(&["approve"]).status.code(),
        Some(1),
        "no answer is no yes"
    );
    let shown = approve();
    assert!(
        shown.contains("deployment web: replaces up to 1 machine (machine template"),
        "{shown}"
    );
    assert!(!shown.contains("control plane"), "{shown}");
    fleet.says("shop", "waits for a freeze");

    let edited = changed.edited(&json!({"small-machine": {STARTUP: "3ms"}}));
    fleet.apply_class(&edited);
    fleet.says("shop", "waits for approval");
    fleet.assert_nothing_rolls();

    fleet.apply_class(&edited.edited(&frozen));
    approve();
    let web = json!({"class": "small", "name": "web", "replicas": 2});
    fleet.patch(
        "shop",
        &json!({"spec": {"topology": {"workers": {"machineDeployments": [web]}}}}),
    );
    eventually("it is scaled", || {
        (fleet.list("Machine").len() == 3).then_some(())
    });
    fleet.says("shop", "waits for a freeze");
    fleet.apply_class(&edited);
    fleet.finish();
    fleet.assert_workers_start_in("3ms");
}

fn a_waiting_upgrade_is_cancelled_as_the_manual_says(controller: Controller) {
    const NO_CHECK: &str = "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
    let (fleet, first) = start(
        controller,
        "cancelled",
        &json!({"class": {LIMIT: "0"}}),
        &ONE,
    );
    let version = |version: &str| json!({"spec": {"topology": {"version": version}}});
    fleet.patch("shop", &version("v1.34.0"));
    fleet.says("shop", "waits for a place");
    let waiting = fleet.shows("shop", "RolloutWaiting", "True");
    assert!(
        text(&waiting["message"]).starts_with("An upgrade is pending"),
        "{waiting}"
    );
    let refusal = fleet
        .management
        .api
        .check_apply(first.objects().last().unwrap());
    let refusal = refusal.expect_err("a version cannot go back");
    assert!(
        text(&refusal["message"]).contains("spec.topology.version"),
        "{refusal}"
    );

    annotate(&fleet, NO_CHECK, "");
    fleet.patch("shop", &version("v1.33.1"));
    fleet.patch(
        "shop",
        &json!({"metadata": {"annotations": {NO_CHECK: null}}}),
    );
    fleet.shows("shop", "RolloutWaiting", "False");
    fleet.apply_class(&first.edited(&json!({"class": {LIMIT: "1"}})));
    fleet.finish();
    fleet.assert_nothing_rolls();
}
