//! azure-json gives the same results in all four languages.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use capi_sandbox::{Effort, Options, Sandbox};
use capi_testkit::{Scratch, host, succeed};
use serde_json::Value;

use crate::project::{HOST, patches};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Rust comes first.
static MODULES: LazyLock<[PathBuf; 4]> = LazyLock::new(|| {
    succeed(
        Command::new("make")
            .args(["-f", "guest-examples/Makefile"])
            .current_dir(ROOT),
    );
    let built = |language| {
        PathBuf::from(format!(
            "{ROOT}/target/languages/azure_json_{language}.wasm"
        ))
    };
    [
        capi_testkit::module("azure_json"),
        built("go"),
        built("js"),
        built("python"),
    ]
});

fn replay(module: &Path, request: &Value, scratch: &Scratch) -> Command {
    let mut command = host(HOST);
    let file = scratch.write("request.json", request.to_string());
    command
        .arg("run-patch")
        .arg(module)
        .args(["--request", &file, "-o", "json"]);
    command
}

#[test]
fn every_language_gives_the_same_topology() {
    let [rust, others @ ..] = MODULES.each_ref().map(|module| {
        let inputs = [
            "-f",
            "cases/class.yaml",
            "-f",
            "cases/every-role/cluster.yaml",
        ];
        let swap = format!("--module=azure-json={}", module.display());
        succeed(
            host(HOST)
                .arg("render")
                .args(inputs)
                .arg(swap)
                .current_dir(format!("{ROOT}/guest-examples/azure-json")),
        )
    });
    assert_eq!(
        rust.matches("path: /etc/kubernetes/azure.json").count(),
        3,
        "{rust}"
    );
    for (topology, module) in others.iter().zip(&MODULES[1..]) {
        assert_eq!(*topology, rust, "{}", module.display());
    }
}

#[test]
fn every_language_gives_the_same_patches_for_100_deployments() {
    let (request, scratch) = (
        capi_testkit::fleet_request("azure_json.wasm", 100),
        Scratch::default(),
    );
    let [rust, others @ ..] = MODULES.each_ref().map(|module| {
        patches(serde_json::from_str(&succeed(&mut replay(module, &request, &scratch))).unwrap())
    });
    assert_eq!(rust.len(), 101);
    for (patches, module) in others.iter().zip(&MODULES[1..]) {
        assert!(*patches == rust, "{} differs", module.display());
    }
}

#[test]
fn go_starts_from_a_snapshot_with_the_answer_and_fuel_of_a_quick_compilation() {
    let (file, request) = (
        fs::read(&MODULES[1]).unwrap(),
        capi_testkit::fleet_request("go.wasm", 10),
    );
    let request = serde_json::from_str(&request.to_string()).unwrap();
    let [quick, full] = [Effort::Quick, Effort::Full].map(|effort| {
        let sandbox = Sandbox::new(Options {
            effort,
            compiler: HOST.into(),
            ..Options::default()
        })
        .unwrap();
        let module = sandbox.compile("go.wasm", &file).unwrap();
        assert_eq!(module.has_snapshot(), effort == Effort::Full);
        let outcome = module.generate(&request, None).unwrap();
        (
            outcome.value,
            outcome.usage.fuel,
            outcome.usage.memory_bytes,
        )
    });
    assert_eq!(quick, full);
}

#[test]
fn every_language_refuses_a_deployment_without_a_machine_template_in_the_same_words() {
    let (mut request, scratch) = (
        capi_testkit::fleet_request("azure_json.wasm", 1),
        Scratch::default(),
    );
    let deployment = &mut request["items"][1]["variables"][0]["value"]["machineDeployment"];
    deployment
        .as_object_mut()
        .unwrap()
        .remove("infrastructureRef");
    for module in &*MODULES {
        let output = replay(module, &request, &scratch).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            output.status.code(),
            Some(1),
            "{}: {errors}",
            module.display()
        );
        assert!(
            errors.contains("KubeadmConfigTemplate of deployment md-0 has no machine template"),
            "{errors}"
        );
    }
}
