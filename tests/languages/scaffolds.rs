//! From an empty folder to a served module, and then everything that crosses the SDK's bindings.

use std::fs;

use capi_testkit::{Serve, succeed};
use serde_json::{Value, json};

use crate::project::{Project, patches};

const TUTORIAL: &str = include_str!("../../docs/writing-a-module.md");

#[test]
fn a_new_go_module_goes_from_an_empty_folder_to_serve() {
    let project = Project::new("go");
    project.build_test_push_and_serve();
    let serve = probe(&project, "main.go", include_str!("probes/main.go"));

    // The arguments alone are past the heap size at which Go would start its collector.
    let mut request = capi_testkit::fleet_request("say_hello.wasm", 1);
    request["settings"]["padding"] = "x".repeat(12 << 20).into();
    assert_eq!(
        patches(serve.call("generatepatches/generate", &request)).len(),
        3
    );
}

#[test]
fn a_new_typed_go_module_passes_its_case_and_the_tutorials() {
    let project = Project::new("go --typed");
    follow_the_tutorial(&project, "main.go");
}

#[test]
fn a_new_javascript_module_goes_from_an_empty_folder_to_serve() {
    let project = Project::new("js");
    follow_the_tutorial(&project, "module.js");
    probe(&project, "module.js", include_str!("probes/module.js"));
}

#[test]
fn a_new_python_module_goes_from_an_empty_folder_to_serve() {
    let project = Project::new("python");
    follow_the_tutorial(&project, "module.py");
    probe(&project, "module.py", include_str!("probes/module.py"));
}

/// Tests the project as it was generated, and then with the tutorial's version of this file.
fn follow_the_tutorial(project: &Project, file: &str) {
    succeed(&mut project.command("make"));
    succeed(project.host().arg("test"));
    let block = |title: &str| {
        let (_, rest) = TUTORIAL
            .split_once(&format!("title=\"{title}\"\n"))
            .unwrap();
        rest.split_once("```").unwrap().0
    };
    fs::write(project.folder().join(file), block(file)).unwrap();
    succeed(&mut project.command("make"));
    succeed(project.host().args(["test", "--update"]));
    let expected =
        fs::read_to_string(project.folder().join("cases/greeting/expected.yaml")).unwrap();
    assert_eq!(
        [
            expected.matches("/etc/motd").count(),
            expected.matches("max-pods").count()
        ],
        [2, 1],
        "{expected}"
    );

    let refused = project.folder().join("cases/too-many-pods");
    fs::create_dir(&refused).unwrap();
    fs::write(
        refused.join("cluster.yaml"),
        block("cases/too-many-pods/cluster.yaml"),
    )
    .unwrap();
    fs::write(refused.join("expected-error.txt"), "500 pods do not fit").unwrap();
    assert!(succeed(project.host().arg("test")).contains("2 passed"));
}

/// Rebuilds the project from a source that reports what it is given, and checks the report.
fn probe(project: &Project, file: &str, source: &str) -> Serve {
    fs::write(project.folder().join(file), source).unwrap();
    succeed(&mut project.command("make"));

    let mut request = capi_testkit::fleet_request("say_hello.wasm", 1);
    request["settings"]["crash"] = "yes".into();
    fs::write(project.folder().join("request.json"), request.to_string()).unwrap();
    let crash = project
        .host()
        .args(["run-patch", "say_hello.wasm", "--request", "request.json"])
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&crash.stderr);
    assert!(
        crash.status.code() == Some(1) && errors.contains(&format!("{file}:")),
        "{errors}"
    );

    let serve = Serve::start(project.host().args(["serve", "--module-dir", "."]));
    request["settings"] = json!({"module": "say_hello.wasm", "note": "ü😀"});
    let discovered = serve.discover(&request["settings"]);
    let variable = &discovered["variables"][0];
    assert_eq!(
        (&variable["name"], &variable["required"]),
        (&json!("greeting"), &json!(true)),
        "{discovered}"
    );

    request["items"][2]["variables"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "greeting", "value": "Own"}));
    let mut seen = patches(serve.call("generatepatches/generate", &request));
    seen.sort_by(|left, right| left.0.cmp(&right.0));
    let seen: Value = seen
        .iter()
        .map(|(_, patch)| patch[0]["value"].clone())
        .collect();
    let expected = json!([
        [
            "deployment-infrastructure",
            "infrastructure.cluster.x-k8s.io/v1beta2",
            "ü😀",
            "Grüß dich",
            "Own"
        ],
        [
            "deployment-bootstrap",
            "bootstrap.cluster.x-k8s.io/v1beta2",
            "ü😀",
            "Grüß dich",
            "Grüß dich"
        ],
        [
            "control-plane",
            "controlplane.cluster.x-k8s.io/v1beta2",
            "ü😀",
            "Grüß dich",
            "Grüß dich"
        ],
    ]);
    assert_eq!(seen, expected);

    let verdict = serve.call("validatetopology/validate", &request);
    assert_eq!(verdict["status"], "Failure");
    assert!(
        verdict["message"]
            .as_str()
            .unwrap()
            .contains("fleet has 3 templates"),
        "{verdict}"
    );
    serve
}
