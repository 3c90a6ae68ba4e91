//! A canary and a second Cluster with a limit of one, and the ordinary mishaps that must not get past the canary.

use std::time::{Duration, Instant};

use capi_testkit::eventually;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{BOTH, LIMIT, STARTUP, fleet::Fleet, two_waves, with_new_machines, with_new_workers};
use crate::{
    files::Files,
    management::{Controller, text},
};

const SOAK: SignedDuration = SignedDuration::from_secs(40);
const STRATEGY: &str = "/spec/workers/machineDeployments/0/rollout/strategy/type";

stories! {
    a_patch_that_fails_on_the_canary_alone_holds_the_second_wave: stock, #[ignore] host;
    a_revert_after_a_typo_keeps_to_a_limit_of_zero: #[ignore] stock, host;
    a_canary_that_loses_its_record_still_soaks: #[ignore] stock, #[ignore] host;
    lifting_on_delete_over_outdated_machines_takes_turns: #[ignore] stock, #[ignore] host;
    a_canary_that_is_scaled_all_the_time_finishes_its_soak: #[ignore] stock, #[ignore] host;
    a_class_that_arrives_before_its_template_still_goes_to_the_canary_first: #[ignore] stock, #[ignore] host;
    a_chained_upgrade_with_a_new_image_is_one_turn_for_each_cluster: #[ignore] stock, #[ignore] host;
    remediation_and_scaling_go_on_with_the_old_templates_while_a_change_waits: #[ignore] stock, #[ignore] host;
    a_handover_in_mid_rollout_releases_nothing: #[ignore] stock, #[ignore] host;
}

/// Starts a change with a soak, and gives what `host status` says once the canary soaks.
fn start_soaking(controller: Controller, name: &str) -> (Fleet, String) {
    let soak = format!("{}s", SOAK.as_secs());
    let (fleet, first) = two_waves(
        controller,
        name,
        json!({"/metadata/annotations/capi-wasm~1soak": soak}),
    );
    fleet.apply_class(&with_new_workers(&first));
    let soaking = fleet.says("canary", "soaking since");
    (fleet, soaking)
}

fn scale(fleet: &Fleet, cluster: &str, replicas: u64) {
    let web = json!({"class": "small", "name": "web", "replicas": replicas});
    fleet.patch(
        cluster,
        &json!({"spec": {"topology": {"workers": {"machineDeployments": [web]}}}}),
    );
}

