//! `--verify-key`, with signatures that the real cosign made.

use std::{fs, io::Write, path::Path, process::Command};

use capi_testkit::{
    ApiServer, Registry, Scratch, Serve, http, module, path_with, tool, yaml_objects,
};
use serde_json::{Value, json};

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

    fn sign_artifact(&self, key: &str, settings: &Value) {
        let artifact = &settings["module"].as_str().unwrap()["oci://".len()..];
        self.sign("sign", key, &format!("--allow-http-registry {artifact}"));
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
    let call = |config_map, patch: Value| {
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

#[test]
fn a_released_module_is_signed_in_every_form_and_a_plan_says_so() {
    const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    const HOST: &str = env!("CARGO_BIN_EXE_host");
    let cosign = Cosign::new();
    let registry = Registry::start();
    let scratch = Scratch::default();
    succeed(
        Command::new(format!("{ROOT}/scripts/release-modules"))
            .arg(HOST)
            .arg(scratch.path())
            .arg(module("azure_json"))
            .env_clear()
            .env("PATH", path_with("cosign"))
            .env("HOME", cosign.0.path())
            .env(
                "CAPI_WASM_CACHE_DIR",
                Path::new(HOST).with_file_name("test-home/cache"),
            )
            .env("COSIGN_PASSWORD", "")
            .env("MODULE_KEY", cosign.0.path().join("ours.key"))
            .env("MODULE_REPOSITORY", format!("{}/modules", registry.host()))
            .env("MODULE_SOURCE", "https://git.example.com/p")
            .env("MODULE_REVISION", "4f2c"),
    );
    let read = |name: &str| fs::read_to_string(scratch.path().join(name)).unwrap();
    let example = format!("{ROOT}/examples/azure");
    // Moves the example from the file to another form of the same module.
    let planned = |patch: Value, flags: &[&str]| {
        let mut objects =
            yaml_objects(&fs::read_to_string(format!("{example}/class.yaml")).unwrap());
        objects[0]["spec"]["patches"][1] = patch;
        scratch.write("class.json", objects[0].to_string());
        let mut plan = host(&[
            "plan",
            "-o=json",
            "--from",
            &example,
            "-f=class.json",
            "-f=azure_json.configmap.yaml",
        ]);
        let plan: Value = succeed(plan.args(flags).current_dir(scratch.path()))
            .0
            .parse()
            .unwrap();
        plan["modules"][0].clone()
    };

    for file in ["azure_json.patch.yaml", "azure_json.oci-patch.yaml"] {
        for (flags, signature) in [
            (&[][..], "unchecked"),
            (&["--verify-key=modules.pub"], "verified"),
        ] {
            let change = planned(patch_in(&read(file)), flags);
            assert_eq!(change["before"]["signature"], signature, "{change}");
            assert_eq!(change["after"]["signature"], signature, "{change}");
            assert_eq!(change["after"]["source"], "https://git.example.com/p");
            assert_eq!(change["after"]["revision"], "4f2c");
        }
    }

    // The same input gives the same digest, and an artifact without the origin is another, which nobody has signed.
    let released = patch_in(&read("azure_json.oci-patch.yaml"));
    let digest = |settings: &Value| {
        settings["module"]
            .as_str()
            .unwrap()
            .split_once('@')
            .unwrap()
            .1
            .to_owned()
    };
    let again = push(
        push_command(&registry).args(["--source=https://git.example.com/p", "--revision=4f2c"]),
    );
    assert_eq!(digest(&again), digest(&released["external"]["settings"]));
    let bare = planned(patch_in(&succeed(&mut push_command(&registry)).0), &[]);
    assert_eq!(bare["after"]["signature"], "unsigned");
    assert_eq!(bare["after"]["source"], Value::Null);
}

#[test]
fn a_restart_during_an_outage_runs_only_what_was_checked_against_the_same_keys() {
    let (cosign, cache) = (Cosign::new(), Scratch::default());
    let mut registry = Registry::start();
    let settings = push(&mut push_command(&registry));
    cosign.sign_artifact("ours", &settings);
    let allowed = format!("--allow-registry={}", registry.host());
    let call = |flags: &[&str]| {
        let mut command = host(&["serve", "--cache-dir"]);
        let server = Serve::start(command.arg(cache.path()).args(flags));
        server.discover(&settings)
    };
    let (ours, theirs) = (cosign.flag("ours"), cosign.flag("theirs"));
    assert_eq!(call(&[&allowed, &ours])["status"], "Success");

    registry.stop();
    assert_eq!(call(&[&allowed, &ours])["status"], "Success");
    assert_failure(&call(&[&allowed, &theirs]), &["cannot reach the registry"]);
    assert_failure(&call(&[&ours]), &["not allowed"]);
    for entry in fs::read_dir(cache.path().join("pulled")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        bytes[100] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_failure(&call(&[&allowed, &ours]), &["cannot reach the registry"]);
}

/// A host that answers for the referrers API, from the request's query. It sends the rest to the registry.
fn with_referrers(
    registry: &Registry,
    answer: impl Fn(&str) -> String + Send + Sync + 'static,
) -> String {
    let behind = registry.host().to_owned();
    let port = http::serve(move |mut connection| {
        let path = http::read(&connection)?.path;
        let answer = if path.contains("/referrers/") {
            answer(path.split_once('?').unwrap_or_default().1)
        } else {
            format!("307 -\r\nLocation: http://{behind}{path}\r\n\r\n")
        };
        let answer = answer.replacen("\r\n", "\r\nConnection: close\r\n", 1);
        write!(connection, "HTTP/1.1 {answer}")
    });
    format!("127.0.0.1:{port}")
}

#[test]
fn a_signature_is_found_however_the_registry_lists_referrers() {
    let (cosign, registry) = (Cosign::new(), Registry::start());
    let settings = push(&mut push_command(&registry));
    let reference = settings["module"].as_str().unwrap();
    let inspect = |front: String| {
        let reference = reference.replace(registry.host(), &front);
        host(&["inspect", &reference, &cosign.flag("ours")])
    };
    let always = |answer: &'static str| with_referrers(&registry, move |_| answer.to_owned());
    let empty = always("200 -\r\n\r\n{\"manifests\": null}");
    assert_has(&fail(1, &mut inspect(empty)), &[UNSIGNED]);

    cosign.sign_artifact("ours", &settings);
    succeed(&mut inspect(always("400 -\r\n\r\n")));
    succeed(&mut inspect(always("406 -\r\n\r\n")));
    assert_has(
        &fail(1, &mut inspect(always("403 -\r\n\r\n"))),
        &["refused access"],
    );
    let endless = always("200 -\r\nLink: <?again>; rel=next\r\n\r\n{}");
    assert_has(&fail(1, &mut inspect(endless)), &["more than 100 pages"]);

    // This registry has no referrers API, so cosign has put the list under a tag.
    let tagged = reference["oci://".len()..].replace("@sha256:", ":sha256-");
    let (list, _) = succeed(
        tool("oras")
            .args(["manifest", "fetch", "--plain-http", &tagged])
            .env("NO_PROXY", "*"),
    );
    let paged = with_referrers(&registry, move |query| {
        match query {
        "" => "200 -\r\nLink: <?page=0>; rel=\"prev\", <?page=2>; rel=\"next\"\r\n\r\n{\"manifests\": []}".to_owned(),
        "page=2" => format!("200 -\r\n\r\n{list}"),
        _ => "404 -\r\n\r\n".to_owned(),
    }
    });
    succeed(&mut inspect(paged));
}
