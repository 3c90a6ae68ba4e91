//! Modules in a real OCI registry.

use std::{fs, process::Command, thread};

use capi_testkit::{Registry, Serve, eventually, module};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn push_command(registry: &Registry) -> Command {
    let mut command = host(&["push"]);
    command
        .arg(module("azure_json"))
        .arg(format!("oci://{}/patches/azure-json:v1", registry.host()));
    command
}

/// The settings that `host push` prints.
pub(crate) fn push(command: &mut Command) -> Value {
    patch_in(&succeed(command).0)["external"]["settings"].take()
}

fn pulls(registry: &Registry) -> usize {
    registry
        .requests()
        .iter()
        .filter(|request| request.starts_with("GET") && request.contains("/blobs/"))
        .count()
}

#[test]
fn first_calls_share_one_pull_which_outlives_them_and_the_registry() {
    let mut registry = Registry::start();
    let request = request(push(&mut push_command(&registry)));
    let mut server = serve(&["--allow-registry", registry.host()]);

    registry.process().signal("STOP");
    thread::scope(|scope| {
        for _ in 0..8 {
            let impatient = || server.call(&format!("{GENERATE}?timeout=1s"), &request);
            scope.spawn(move || assert_failure(&impatient(), &["oci://", "still being fetched"]));
        }
    });
    registry.process().signal("CONT");
    server.process.wait_for_line("module loaded");
    assert_eq!(pulls(&registry), 1);

    registry.stop();
    assert_patched(&server.call(GENERATE, &request));
    assert_eq!(server.process.log().matches("module loaded").count(), 1);
}

#[test]
fn a_registry_that_is_not_allowed_or_a_tag_is_refused_without_a_request() {
    let registry = Registry::start();
    let settings = push(&mut push_command(&registry));
    let (host, before) = (registry.host(), registry.requests());
    assert!(!before.is_empty(), "the push shows that requests are seen");

    assert_failure(
        &shared().call(GENERATE, &request(settings.clone())),
        &["not allowed", "--allow-registry", host],
    );
    let server = serve(&["--allow-registry", &format!("{host}/approved")]);
    assert_failure(
        &server.call(DISCOVER, &json!({"settings": settings})),
        &["not allowed"],
    );
    let tagged = json!({"module": format!("oci://{host}/approved/azure-json:v1"), "sha256": settings["sha256"]});
    assert_failure(&server.call(GENERATE, &request(tagged)), &["by digest"]);
    let climbing = settings["module"]
        .as_str()
        .unwrap()
        .replace("/patches/", "/approved/../patches/");
    assert_failure(
        &server.call(GENERATE, &request(json!({"module": climbing}))),
        &["invalid reference"],
    );
    assert_eq!(registry.requests(), before);
}

#[test]
fn bytes_that_do_not_match_a_digest_are_refused() {
    let registry = Registry::start();
    let settings = push(&mut push_command(&registry));
    let reference = settings["module"].as_str().unwrap();
    let server = serve(&["--allow-registry", registry.host(), "--no-cache"]);
    let call = |settings| server.call(GENERATE, &request(settings));
    assert_failure(
        &call(json!({"module": reference, "sha256": "0".repeat(64)})),
        &["pins sha256:000"],
    );
    let (repository, manifest) = reference.split_once('@').unwrap();
    assert_failure(
        &call(json!({"module": format!("{repository}@sha256:{}", "0".repeat(64))})),
        &["manifest unknown"],
    );

    let layer = registry.blob_file(&digest_of(&module("azure_json")));
    let mut bytes = fs::read(&layer).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&layer, &bytes).unwrap();
    assert_failure(&call(json!({"module": reference})), &["invalid digest"]);

    // Now the manifest vouches for the changed layer, but is no longer the one that the reference names.
    let forged = capi_sandbox::digest(&bytes);
    let text = fs::read_to_string(registry.blob_file(manifest)).unwrap();
    fs::write(
        registry.blob_file(manifest),
        text.replace(&digest_of(&module("azure_json")), &forged),
    )
    .unwrap();
    assert_failure(
        &call(json!({"module": reference, "sha256": forged})),
        &["invalid digest", manifest],
    );
    assert!(!server.process.log().contains("module loaded"));
}

#[test]
fn a_layer_past_the_size_limit_is_not_downloaded() {
    let registry = Registry::start();
    let settings = push(&mut push_command(&registry));
    let server = serve(&[
        "--allow-registry",
        registry.host(),
        "--max-module-size=1KiB",
    ]);
    assert_failure(
        &server.call(GENERATE, &request(settings)),
        &["--max-module-size"],
    );
    assert_eq!(pulls(&registry), 0);
}

#[test]
fn a_module_loads_once_its_registry_is_back() {
    let mut registry = Registry::start();
    let request = request(push(&mut push_command(&registry)));
    let server = serve(&["--allow-registry", registry.host()]);
    registry.stop();
    assert_failure(
        &server.call(GENERATE, &request),
        &["oci://", "cannot reach the registry"],
    );
    registry.restart();
    assert_patched(&eventually("it loads", || {
        Some(server.call(GENERATE, &request)).filter(|got| got["status"] == "Success")
    }));
}

#[test]
fn a_private_registry_needs_its_ca_and_dockers_credentials() {
    let registry = Registry::start_secured();
    let trusting = |mut command: Command| {
        command.arg("--registry-ca").arg(registry.ca_file());
        command
    };
    assert_has(
        &fail(1, &mut trusting(push_command(&registry))),
        &["cannot push", "docker login"],
    );
    let settings =
        push(trusting(push_command(&registry)).env("DOCKER_CONFIG", registry.docker_config()));

    let serve = || trusting(host(&["serve", "--allow-registry", registry.host()]));
    assert_failure(
        &Serve::start(&mut serve()).call(GENERATE, &request(settings.clone())),
        &["refused access"],
    );
    assert_patched(
        &Serve::start(serve().env("DOCKER_CONFIG", registry.docker_config()))
            .call(GENERATE, &request(settings)),
    );
}

#[test]
fn pushing_again_gives_the_same_reference_and_a_workstation_may_use_the_tag() {
    let registry = Registry::start();
    let settings = push(&mut push_command(&registry));
    assert_eq!(push(&mut push_command(&registry)), settings);
    let (facts, _) = succeed(&mut host(&[
        "inspect",
        &format!("oci://{}/patches/azure-json:v1", registry.host()),
    ]));
    assert_has(&facts, &[settings["sha256"].as_str().unwrap()]);

    let manifest = registry.blob_file(
        settings["module"]
            .as_str()
            .unwrap()
            .split_once('@')
            .unwrap()
            .1,
    );
    let manifest: Value = serde_json::from_slice(&fs::read(manifest).unwrap()).unwrap();
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
}
