//! `--verify-key`, with signatures that the real cosign made.

use std::fs;

use capi_testkit::{ApiServer, Registry, Scratch, Serve, module, tool, yaml_objects};
use serde_json::json;

use crate::{registries::*, support::*};

const UNSIGNED: &str = "it is not signed";
const NOT_OURS: &str = "its signature is not of this module by a key of --verify-key";

/// A folder with the key pairs `ours` and `theirs`.
struct Cosign(Scratch);

impl Cosign {
    fn new() -> Self {
        let this = Self(Scratch::default());
        let config = json!({"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json", "rekorTlogConfig": {}, "tsaConfig": {}});
        this.0.write("config.json", config.to_string());
        this.0.write(
            "root.json",
            r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#,
        );
        ["ours", "theirs"]
            .iter()
            .for_each(|name| this.run(&format!("generate-key-pair --output-key-prefix {name}")));
        this
    }

    fn run(&self, arguments: &str) {
        let mut command = tool("cosign");
        command
            .current_dir(self.0.path())
            .args(arguments.split(' '))
            .env("HOME", self.0.path());
        succeed(command.env("COSIGN_PASSWORD", "").env("NO_PROXY", "*"));
    }

    /// With no transparency log.
    fn sign(&self, verb: &str, key: &str, arguments: &str) {
        self.run(&format!(
            "{verb} -y --key {key}.key --signing-config config.json --trusted-root root.json {arguments}"
        ));
    }

    fn flag(&self, key: &str) -> String {
        format!("--verify-key={}/{key}.pub", self.0.path().display())
    }
}

#[test]
fn a_module_in_a_registry_needs_a_signature_of_either_format() {
    let cosign = Cosign::new();
    for is_old_format in [false, true] {
        let registry = Registry::start();
        let settings = push(&mut push_command(&registry));
        let reference = settings["module"].as_str().unwrap();
        let sign = |key| {
            let target = format!("--allow-http-registry {}", &reference["oci://".len()..]);
            match is_old_format {
                false => cosign.sign("sign", key, &target),
                true => cosign.run(&format!(
                    "sign -y --key {key}.key --new-bundle-format=false --use-signing-config=false --tlog-upload=false {target}"
                )),
            }
        };
        let inspect = || host(&["inspect", reference, &cosign.flag("ours")]);
        assert_has(&fail(1, &mut inspect()), &[UNSIGNED]);
        sign("theirs");
        assert_has(&fail(1, &mut inspect()), &[NOT_OURS]);
        let layer = digest_of(&module("azure_json"));
        assert!(
            !registry
                .requests()
                .iter()
                .any(|it| it.starts_with("GET") && it.ends_with(&layer))
        );
        succeed(inspect().arg(cosign.flag("theirs")));
        sign("ours");
        let server = serve(&["--allow-registry", registry.host(), &cosign.flag("ours")]);
        assert_patched(&server.call(GENERATE, &request(settings)));
    }
}

#[test]
fn a_file_and_its_config_map_need_the_bundle_of_these_very_bytes() {
    let (cosign, api) = (Cosign::new(), ApiServer::shared());
    let (file, key) = (
        cosign
            .0
            .write("m.wasm", fs::read(module("azure_json")).unwrap()),
        cosign.flag("ours"),
    );
    let inspect = || host(&["inspect", &file, &key]);
    assert_has(&fail(1, &mut inspect()), &[UNSIGNED]);
    cosign.sign(
        "sign-blob",
        "theirs",
        "--bundle m.wasm.sigstore.json m.wasm",
    );
    assert_has(&fail(1, &mut inspect()), &[NOT_OURS]);
    cosign.sign("sign-blob", "ours", "--bundle m.wasm.sigstore.json m.wasm");
    succeed(&mut inspect());
    cosign
        .0
        .write("other.wasm", fs::read(module("test_guest")).unwrap());
    cosign.0.write(
        "other.wasm.sigstore.json",
        fs::read(format!("{file}.sigstore.json")).unwrap(),
    );

    let mut command = host(&["serve", &key, "--module-dir"]);
    let server = Serve::start(
        command
            .arg(cosign.0.path())
            .env("KUBECONFIG", api.kubeconfig()),
    );
    assert_patched(&server.call(GENERATE, &request(json!({"module": "m.wasm"}))));
    assert_failure(
        &server.call(GENERATE, &request(json!({"module": "other.wasm"}))),
        &[NOT_OURS],
    );

    let namespace = api.namespace("signed");
    let call = |config_map, patch: serde_json::Value| {
        api.create(&config_map);
        server.call(
            GENERATE,
            &request_from(
                &namespace,
                &namespace,
                patch["external"]["settings"].clone(),
            ),
        )
    };
    let (config_map, stanza) = succeed(&mut host(&["pack", "-n", &namespace, &file]));
    assert_patched(&call(
        yaml_objects(&config_map).remove(0),
        patch_in(&stanza),
    ));
    // The same code is loaded by now, which must not vouch for this copy.
    let (unsigned, patch) = pack("azure_json", &namespace);
    assert_failure(&call(unsigned, patch), &[UNSIGNED]);
}

#[test]
fn a_private_key_or_a_missing_one_is_named() {
    let cosign = Cosign::new();
    for (key, why) in [
        (
            cosign.flag("ours").replace(".pub", ".key"),
            "no PEM public key",
        ),
        (cosign.flag("absent"), "absent.pub"),
    ] {
        assert_has(
            &fail(1, host(&["inspect", &key]).arg(module("azure_json"))),
            &["cannot use the key", why],
        );
    }
}