/// With a patch that fails wherever the Go template `when` holds.
fn failing(files: &Files, when: &str) -> Files {
    let template = format!(r#"{{{{ if {when} }}}}{{{{ fail "a typo" }}}}{{{{ end }}}}true"#);
    files.edited(&json!({"class": {"/spec/patches/1/enabledIf": template}}))
}

fn a_patch_that_fails_on_the_canary_alone_holds_the_second_wave(controller: Controller) {
    let (fleet, first) = two_waves(controller, "canary-fails", json!({}));
    let changed = with_new_workers(&first);
    fleet.apply_class(&failing(&changed, r#"eq .builtin.cluster.name "canary""#));
    fleet.shows("canary", "Available", "False");
    fleet.assert_nothing_rolls();
    fleet.says("canary", "a typo");
    fleet.says("second", "waits for wave 1");

    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);
}

fn a_revert_after_a_typo_keeps_to_a_limit_of_zero(controller: Controller) {
    let (fleet, first) = two_waves(controller, "typo", json!({}));
    let changed = with_new_workers(&first);
    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);

    fleet.apply_class(&failing(&changed, "true"));
    for cluster in BOTH {
        fleet.shows(cluster, "Available", "False");
    }
    fleet.apply_class(&first.edited(&json!({"class": {LIMIT: "0"}})));
    fleet.assert_nothing_rolls();
    fleet.says("canary", "waits for a place");
}

fn a_canary_that_loses_its_record_still_soaks(controller: Controller) {
    let (fleet, _) = start_soaking(controller, "lost-record");
    fleet.patch(
        "canary",
        &json!({"metadata": {"annotations": {"capi-wasm/rollout": null, "capi-wasm/rollout-call": null}}}),
    );
    let newest_machine = |cluster: &str| {
        let machines = fleet.list("Machine");
        let own = machines
            .iter()
            .filter(|it| it["spec"]["clusterName"] == cluster);
        let created = own.map(|it| text(&it["metadata"]["creationTimestamp"]).parse::<Timestamp>());
        created.map(Result::unwrap).max().unwrap()
    };
    let canarys = newest_machine("canary");
    let seconds = eventually("the second Cluster rolls", || {
        Some(newest_machine("second")).filter(|created| *created >= canarys)
    });
    assert!(
        seconds.duration_since(canarys) >= SOAK,
        "{canarys} {seconds}"
    );
}

fn lifting_on_delete_over_outdated_machines_takes_turns(controller: Controller) {
    let (fleet, first) = two_waves(controller, "on-delete", json!({STRATEGY: "OnDelete"}));
    let outdated = with_new_workers(&first);
    fleet.apply_class(&outdated);
    fleet.finish();
    fleet.assert_nothing_rolls();

    // Before 1.15, a time to roll at also erases the class's strategy, however far off it is.
    fleet.apply_class(&outdated.edited(&json!({"class": {LIMIT: "0"}})));
    let set_time = |time: Value| {
        let web = json!({"class": "small", "name": "web", "replicas": 1, "rollout": time});
        let workers = json!({"machineDeployments": [web]});
        fleet.patch(
            "second",
            &json!({"spec": {"topology": {"workers": workers}}}),
        );
    };
    set_time(json!({"after": "2999-01-01T00:00:00Z"}));
    fleet.says("second", "waits for");
    fleet.assert_nothing_rolls();
    set_time(Value::Null);

    let lifted = outdated.edited(&json!({"class": {STRATEGY: "RollingUpdate"}}));
    fleet.apply_class(&lifted.edited(&json!({"class": {LIMIT: "0"}})));
    fleet.assert_nothing_rolls();
    fleet.apply_class(&lifted);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);
}

fn a_canary_that_is_scaled_all_the_time_finishes_its_soak(controller: Controller) {
    let (fleet, soaking) = start_soaking(controller, "scaled");
    let mut scaled_at: Option<Instant> = None;
    let mut sizes = [2, 1].into_iter().cycle();
    eventually("the second Cluster has its turn", || {
        if scaled_at.is_none_or(|at| at.elapsed() > Duration::from_secs(12)) {
            scale(&fleet, "canary", sizes.next().unwrap());
            scaled_at = Some(Instant::now());
        }
        let canary = fleet.detail("canary");
        assert!(
            !canary.contains("soaking") || canary.starts_with(&soaking),
            "{canary}"
        );
        fleet
            .take_turnover()
            .contains(&"second".to_owned())
            .then_some(())
    });
}

fn a_class_that_arrives_before_its_template_still_goes_to_the_canary_first(controller: Controller) {
    let (fleet, mut files) = two_waves(controller, "race", json!({}));
    for startup in ["2ms", "3ms", "4ms"] {
        files = files.edited(&json!({"small-machine": {STARTUP: startup}}));
        let class = files.objects().find(|it| it["kind"] == "ClusterClass");
        fleet.management.api.apply(class.unwrap());
        for cluster in BOTH {
            fleet.shows(cluster, "Available", "False");
        }
        fleet.apply_class(&files);
        fleet.finish();
        assert_eq!(fleet.take_turns(), BOTH);
    }
}

