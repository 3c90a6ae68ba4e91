//! A Go team's two ways in: a new typed module, and the handlers of the extension that it runs today.

use std::{net::TcpStream, path::Path, process::Command};

use capi_testkit::{Process, Scratch, free_port, named, succeed};
use serde_json::{Value, json};

use crate::{
    management::{Controller, Management, host, items, module_flags, project},
    tenant::Tenant,
};

/// The patch that `host push` prints.
fn push(management: &Management, module: &Path) -> Value {
    let repository = format!("oci://{}/team/module", management.registry.host());
    let stanza = succeed(
        host()
            .arg("push")
            .arg(module)
            .arg(repository)
            .args(&module_flags()[1..]),
    );
    capi_yaml::value(&stanza).unwrap()[0].take()
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_typed_module_goes_from_an_empty_folder_into_a_machines_bootstrap_data() {
    let (management, scratch) = (Management::under(Controller::Stock), Scratch::default());
    let folder = scratch.path().join("motd");
    succeed(
        host()
            .args(["new", "motd", "--lang", "go", "--typed"])
            .current_dir(scratch.path()),
    );
    // This network has nothing but loopback, so Go's cache stands in for its proxy.
    let offline = "GOSUMDB=off GOPROXY=file://$(go env GOMODCACHE)/cache/download make";
    succeed(
        Command::new(project("scripts/with-toolchains"))
            .args(["sh", "-c", offline])
            .current_dir(&folder),
    );
    succeed(host().arg("test").current_dir(&folder));

    let patch = push(management, &folder.join("motd.wasm"));
    let class = json!({"/spec/patches": [patch], "/spec/variables": null});
    let tenant = Tenant::new(management, "typed", &json!({"class": class}));
    let configs = tenant.list("KubeadmConfig");
    assert_eq!(configs.len(), 3);
    assert!(configs.iter().all(
        |it| it["spec"]["files"] == json!([{"path": "/etc/motd", "content": "shop: Welcome"}])
    ));
}

/// Makes a Cluster with a server of tests/serve/peer, and hands it to the same handlers as a module, as
/// docs/migrating.md says.
fn hand_over(peer: &str, variables: Value) {
    let (management, certificates, port) = (
        Management::under(Controller::Stock),
        Scratch::default(),
        free_port(),
    );
    management
        .authority
        .issue_for_loopback()
        .write(certificates.path());
    let mut server = Command::new(project(&format!("target/{peer}")));
    let mut server = Process::start(
        server
            .arg(format!("--port={port}"))
            .arg("--cert-dir")
            .arg(certificates.path()),
    );
    server.wait_until("it listens", |_| {
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    let url = format!("https://127.0.0.1:{port}");
    let mut config = named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        "native",
    );
    config["spec"] =
        json!({"clientConfig": {"url": url, "caBundle": management.authority.bundle()}});
    management.register(&config);

    let module = push(management, &project(&format!("target/{peer}.wasm")));
    let handlers = json!({
        "generatePatchesExtension": "generate.native", "validateTopologyExtension": "validate.native",
        "discoverVariablesExtension": "discover.native",
    });
    let patch = json!({"name": module["name"], "external": handlers});
    let given = json!({"class": {"/spec/patches/0": patch}, "shop": {"/spec/topology/variables": variables}});
    let mut tenant = Tenant::new(management, "native", &given);
    let machines = tenant.list("Machine");

    let new = tenant
        .files
        .edited(&json!({"class": {"/spec/patches/0": module}}));
    let (old, ca) = (
        tenant.write("old.json", &tenant.files),
        certificates.write("ca.crt", management.authority.pem()),
    );
    let from_files = tenant.plan(
        &new,
        &[
            "--from",
            &old,
            "--extension",
            &format!("native={url}"),
            "--extension-ca",
            &ca,
        ],
    );
    for plan in [from_files, tenant.plan_live(&new)] {
        assert!(
            items(&plan["clusters"])
                .iter()
                .all(|cluster| items(&cluster["changes"]).is_empty()),
            "{plan}"
        );
    }
    tenant.apply(new);
    management.api.delete(&config);
    drop(server);
    // Only the module can have made this pass.
    tenant.apply(
        tenant
            .files
            .edited(&json!({"shop": {"/spec/topology/controlPlane/metadata/labels/a": "b"}})),
    );
    assert_eq!(
        tenant.settle(),
        Default::default(),
        "no Machine comes or goes"
    );
    assert_eq!(
        tenant.list("KubeadmControlPlane")[0]["metadata"]["labels"]["a"],
        "b"
    );
    assert_eq!(tenant.list("Machine").len(), machines.len());
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_native_extensions_cluster_is_handed_to_its_handlers_as_a_module_with_no_machine_replaced() {
    hand_over("peer", Value::Null);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn so_is_one_of_cluster_apis_own_test_extension() {
    hand_over(
        "peer-test-extension",
        json!([{"name": "imageRepository", "value": "kindest"}]),
    );
}
