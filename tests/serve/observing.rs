//! Metrics, logs, Events and recorded requests.

use std::{fs, os::unix::fs::PermissionsExt};

use capi_testkit::{ApiServer, Scratch, eventually, module};
use serde_json::{Value, json};

use crate::{config_maps::class, support::*};

#[test]
fn metrics_count_each_modules_calls_by_outcome() {
    let server = serve(&[]);
    for request in [
        azure_json(),
        azure_json(),
        misbehave("panic", ""),
        request(json!({"module": "a\"\n\\.wasm"})),
    ] {
        server.call(GENERATE, &request);
    }
    assert_has(
        &server.probe("/metrics").text().unwrap(),
        &[
            r#"capi_wasm_module_calls_total{module="azure_json.wasm",hook="GeneratePatches",outcome="success"} 2"#,
            r#"capi_wasm_module_calls_total{module="test_guest.wasm",hook="GeneratePatches",outcome="panic"} 1"#,
            r#"capi_wasm_module_calls_total{module="a___.wasm",hook="GeneratePatches",outcome="not_loaded"} 1"#,
            r#"capi_wasm_module_call_duration_seconds_count{module="azure_json.wasm",hook="GeneratePatches"} 2"#,
            // The tests' certificates expire at the start of the year 4096.
            "\ncapi_wasm_certificate_expiration_timestamp_seconds 67090118400\n",
            "\ncapi_wasm_ready 1\n",
            "\ncapi_wasm_module_cache_bytes ",
            "\ncapi_wasm_answer_cache_bytes ",
            "\ncapi_wasm_answer_cache_hits_total 1\n",
        ],
    );
}

#[test]
fn the_log_is_json_and_holds_no_variable_value_whatever_the_module_or_the_request_does() {
    let server = serve(&["--log-level=trace"]);
    assert_eq!(
        server.call(GENERATE, &misbehave("echo", ""))["status"],
        "Success"
    );
    for action in ["reject", "panic"] {
        assert_failure(
            &server.call(GENERATE, &misbehave(action, SECRET)),
            &["test_guest.wasm"],
        );
    }
    let malformed = server
        .client
        .post(server.hook_url(GENERATE))
        .json(&json!({"variables": SECRET}))
        .send()
        .unwrap();
    assert_has(&malformed.text().unwrap(), &[SECRET]);

    let log = server.process.log();
    assert!(!log.contains(SECRET), "{log}");
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let failure = lines
        .iter()
        .find(|line| line["outcome"] == "rejected")
        .unwrap();
    assert_eq!(
        [
            &failure["module"],
            &failure["namespace"],
            &failure["cluster"]
        ],
        ["test_guest.wasm", "team-a", "demo"]
    );
}

#[test]
fn a_failure_becomes_one_event_on_its_cluster_however_often_it_recurs() {
    let api = ApiServer::shared();
    let namespace = api.namespace("events");
    let server = serve(&["--kubeconfig", api.kubeconfig().to_str().unwrap()]);
    let call = |settings| server.call(GENERATE, &request_from(&namespace, &namespace, settings));
    assert_patched(&call(json!({"module": "azure_json.wasm"})));
    let failing = json!({"module": "test_guest.wasm", "do": "reject", "text": "é", "n": "1000"});
    let responses: Vec<_> = (0..5).map(|_| call(failing.clone())).collect();
    call(json!({"module": "absent.wasm"}));

    let events = eventually("both modules have an Event", || {
        let events = api.list("events.k8s.io/v1", "Event", &namespace);
        let has_one = |module| {
            events
                .iter()
                .any(|event| event["note"].as_str().unwrap().contains(module))
        };
        (has_one("absent.wasm") && has_one("test_guest.wasm")).then_some(events)
    });
    assert_eq!(events.len(), 2);
    let event = events
        .iter()
        .find(|event| event["note"].as_str().unwrap().contains('é'))
        .unwrap();
    assert!(
        responses[0]["message"]
            .as_str()
            .unwrap()
            .starts_with(event["note"].as_str().unwrap())
    );
    assert_eq!(
        [&event["type"], &event["reason"]],
        ["Warning", "ModuleFailed"]
    );
    assert_eq!(
        ["kind", "name", "uid"].map(|field| &event["regarding"][field]),
        ["Cluster", "demo", "demo-uid"]
    );
}

#[test]
fn a_module_that_cannot_load_becomes_an_event_on_the_class_that_names_it() {
    let api = ApiServer::shared();
    let namespace = api.namespace("class-events");
    let (_, patch) = pack("azure_json", "elsewhere");
    let class = api.create(&class(&namespace, &patch));
    let _server = serve(&["--kubeconfig", api.kubeconfig().to_str().unwrap()]);
    let event = eventually("the class has an Event", || {
        api.list("events.k8s.io/v1", "Event", &namespace).pop()
    });
    assert_eq!(event["regarding"]["kind"], "ClusterClass");
    assert_eq!(event["regarding"]["uid"], class["metadata"]["uid"]);
    assert_has(
        event["note"].as_str().unwrap(),
        &["module configmap://elsewhere/", "--shared-namespace"],
    );
}

#[test]
fn recording_keeps_the_latest_request_of_each_cluster_and_patch_for_its_owner_alone() {
    let scratch = Scratch::default();
    let folder = scratch.path().join("requests");
    let server = serve(&["--record", folder.to_str().unwrap()]);
    let mut latest = azure_json();
    latest["variables"][0]["value"] = json!("changed");
    let failing = request_from("../up", "team-a", json!({"module": "absent.wasm"}));
    for request in [&azure_json(), &latest, &failing] {
        server.call(GENERATE, request);
    }

    let mut files: Vec<_> = fs::read_dir(&folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    let recorded: Vec<Value> = files
        .iter()
        .map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
        .collect();
    assert_eq!(recorded, [failing, latest]);
    assert_has(
        files[1].to_str().unwrap(),
        &["/team-a_demo_", ".generate.json"],
    );
    assert_eq!(
        fs::metadata(&files[1]).unwrap().permissions().mode() & 0o777,
        0o600
    );

    let mut replay = host(&["run-patch", "-o=json", "--request"]);
    assert_patched(
        &serde_json::from_str(&succeed(replay.arg(&files[1]).arg(module("azure_json"))).0).unwrap(),
    );
}
