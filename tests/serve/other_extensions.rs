//! The router, with `host serve` standing in for somebody else's extension.

use std::{fs, net::TcpListener, path::PathBuf, sync::LazyLock};

use capi_extension::{RemoteOptions, Remotes, Router};
use capi_hooks::{Answer, Call, Extensions, Failure, Provenance, TopologyRequest};
use capi_management::{kube_client, wait};
use capi_modules::{ConfigMaps, Policy, Registries, Store};
use capi_sandbox::Sandbox;
use capi_testkit::{
    ApiServer, Authority, Identity, Scratch, Serve, eventually, free_port, module, named,
};
use serde_json::{Value, json};

use crate::support::*;

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let cache_dir = Some(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"));
    Sandbox::new(capi_sandbox::Options {
        cache_dir,
        compiler: env!("CARGO_BIN_EXE_host").into(),
        ..Default::default()
    })
    .unwrap()
});

fn router(options: RemoteOptions, config_maps: Vec<Value>) -> Router {
    router_with_folder(module_dir(), options, config_maps)
}

fn router_with_folder(folder: PathBuf, options: RemoteOptions, config_maps: Vec<Value>) -> Router {
    let store = Store::new(capi_modules::Options {
        sandbox: SANDBOX.clone(),
        policy: Policy::Workstation,
        keys: Default::default(),
        directory: Some(folder),
        config_maps: ConfigMaps::once(config_maps, None),
        registries: Registries::default(),
        cache_bytes: u64::MAX,
        cache_dir: None,
    });
    Router::new("ours", store.unwrap(), Remotes::new(options))
}

fn at(name: &str, url: &str, ca: Option<String>) -> RemoteOptions {
    let urls = [(name.to_owned(), url.parse().unwrap())].into();
    RemoteOptions {
        urls,
        ca: ca.map(String::into_bytes),
        ..RemoteOptions::default()
    }
}

fn in_cluster(options: RemoteOptions) -> Router {
    let kubeconfig = kube::config::Kubeconfig::read_from(ApiServer::shared().kubeconfig()).unwrap();
    let cluster = wait(async {
        kube_client(
            kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
                .await
                .unwrap(),
        )
        .await
    });
    router(
        RemoteOptions {
            cluster: Some(cluster.unwrap()),
            ..options
        },
        vec![],
    )
}

/// Creates an ExtensionConfig whose `generate` handler has been discovered.
fn register(name: &str, spec: Value, failure_policy: &str, timeout_seconds: u32) {
    let mut config = named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        name,
    );
    config["spec"] = spec;
    ApiServer::shared().create(&config);
    let handler = json!({
        "name": format!("generate.{name}"),
        "requestHook": {"apiVersion": capi_hooks::API_VERSION, "hook": "GeneratePatches"},
        "failurePolicy": failure_policy,
        "timeoutSeconds": timeout_seconds,
    });
    ApiServer::shared().patch_status(&config, &json!({"handlers": [handler]}));
}

fn call<'a>(handler: &'a str, namespace: &'a str) -> Call<'a> {
    Call {
        patch: "patch",
        handler,
        class_namespace: "default",
        cluster_namespace: Some(namespace),
    }
}

fn parsed(request: &Value) -> TopologyRequest {
    serde_json::from_str(&request.to_string()).unwrap()
}

fn generate(router: &Router, handler: &str, request: &Value) -> Result<Answer, Failure> {
    router.generate_patches(&call(handler, "default"), &parsed(request))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Failure>, phrases: &[&str]) {
    assert_has(&outcome.unwrap_err().message, phrases);
}

fn serve_as(identity: &Identity) -> Serve {
    let mut server = serve(&[]);
    identity.write(&server.cert_dir());
    server.process.wait_for_line("certificate reloaded");
    server
}

#[test]
fn a_module_gives_the_same_answers_in_process_and_over_https() {
    let router = router(
        at("theirs", &shared().url(), Some(shared().authority.pem())),
        vec![],
    );
    let [local, remote] = ["generate.ours", "generate.theirs"]
        .map(|name| generate(&router, name, &azure_json()).unwrap());
    assert_eq!((local.patches.len(), &local.patches), (1, &remote.patches));
    let digest = digest_of(&module("azure_json"));
    assert_eq!(
        local.provenance,
        Provenance::Module {
            reference: "azure_json.wasm".into(),
            digest
        }
    );
    assert_eq!(
        remote.provenance,
        Provenance::Extension {
            handler: "generate.theirs".into()
        }
    );

    let variables = r#"[{"name": "zone", "schema": {"openAPIV3Schema": {"type": "string"}}}]"#;
    let settings = parsed(&request(
        json!({"module": "test_guest.wasm", "variables": variables}),
    ))
    .settings;
    for extension in ["ours", "theirs"] {
        let (discover, validate) = (
            format!("discover.{extension}"),
            format!("validate.{extension}"),
        );
        assert_eq!(
            router
                .discover_variables(&call(&discover, "a"), &settings)
                .unwrap()
                .0[0]
                .name,
            "zone"
        );
        router
            .validate_topology(&call(&validate, "a"), &parsed(&azure_json()))
            .unwrap();
        assert_fails(
            router.validate_topology(&call(&validate, "a"), &parsed(&misbehave("reject", "why"))),
            &["why"],
        );
    }
}