fn a_chained_upgrade_with_a_new_image_is_one_turn_for_each_cluster(controller: Controller) {
    // Without the module, which reads templates' names, stock makes no spare Machine.
    let versions = json!({"/spec/kubernetesVersions": ["v1.33.1", "v1.34.0", "v1.35.0"], "/spec/patches/0": null});
    let (fleet, first) = two_waves(controller, "upgrade", versions);
    // One commit is applied in no particular order, and here in the worst.
    for cluster in ["second", "canary"] {
        fleet.patch(
            cluster,
            &json!({"spec": {"topology": {"version": "v1.35.0"}}}),
        );
    }
    fleet.apply_class(&with_new_machines(&first));
    fleet.says("second", "waits for wave 1");
    fleet.finish();

    // The control plane's Machine is replaced for each of two steps, and the worker for the last.
    assert_eq!(
        fleet.take_turnover(),
        [["canary"; 6], ["second"; 6]].concat()
    );
    assert!(
        fleet
            .list("Machine")
            .iter()
            .all(|it| it["spec"]["version"] == "v1.35.0")
    );
    fleet.assert_workers_start_in("2ms");
}

fn remediation_and_scaling_go_on_with_the_old_templates_while_a_change_waits(
    controller: Controller,
) {
    let check = json!({"/spec/workers/machineDeployments/0/healthCheck/checks/nodeStartupTimeoutSeconds": 600});
    let (fleet, first) = two_waves(controller, "remediated", check);
    let changed = with_new_machines(&first);
    fleet.apply_class(&changed.edited(&json!({"class": {LIMIT: "0"}})));
    fleet.says("canary", "waits for a place");
    let waiting = fleet.shows("canary", "RolloutWaiting", "True");
    assert!(
        text(&waiting["message"]).contains("waits for a place"),
        "{waiting}"
    );
    fleet.shows("canary", "Available", "True");

    let workers = || {
        let mut machines = fleet.list("Machine");
        machines.retain(|it| text(&it["metadata"]["name"]).starts_with("canary-web-"));
        machines
    };
    let sick = workers().remove(0);
    let remediate =
        json!({"metadata": {"annotations": {"cluster.x-k8s.io/remediate-machine": ""}}});
    fleet.management.api.patch(&sick, &remediate);
    scale(&fleet, "canary", 2);
    eventually("the Machine is replaced and another is added", || {
        let workers = workers();
        let is_new = |it: &Value| it["metadata"]["uid"] != sick["metadata"]["uid"];
        (workers.len() == 2 && workers.iter().all(is_new)).then_some(())
    });
    fleet.shows("canary", "Available", "True");
    fleet.says("canary", "waits for a place");
    assert_eq!(fleet.list("MachineSet").len(), 2, "one for each Cluster");
    assert_eq!(fleet.take_groups(), ["web"]);

    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);
    fleet.shows("canary", "RolloutWaiting", "False");
}

/// The canary soaks under this controller, and the rollout ends under the other.
fn a_handover_in_mid_rollout_releases_nothing(controller: Controller) {
    const SOAK_KEY: &str = "/metadata/annotations/capi-wasm~1soak";
    const APPROVAL: &str = "/metadata/annotations/capi-wasm~1approval";
    let (fleet, first) = two_waves(controller, "moved", json!({APPROVAL: "required"}));
    let changed = with_new_machines(&first);
    fleet.apply_class(&changed.edited(&json!({"class": {SOAK_KEY: "24h"}})));
    for cluster in BOTH {
        fleet.says(cluster, "waits for approval");
    }
    eventually("both are approved", || {
        fleet
            .run(&["approve", "--yes"])
            .status
            .success()
            .then_some(())
    });
    let soaking = fleet.says("canary", "soaking since");
    assert_eq!(fleet.take_turns(), ["canary"]);

    fleet.hand_over_to(match controller {
        Controller::Stock => Controller::Host,
        Controller::Host => Controller::Stock,
    });
    fleet.assert_nothing_rolls();
    fleet.says("canary", &soaking);
    fleet.says("second", "waits for wave 1");

    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), ["second"]);
}
