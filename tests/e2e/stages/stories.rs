//! A canary and a second Cluster with a limit of one, and the ordinary mishaps that must not get past the canary.

use std::{
    thread,
    time::{Duration, Instant},
};

use capi_testkit::eventually;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{STARTUP, fleet::Fleet};
use crate::{
    files::Files,
    management::{Controller, Management, condition, text},
};

const BOTH: [&str; 2] = ["canary", "second"];
/// Several times what it takes a Cluster that is let through to make its first Machine.
const QUIET: Duration = Duration::from_secs(10);
const SOAK: SignedDuration = SignedDuration::from_secs(40);
const LIMIT: &str = "/metadata/annotations/capi-wasm~1max-rolling-clusters";
const STRATEGY: &str = "/spec/workers/machineDeployments/0/rollout/strategy/type";

/// `class` has edits to the class that it starts with.
fn start(name: &str, mut class: Value) -> (Fleet, Files) {
    let management = Management::under(Controller::Host);
    let namespace = management.api.namespace(name);
    class[LIMIT] = json!("1");
    let files =
        Files::shop(&namespace).edited(&json!({"class": class, "shop": {"$WEB/replicas": 1}}));
    let waves = [("canary", Some("1")), ("second", Some("2"))];
    let fleet = Fleet::new(management, namespace, &files, &waves);
    fleet.finish();
    (fleet, files)
}

/// Starts a change with a soak, and gives what `host status` says once the canary soaks.
fn start_soaking(name: &str) -> (Fleet, String) {
    let soak = format!("{}s", SOAK.as_secs());
    let (fleet, first) = start(name, json!({"/metadata/annotations/capi-wasm~1soak": soak}));
    fleet.apply_class(&with_new_workers(&first));
    let soaking = says(&fleet, "canary", "soaking since");
    (fleet, soaking)
}

fn with_new_workers(files: &Files) -> Files {
    files.edited(&json!({"small-machine": {STARTUP: "2ms"}}))
}

/// With a patch that fails wherever the Go template `when` holds.
fn failing(files: &Files, when: &str) -> Files {
    let template = format!(r#"{{{{ if {when} }}}}{{{{ fail "a typo" }}}}{{{{ end }}}}true"#);
    files.edited(&json!({"class": {"/spec/patches/1/enabledIf": template}}))
}

fn detail(fleet: &Fleet, cluster: &str) -> String {
    let (_, rows) = fleet.status(&[]);
    let row = rows
        .iter()
        .find(|row| text(&row["cluster"]).ends_with(&format!("/{cluster}")));
    text(&row.unwrap()["detail"]).to_owned()
}

#[track_caller]
fn says(fleet: &Fleet, cluster: &str, phrase: &str) -> String {
    eventually(&format!("the status of {cluster} has {phrase:?}"), || {
        Some(detail(fleet, cluster)).filter(|detail| detail.contains(phrase))
    })
}

/// Cluster API folds a failed reconciliation into `Available`.
fn wait_until_unavailable(fleet: &Fleet, cluster: &str) {
    eventually("the failure makes the Cluster unavailable", || {
        let cluster = fleet.cluster(cluster);
        (condition(&cluster, "Available")["status"] == "False").then_some(())
    });
}

#[track_caller]
fn assert_nothing_rolls(fleet: &Fleet) {
    thread::sleep(QUIET);
    assert_eq!(fleet.take_turns(), [""; 0]);
}

#[test]
fn a_patch_that_fails_on_the_canary_alone_holds_the_second_wave() {
    let (fleet, first) = start("canary-fails", json!({}));
    let changed = with_new_workers(&first);
    fleet.apply_class(&failing(&changed, r#"eq .builtin.cluster.name "canary""#));
    wait_until_unavailable(&fleet, "canary");
    assert_nothing_rolls(&fleet);
    says(&fleet, "canary", "a typo");
    says(&fleet, "second", "waits for wave 1");

    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);
}

#[test]
fn a_revert_after_a_typo_keeps_to_a_limit_of_zero() {
    let (fleet, first) = start("typo", json!({}));
    let changed = with_new_workers(&first);
    fleet.apply_class(&changed);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);

    fleet.apply_class(&failing(&changed, "true"));
    for cluster in BOTH {
        wait_until_unavailable(&fleet, cluster);
    }
    fleet.apply_class(&first.edited(&json!({"class": {LIMIT: "0"}})));
    assert_nothing_rolls(&fleet);
    says(&fleet, "canary", "waits for a place");
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_canary_that_loses_its_record_still_soaks() {
    let (fleet, _) = start_soaking("lost-record");
    fleet.patch(
        "canary",
        &json!({"metadata": {"annotations": {"capi-wasm/rollout": null}}}),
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

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn lifting_on_delete_over_outdated_machines_takes_turns() {
    let (fleet, first) = start("on-delete", json!({STRATEGY: "OnDelete"}));
    let outdated = with_new_workers(&first);
    fleet.apply_class(&outdated);
    fleet.finish();
    assert_nothing_rolls(&fleet);

    let lifted = outdated.edited(&json!({"class": {STRATEGY: "RollingUpdate"}}));
    fleet.apply_class(&lifted.edited(&json!({"class": {LIMIT: "0"}})));
    assert_nothing_rolls(&fleet);
    fleet.apply_class(&lifted);
    fleet.finish();
    assert_eq!(fleet.take_turns(), BOTH);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_canary_that_is_scaled_all_the_time_finishes_its_soak() {
    let (fleet, soaking) = start_soaking("scaled");
    let mut scaled_at: Option<Instant> = None;
    let mut sizes = [2, 1].into_iter().cycle();
    eventually("the second Cluster has its turn", || {
        if scaled_at.is_none_or(|at| at.elapsed() > Duration::from_secs(12)) {
            let web = json!({"class": "small", "name": "web", "replicas": sizes.next()});
            fleet.patch(
                "canary",
                &json!({"spec": {"topology": {"workers": {"machineDeployments": [web]}}}}),
            );
            scaled_at = Some(Instant::now());
        }
        let canary = detail(&fleet, "canary");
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

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_class_that_arrives_before_its_template_still_goes_to_the_canary_first() {
    let (fleet, mut files) = start("race", json!({}));
    for startup in ["2ms", "3ms", "4ms"] {
        files = files.edited(&json!({"small-machine": {STARTUP: startup}}));
        let class = files.objects().find(|it| it["kind"] == "ClusterClass");
        fleet.management.api.apply(class.unwrap());
        for cluster in BOTH {
            wait_until_unavailable(&fleet, cluster);
        }
        fleet.apply_class(&files);
        fleet.finish();
        assert_eq!(fleet.take_turns(), BOTH);
    }
}
