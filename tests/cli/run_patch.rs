use std::process::Stdio;

use capi_hooks::GeneratePatchesResponse;
use capi_testkit::{eventually, yaml_objects};
use serde_json::{Value, json};

use crate::session::{CLASS, CLUSTER, Session, assert_has, edit};

const FILES: &str = "-f class.yaml -f cluster.yaml";

#[test]
fn it_shows_operations_and_a_diff_for_each_template_and_the_cost_apart() {
    let run = Session::new().run(&format!("run-patch azure_json.wasm {FILES}"));
    assert_has(&run.stderr, &["time ", "fuel ", "memory "]);
    assert_has(
        &run.ok(),
        &[
            "2 of 5 templates patched",
            "deployment web bootstrap",
            "add /spec/template/spec/files",
            "+         path: /etc/kubernetes/azure.json",
        ],
    );
}

#[test]
fn the_module_stands_in_for_the_patch_that_names_it_in_a_registry_or_config_map() {
    let session = Session::new();
    let local = session
        .run(&format!("run-patch azure_json.wasm {FILES}"))
        .ok();
    for reference in [
        format!(
            "oci://registry.example.com/azure-json@sha256:{}",
            "0".repeat(64)
        ),
        "configmap://team/azure-json-0a1b2c3d4e5f".into(),
    ] {
        session.write("class.yaml", edit(CLASS, "azure_json.wasm", &reference));
        assert_eq!(
            session
                .run(&format!("run-patch azure_json.wasm {FILES}"))
                .ok(),
            local
        );
    }
}

#[test]
fn a_module_that_the_class_does_not_name_runs_last_with_the_given_settings_and_its_log_is_shown() {
    let run = Session::new().run(&format!("run-patch test_guest.wasm {FILES} --set do=echo"));
    assert_has(
        &run.stderr,
        &[
            "the module printed:",
            "/etc/kubernetes/azure.json",
            "Standard_D2s_v5",
        ],
    );
    assert_has(&run.ok(), &["0 of 5 templates patched"]);
}

#[test]
fn a_failure_or_a_patch_that_does_not_apply_prints_nothing() {
    let session = Session::new();
    session
        .run(&format!(
            "run-patch test_guest.wasm {FILES} --set do=mark,panic --set text=boom"
        ))
        .assert_refused(&["test_guest.wasm", "boom"]);
    let removal = r#"--set do=json-patch --set text=[{"op":"remove","path":"/spec/none"}]"#;
    session
        .run(&format!("run-patch test_guest.wasm {FILES} {removal}"))
        .assert_refused(&["/spec/none does not exist"]);
    session
        .run(&format!("run-patch class.yaml {FILES}"))
        .assert_refused(&["class.yaml"]);
}

#[test]
fn a_saved_request_is_replayed_and_answered_under_its_own_ids() {
    let builtin = json!({"machineDeployment": {"topologyName": "web", "infrastructureRef": {"name": "web-abcde"}}});
    let item = json!({
        "uid": "theirs",
        "holderReference": {"kind": "MachineDeployment", "name": "web", "fieldPath": "spec.template.spec.bootstrap.configRef"},
        "object": yaml_objects(CLASS).into_iter().find(|object| object["kind"] == "KubeadmConfigTemplate"),
        "variables": [{"name": "builtin", "value": builtin}],
    });
    let request = json!({"kind": "GeneratePatchesRequest", "variables": [{"name": "builtin", "value": {"cluster": {"name": "shop"}}}], "items": [item]});
    let session = Session::new().with("request.json", format!("\u{feff}{request:#}"));
    let response: GeneratePatchesResponse = serde_json::from_value(
        session
            .run("run-patch azure_json.wasm --request request.json -o json")
            .json(),
    )
    .unwrap();
    let patch: Value = serde_json::from_slice(&response.items[0].patch).unwrap();
    assert_eq!(
        (
            response.items[0].uid.as_str(),
            &patch[0]["value"][0]["contentFrom"]["secret"]["name"]
        ),
        ("theirs", &json!("web-abcde-azure-json"))
    );
    session
        .run("run-patch azure_json.wasm --request cluster.yaml")
        .assert_refused(&["cluster.yaml is not a GeneratePatches"]);
}

#[test]
fn watch_runs_again_after_each_change_and_outlives_an_error() {
    let session = Session::new();
    let log = std::fs::File::create(session.path().join("log")).unwrap();
    let mut command = session.command(&format!("run-patch azure_json.wasm {FILES} --watch"));
    let mut watcher = command
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let steps = [
        (None, "Cluster default/shop"),
        (Some("a: ["), "invalid YAML"),
        (
            Some(&edit(CLUSTER, "name: shop", "name: bank")),
            "Cluster default/bank",
        ),
    ];
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        for (content, phrase) in steps {
            content
                .iter()
                .for_each(|content| session.write("cluster.yaml", content));
            eventually(phrase, || {
                session.read("log").contains(phrase).then_some(())
            });
        }
    }));
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    assert!(outcome.is_ok(), "{}", session.read("log"));
}
