//! The four Runtime SDK calls.

use capi_testkit::reqwest::Version;
use serde_json::json;

use crate::support::*;

#[test]
fn discovery_lists_three_handlers_that_must_not_fail() {
    let response = shared().call("discovery", &json!({"kind": "DiscoveryRequest"}));
    let handlers = [
        ("generate", "GeneratePatches"),
        ("validate", "ValidateTopology"),
        ("discover", "DiscoverVariables"),
    ];
    let handlers = handlers.map(|(name, hook)| {
        let hook = json!({"apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1", "hook": hook});
        json!({"name": name, "requestHook": hook, "failurePolicy": "Fail", "timeoutSeconds": 10})
    });
    assert_eq!(response, json!({"status": "Success", "handlers": handlers}));
}

#[test]
fn patches_come_back_over_either_version_of_http() {
    let server = shared();
    let clients = [
        (server.authority.client(), Version::HTTP_2),
        (server.authority.client().http1_only(), Version::HTTP_11),
    ];
    for (client, version) in clients {
        let response = client
            .build()
            .unwrap()
            .post(server.hook_url(GENERATE))
            .json(&azure_json())
            .send()
            .unwrap();
        assert_eq!(response.version(), version);
        assert_patched(&response.json().unwrap());
    }
}

#[test]
fn a_request_too_large_to_parse_in_place_gets_the_same_answer() {
    let mut request = azure_json();
    request["newerField"] = json!("x".repeat(2 << 20));
    assert_patched(&shared().call(GENERATE, &request));
}

#[test]
fn validation_passes_or_gives_the_modules_reason() {
    assert_eq!(
        shared().call(VALIDATE, &azure_json()),
        json!({"status": "Success"})
    );
    assert_failure(
        &shared().call(VALIDATE, &misbehave("reject", "too few zones")),
        &["test_guest.wasm", "too few zones"],
    );
}

#[test]
fn discovered_variables_are_those_that_the_module_declares() {
    let variables = json!([{"name": "zone", "required": true, "schema": {"openAPIV3Schema": {"type": "string"}}}]);
    let request =
        json!({"settings": {"module": "test_guest.wasm", "variables": variables.to_string()}});
    assert_eq!(
        shared().call(DISCOVER, &request),
        json!({"status": "Success", "variables": variables})
    );
}

#[test]
fn every_way_of_failing_names_the_module_in_the_same_words_each_time() {
    for action in [
        "reject",
        "panic",
        "abort",
        "exit",
        "sleep",
        "leak",
        "loop",
        "json-patch",
    ] {
        let mut request = misbehave(action, "no good");
        request["settings"]["n"] = if action == "sleep" { "20000" } else { "0" }.into();
        let response = shared().call(GENERATE, &request);
        assert_failure(&response, &["module test_guest.wasm"]);
        // Whether fuel or the deadline stops a loop depends on the machine's load.
        if action != "loop" {
            assert_eq!(shared().call(GENERATE, &request), response);
        }
    }
}

#[test]
fn a_patch_without_a_module_fails_every_hook() {
    for hook in [GENERATE, VALIDATE, DISCOVER] {
        assert_failure(
            &shared().call(hook, &request(json!(null))),
            &["names no module", "external.settings"],
        );
    }
}

#[test]
fn the_callers_timeout_ends_a_call_that_the_limits_would_let_run() {
    let server = serve(&[
        "--deadline=1h",
        "--max-fuel=1000000000000000",
        "--max-calls-per-module=1",
    ]);
    assert_eq!(
        server.call(GENERATE, &misbehave("mark", ""))["status"],
        "Success"
    );
    let response = server.call(&format!("{GENERATE}?timeout=1.5s"), &misbehave("loop", ""));
    assert_eq!(
        response["message"],
        "module test_guest.wasm exceeded the caller's timeout"
    );
    // The guest was stopped too: the module's one slot is free again.
    assert_eq!(
        server.call(GENERATE, &misbehave("mark", ""))["status"],
        "Success"
    );
}