#[test]
fn an_unknown_unreachable_or_untrusted_extension_fails_by_name() {
    let ca = || Some(shared().authority.pem());
    let attempt = |options, handler| generate(&router(options, vec![]), handler, &azure_json());
    assert_fails(
        attempt(RemoteOptions::default(), "generate.theirs"),
        &["generate.theirs", "--extension theirs=URL"],
    );
    assert_fails(
        attempt(RemoteOptions::default(), "generate"),
        &["HANDLER.EXTENSION"],
    );
    assert_fails(
        attempt(RemoteOptions::default(), "validate.ours"),
        &["write generate.ours"],
    );
    let closed = format!("https://127.0.0.1:{}", free_port());
    assert_fails(
        attempt(at("theirs", &closed, ca()), "generate.theirs"),
        &["generate.theirs", "cannot reach", &closed],
    );
    assert_fails(
        attempt(at("theirs", &shared().url(), ca()), "other.theirs"),
        &["other.theirs", "404"],
    );
    let stranger = Some(Authority::default().pem());
    assert_fails(
        attempt(at("theirs", &shared().url(), stranger), "generate.theirs"),
        &["generate.theirs", "certificate"],
    );
}

#[test]
fn a_certificate_that_is_its_own_ca_is_trusted_only_if_it_is_in_the_bundle() {
    let (authority, identity) = Authority::self_serving();
    let server = serve_as(&identity);
    let attempt = |ca: &Authority| {
        generate(
            &router(at("theirs", &server.url(), Some(ca.pem())), vec![]),
            "generate.theirs",
            &azure_json(),
        )
    };
    attempt(&authority).unwrap();
    assert_fails(attempt(&Authority::self_serving().0), &["certificate"]);

    // An API server may have such a certificate too; any HTTPS server shows whether the handshake passes.
    let health = |ca: &Authority| {
        let mut config = kube::Config::new(server.url().parse().unwrap());
        let der = <rustls::pki_types::CertificateDer as rustls::pki_types::pem::PemObject>::from_pem_slice(
            ca.pem().as_bytes(),
        );
        config.root_cert = Some(vec![der.unwrap().to_vec()]);
        let request = kube::core::Request::new("")
            .get("healthz", &Default::default())
            .unwrap();
        wait(async {
            kube_client(config)
                .await
                .unwrap()
                .request_text(request)
                .await
                .ok()
        })
    };
    assert_eq!(health(&authority).as_deref(), Some("ok\n"));
    assert_eq!(health(&Authority::self_serving().0), None);
}

#[test]
fn an_extension_that_asks_for_a_client_certificate_gets_ours() {
    let (scratch, clients) = (Scratch::default(), Authority::default());
    let server = serve(&["--client-ca", &scratch.write("ca.crt", clients.pem())]);
    clients.issue(&["host"]).write(scratch.path());
    let anonymous = at("theirs", &server.url(), Some(server.authority.pem()));
    let identity = Some((
        scratch.path().join("tls.crt"),
        scratch.path().join("tls.key"),
    ));
    generate(
        &router(
            RemoteOptions {
                identity,
                ..anonymous.clone()
            },
            vec![],
        ),
        "generate.theirs",
        &azure_json(),
    )
    .unwrap();
    assert_fails(
        generate(&router(anonymous, vec![]), "generate.theirs", &azure_json()),
        &["generate.theirs"],
    );
}

#[test]
fn a_swap_overrides_the_module_the_pin_and_the_extension() {
    let mut router = router(RemoteOptions::default(), vec![]);
    router.swap(
        "patch",
        SANDBOX
            .compile("local.wasm", &std::fs::read(module("azure_json")).unwrap())
            .unwrap(),
    );
    let pinned = request(json!({"module": "absent.wasm", "sha256": "0".repeat(64)}));
    for handler in ["generate.ours", "anything.theirs"] {
        assert_eq!(
            generate(&router, handler, &pinned).unwrap().patches.len(),
            1
        );
    }
    assert_fails(
        generate(&router.without_swaps(), "generate.ours", &pinned),
        &["absent.wasm"],
    );
}

