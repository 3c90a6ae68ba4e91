//! `host pack` and `host inspect`.

use capi_testkit::{ApiServer, Scratch, module};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn pack_prints_an_immutable_config_map_named_after_its_content_and_a_pinned_patch() {
    let digest = digest_of(&module("azure_json"));
    let pin = digest.trim_start_matches("sha256:");
    let name = format!("azure-json-{}", &pin[..12]);
    let (config_map, patch) = pack("azure_json", "team-a");

    assert_eq!(
        config_map["metadata"],
        json!({"name": name, "namespace": "team-a", "labels": {"capi-wasm/module": "true"}})
    );
    assert_eq!(config_map["immutable"], true);
    let packed = config_map["binaryData"]["module.wasm.gz"]
        .as_str()
        .unwrap()
        .len() as u64;
    assert!(packed < module("azure_json").metadata().unwrap().len());
    let external = json!({
        "generatePatchesExtension": "generate.wasm",
        "validateTopologyExtension": "validate.wasm",
        "discoverVariablesExtension": "discover.wasm",
        "settings": {"module": format!("configmap://team-a/{name}"), "sha256": pin},
    });
    assert_eq!(patch, json!({"name": "azure-json", "external": external}));
    assert_eq!(pack("azure_json", "team-a").0, config_map);
}

#[test]
fn packs_flags_set_the_move_label_and_the_names() {
    let flags = [
        "pack",
        "--move",
        "-o=json",
        "--name=123",
        "--extension-name=patches",
    ];
    let (config_map, stanza) = succeed(host(&flags).arg(module("azure_json")));
    let (config_map, patch): (Value, _) = (
        serde_json::from_str(&config_map).unwrap(),
        patch_in(&stanza),
    );
    assert_eq!(
        config_map["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move"],
        ""
    );
    assert_eq!(
        [
            &patch["name"],
            &patch["external"]["generatePatchesExtension"]
        ],
        ["123", "generate.patches"]
    );
    assert_has(
        &fail(2, host(&["pack", "-n", "Team_A"]).arg(module("azure_json"))),
        &["lower-case"],
    );
}

#[test]
fn a_module_too_large_for_a_config_map_is_sent_to_push() {
    let (scratch, mut random) = (Scratch::default(), fastrand::Rng::with_seed(1));
    let noise: Vec<u8> = (0..1 << 20).map(|_| random.u8(..)).collect();
    assert_has(
        &fail(1, &mut host(&["pack", &scratch.write("large.wasm", noise)])),
        &["too large", "host push"],
    );
}

#[test]
fn what_is_not_a_module_is_neither_shipped_nor_described() {
    let scratch = Scratch::default();
    let file = scratch.write("notes.wasm", "not WebAssembly");
    for arguments in [
        &["pack", &file][..],
        &["inspect", &file],
        &["push", &file, "localhost:1/a"],
    ] {
        assert_has(&fail(1, &mut host(arguments)), &["module", "notes.wasm"]);
    }
    assert_has(
        &fail(1, &mut host(&["inspect", "absent.wasm"])),
        &["cannot read the module absent.wasm"],
    );
}

#[test]
fn inspect_shows_the_description_variables_interface_and_digest() {
    let schema = json!({"type": "string", "default": "a", "description": "Where\u{1b}[2J\nto run"});
    let variables =
        json!([{"name": "zone", "required": true, "schema": {"openAPIV3Schema": schema}}]);
    let inspect = |format| {
        let flags = [
            "inspect",
            "-o",
            format,
            "--setting=kinds=A,B",
            &format!("--setting=variables={variables}"),
        ];
        succeed(host(&flags).arg(module("test_guest"))).0
    };
    let (digest, size) = (
        digest_of(&module("test_guest")),
        module("test_guest").metadata().unwrap().len(),
    );
    let text = format!(
        "Name:       test-guest\nVersion:    1.2.3\nInterface:  1.0.0\nDigest:     {digest}\nSize:       {size} bytes\n\
         Kinds:      A, B\nVariables:\n  zone (string, required, default \"a\"): Where [2J to run\n"
    );
    assert_eq!(inspect("text"), text);
    let facts: Value = serde_json::from_str(&inspect("json")).unwrap();
    assert_eq!(
        [&facts["variables"], &facts["digest"]],
        [&variables, &json!(digest)]
    );
    assert_eq!(capi_yaml::value(&inspect("yaml")).unwrap(), facts);
}

#[test]
fn inspect_reads_a_config_map_from_the_cluster() {
    let api = ApiServer::shared();
    let (config_map, patch) = pack("azure_json", &api.namespace("inspect"));
    api.create(&config_map);
    let reference = patch["external"]["settings"]["module"].as_str().unwrap();
    let (facts, _) = succeed(host(&["inspect", reference, "--kubeconfig"]).arg(api.kubeconfig()));
    assert_has(&facts, &["azure-json", &digest_of(&module("azure_json"))]);
}
