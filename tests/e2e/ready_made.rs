//! A Cluster takes a setting of `node-settings`, and then a new version of that module.

use std::{fs, process::Command};

use capi_testkit::{Scratch, module, succeed, yaml_objects};
use serde_json::{Value, json};

use crate::{
    forecasts::judge,
    management::{Controller, Management, host, items, module_dir, project, text},
    tenant::Tenant,
};

/// Pushes the module, and gives the pinned patch.
fn pushed(management: &Management, bytes: &[u8], revision: &str) -> Value {
    let scratch = Scratch::default();
    let file = scratch.write("node_settings.wasm", bytes);
    let target = format!(
        "oci://{}/node-settings:{revision}",
        management.registry.host()
    );
    let patches = succeed(host().args(["push", &file, &target, "--revision", revision]));
    let patch = yaml_objects(&patches)[0][0].clone();
    // On a busy machine, compiling takes longer than a class may wait.
    management.load(&patch["external"]["settings"]);
    patch
}

/// Builds version 9.0.0 of the module, which writes `new` where the present one writes `old`.
fn next_version(old: &str, new: &str) -> Vec<u8> {
    let scratch = Scratch::default();
    for entry in fs::read_dir(project("guest-examples/node-settings/src")).unwrap() {
        let entry = entry.unwrap();
        let source = fs::read_to_string(entry.path()).unwrap();
        scratch.write(
            &format!("src/{}", entry.file_name().display()),
            source.replace(old, new),
        );
    }
    // With the workspace's versions, features and profile, the dependencies are already built.
    scratch.write("Cargo.lock", fs::read(project("Cargo.lock")).unwrap());
    let manifest = format!(
        r#"
        package = {{ name = "node-settings-next", version = "9.0.0", edition = "2024" }}
        lib.crate-type = ["cdylib"]
        dependencies.capi-wasm-sdk.path = {:?}
        dependencies.serde = {{ version = "1", features = ["derive", "rc"] }}
        profile.guest = {{ inherits = "release", lto = true, codegen-units = 1, strip = "debuginfo" }}
        "#,
        project("sdk/rust")
    );
    succeed(
        Command::new(env!("CARGO"))
            .args([
                "build",
                "--offline",
                "--profile=guest",
                "--target=wasm32-wasip2",
            ])
            .args(["--manifest-path", &scratch.write("Cargo.toml", manifest)])
            .arg("--target-dir")
            .arg(module_dir().join("../.."))
            .current_dir(project("")),
    );
    fs::read(module("node_settings_next")).unwrap()
}

fn assert_every_machine_has(tenant: &Tenant, wanted: &str) {
    let configs = tenant.list("KubeadmConfig");
    for machine in tenant.list("Machine") {
        let name = &machine["spec"]["bootstrap"]["configRef"]["name"];
        let config = configs
            .iter()
            .find(|it| it["metadata"]["name"] == *name)
            .unwrap();
        let files = items(&config["spec"]["files"]);
        assert!(
            files
                .iter()
                .any(|file| text(&file["content"]).contains(wanted)),
            "{config}"
        );
    }
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_cluster_takes_a_mirror_and_then_a_new_version_of_the_module_and_rolls_as_planned() {
    let management = Management::under(Controller::Stock);
    let first = fs::read(module("node_settings")).unwrap();
    let given = json!({"class": {"/spec/patches/0": pushed(management, &first, "first")}});
    let mut tenant = Tenant::new(management, "ready-made", &given);
    management.api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login", "namespace": tenant.namespace},
        "stringData": {"username": "robot", "password": "open-sesame"},
    }));

    let mirror = json!({"registry": "docker.io", "url": "https://mirror.example.com", "credentialsFrom": {"name": "login"}});
    let set = json!({"shop": {"/spec/topology/variables": [{"name": "registryMirrors", "value": [mirror]}]}});
    judge(
        &mut tenant,
        &json!({"name": "a mirror", "set": set, "machines": [3, 3]}),
    )
    .unwrap();
    assert_every_machine_has(&tenant, "https://mirror.example.com");

    let second = next_version("capabilities =", "capabilities  =");
    let set = json!({"class": {"/spec/patches/0": pushed(management, &second, "second")}});
    let change = &tenant.plan_live(&tenant.files.edited(&set))["modules"][0];
    assert_eq!(change["before"]["revision"], "first");
    assert_eq!(change["after"]["revision"], "second");
    assert_eq!(change["after"]["version"], "9.0.0");
    judge(
        &mut tenant,
        &json!({"name": "a new version", "set": set, "machines": [3, 3]}),
    )
    .unwrap();
    assert_every_machine_has(&tenant, "capabilities  =");
}