#[test]
fn a_config_map_among_the_input_files_needs_its_label_but_no_pin() {
    let (mut config_map, patch) = pack("azure_json", "team-b");
    let unpinned = request(json!({"module": patch["external"]["settings"]["module"]}));
    let attempt = |config_maps| {
        generate(
            &router(RemoteOptions::default(), config_maps),
            "generate.ours",
            &unpinned,
        )
    };
    attempt(vec![config_map.clone()]).unwrap();
    assert_fails(attempt(vec![]), &["not in the input files"]);
    config_map["metadata"]["labels"] = json!({});
    assert_fails(attempt(vec![config_map]), &["lacks the label"]);
}

#[test]
fn an_extension_config_gives_the_address_the_ca_the_settings_and_the_namespaces() {
    let (api, server) = (ApiServer::shared(), shared());
    let selected = api.namespace("selected");
    let spec = json!({
        "clientConfig": {"url": server.url(), "caBundle": server.authority.bundle()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": selected}},
        "settings": {"module": "test_guest.wasm", "do": "reject", "text": "from the config"},
    });
    register("selective", spec.clone(), "Ignore", 30);
    register("ours", spec, "Fail", 30);
    let router = in_cluster(RemoteOptions::default());
    let attempt = |handler, namespace, settings| {
        router.generate_patches(&call(handler, namespace), &parsed(&request(settings)))
    };

    for handler in ["generate.selective", "generate.ours"] {
        // An answer of Failure is a failure even under the policy Ignore.
        assert_fails(attempt(handler, &selected, json!({})), &["from the config"]);
        assert_fails(
            attempt(handler, &selected, json!({"text": "from the patch"})),
            &["from the patch"],
        );
        assert_fails(
            attempt(handler, "default", json!({})),
            &[handler, "namespaceSelector", "namespace default"],
        );
    }
    assert_fails(
        attempt("other.selective", &selected, json!({})),
        &["other.selective", "no such handler"],
    );
    assert_fails(
        attempt("generate.absent", &selected, json!({})),
        &["no ExtensionConfig named absent"],
    );

    api.delete(&named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        "ours",
    ));
    eventually("the deleted config stops applying", || {
        generate(&router, "generate.ours", &azure_json()).ok()
    });
}

#[test]
fn a_silent_extension_fails_at_its_timeout_unless_its_policy_is_ignore() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", silent.local_addr().unwrap());
    let spec = json!({"clientConfig": {"url": url, "caBundle": Authority::default().bundle()}});
    register("strict", spec.clone(), "Fail", 1);
    register("lenient", spec, "Ignore", 1);
    let router = in_cluster(RemoteOptions::default());

    assert_fails(
        generate(&router, "generate.strict", &azure_json()),
        &["generate.strict", "within 1 s"],
    );
    assert_eq!(
        generate(&router, "generate.lenient", &azure_json())
            .unwrap()
            .patches,
        []
    );
    assert_eq!(
        router.ignored_failures(),
        [format!(
            "extension generate.lenient: {url} did not answer within 1 s"
        )]
    );
}

#[test]
fn a_port_forward_to_a_service_is_checked_against_the_services_name_and_ca() {
    let authority = Authority::default();
    let server = serve_as(&authority.issue(&["patches.team-b.svc"]));
    for (name, service) in [("forwarded", "patches"), ("misnamed", "other")] {
        let service = json!({"name": service, "namespace": "team-b", "port": 8443});
        register(
            name,
            json!({"clientConfig": {"service": service, "caBundle": authority.bundle()}}),
            "Fail",
            30,
        );
    }
    let attempt = |name| {
        generate(
            &in_cluster(at(name, &server.url(), None)),
            &format!("generate.{name}"),
            &azure_json(),
        )
    };
    assert_eq!(attempt("forwarded").unwrap().patches.len(), 1);
    assert_fails(attempt("misnamed"), &["not valid for name"]);
}

#[test]
fn a_command_keeps_a_module_that_is_rebuilt_while_it_runs() {
    let scratch = Scratch::default();
    let router = router_with_folder(scratch.path().into(), RemoteOptions::default(), vec![]);
    let provenances = ["azure_json", "test_guest"].map(|built| {
        scratch.write("azure_json.wasm", fs::read(module(built)).unwrap());
        generate(&router, "generate.ours", &azure_json())
            .unwrap()
            .provenance
    });
    assert_eq!(provenances[0], provenances[1]);
}
