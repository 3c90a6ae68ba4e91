//! Requests, modules and commands that the tests share.

use std::{
    fs,
    io::Write,
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{Arc, OnceLock},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_testkit::{Serve, module, yaml_objects};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};

pub(crate) const GENERATE: &str = "generatepatches/generate";
pub(crate) const VALIDATE: &str = "validatetopology/validate";
pub(crate) const DISCOVER: &str = "discovervariables/discover";
/// The value of a variable in every request.
pub(crate) const SECRET: &str = "hunter2-of-the-cluster";

pub(crate) fn host(arguments: &[&str]) -> Command {
    // One command fills the cache of compiled code, so that a dozen servers do not each compile the same modules.
    static COMPILED: OnceLock<()> = OnceLock::new();
    let host = || capi_testkit::host(env!("CARGO_BIN_EXE_host"));
    COMPILED.get_or_init(|| {
        for name in ["azure_json", "test_guest"] {
            succeed(host().arg("inspect").arg(module(name)));
            Serve::start(host().args(["serve", "--module-dir"]).arg(module_dir()))
                .discover(&json!({"module": format!("{name}.wasm")}));
        }
    });
    let mut command = host();
    command.args(arguments);
    command
}

/// A server whose module folder holds the workspace's modules.
pub(crate) fn serve(flags: &[&str]) -> Serve {
    Serve::start(
        host(&["serve", "--module-dir"])
            .arg(module_dir())
            .args(flags),
    )
}

/// One for the tests that leave no trace on it.
pub(crate) fn shared() -> &'static Serve {
    static SHARED: OnceLock<Serve> = OnceLock::new();
    SHARED.get_or_init(|| serve(&[]))
}

pub(crate) fn module_dir() -> PathBuf {
    module("azure_json").parent().unwrap().to_owned()
}

pub(crate) fn digest_of(file: &Path) -> String {
    capi_sandbox::digest(&fs::read(file).unwrap())
}

/// Stdout and stderr of a command that must succeed.
#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> (String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{stderr}");
    (String::from_utf8(stdout).unwrap(), stderr)
}

/// Stderr of a command that must exit with this code and print no result.
#[track_caller]
pub(crate) fn fail(code: i32, command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!((status.code(), stdout.len()), (Some(code), 0), "{stderr}");
    stderr
}

/// The ConfigMap and the patch that `host pack` prints.
pub(crate) fn pack(name: &str, namespace: &str) -> (Value, Value) {
    let (config_map, stanza) = succeed(host(&["pack", "-n", namespace]).arg(module(name)));
    (yaml_objects(&config_map).remove(0), patch_in(&stanza))
}

pub(crate) fn patch_in(stanza: &str) -> Value {
    capi_yaml::value(stanza).unwrap()[0].take()
}

pub(crate) fn azure_json() -> Value {
    request(json!({"module": "azure_json.wasm"}))
}

/// A request that makes the test guest do something.
pub(crate) fn misbehave(action: &str, text: &str) -> Value {
    request(json!({"module": "test_guest.wasm", "do": action, "text": text}))
}

pub(crate) fn request(settings: Value) -> Value {
    request_from("team-a", "team-a", settings)
}

/// A GeneratePatches request for the Cluster `demo`, with one deployment's bootstrap template.
pub(crate) fn request_from(namespace: &str, class_namespace: &str, settings: Value) -> Value {
    let topology =
        json!({"version": "v1.34.1", "classRef": {"name": "class", "namespace": class_namespace}});
    let cluster =
        json!({"name": "demo", "namespace": namespace, "uid": "demo-uid", "topology": topology});
    let deployment = json!({"name": "demo-md", "topologyName": "md", "infrastructureRef": {"name": "demo-md-machine"}});
    json!({
        "apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1",
        "kind": "GeneratePatchesRequest",
        "settings": settings,
        "variables": [{"name": "password", "value": SECRET}, {"name": "builtin", "value": {"cluster": cluster}}],
        "items": [{
            "uid": "item-1",
            "holderReference": {
                "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDeployment", "namespace": namespace,
                "name": "demo-md", "fieldPath": "spec.template.spec.bootstrap.configRef",
            },
            "object": {
                "apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfigTemplate",
                "metadata": {"name": "worker", "namespace": class_namespace}, "spec": {"template": {"spec": {}}},
            },
            "variables": [{"name": "builtin", "value": {"machineDeployment": deployment}}],
        }],
    })
}

/// Sends GeneratePatches over HTTP/1 on a socket that is open already, announcing a body of any length.
pub(crate) fn post_by_hand(
    server: &Serve,
    socket: TcpStream,
    length: usize,
    body: &str,
) -> StreamOwned<ClientConnection, TcpStream> {
    let (mut stream, url) = (connect_by_hand(server, socket), server.hook_url(GENERATE));
    write!(
        stream,
        "POST {url} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    stream
}

pub(crate) fn connect_by_hand(
    server: &Serve,
    socket: TcpStream,
) -> StreamOwned<ClientConnection, TcpStream> {
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(server.authority.pem().as_bytes()).unwrap())
        .unwrap();
    let config = ClientConfig::builder_with_provider(capi_management::tls::provider())
        .with_safe_default_protocol_versions();
    let config = Arc::new(
        config
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    );
    StreamOwned::new(
        ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap(),
        socket,
    )
}

/// Asserts that this is the azure-json module's answer to [`request`].
#[track_caller]
pub(crate) fn assert_patched(response: &Value) {
    assert_eq!(response["status"], "Success", "{response}");
    assert_eq!(response["items"][0]["uid"], "item-1");
    assert_eq!(response["items"][0]["patchType"], "JSONPatch");
    let patch = STANDARD
        .decode(response["items"][0]["patch"].as_str().unwrap())
        .unwrap();
    assert_has(
        str::from_utf8(&patch).unwrap(),
        &["demo-md-machine-azure-json"],
    );
}

/// Asserts a `Failure` without patches whose message has all the phrases.
#[track_caller]
pub(crate) fn assert_failure(response: &Value, phrases: &[&str]) {
    assert_eq!(
        (&response["status"], &response["items"]),
        (&json!("Failure"), &Value::Null),
        "{response}"
    );
    assert_has(response["message"].as_str().unwrap(), phrases);
}

#[track_caller]
pub(crate) fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
