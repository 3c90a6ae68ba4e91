//! In a cluster, only a caller with the token in the ExtensionConfig is answered.

use std::fs;

use capi_testkit::{ApiServer, Audit, Process, Scratch, Serve, eventually, named};
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "capi-wasm/token";
const HOLD: &str = "generatepatches/hold";
const HOLD_UPGRADE: &str = "beforeclusterupgrade/hold-upgrade";

fn create_config(api: &ApiServer, name: &str) -> Value {
    let mut config = named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        name,
    );
    config["spec"] = json!({"clientConfig": {"service": {"namespace": "default", "name": name}}});
    api.create(&config)
}

fn mark_as_discovered(api: &ApiServer, config: &Value) {
    let hook =
        json!({"apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1", "hook": "GeneratePatches"});
    api.patch_status(
        config,
        &json!({"handlers": [{"name": "generate", "requestHook": hook}]}),
    );
}

fn token_in(api: &ApiServer, config: &Value) -> Option<String> {
    Some(
        api.get(config)?["spec"]["settings"][TOKEN]
            .as_str()?
            .to_owned(),
    )
}

fn start(api: &ApiServer, extension: &str, flags: &[&str]) -> Serve {
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig().display());
    serve(&[&[&kubeconfig, "--extension-name", extension], flags].concat())
}

fn status_of(server: &Serve, hook: &str, token: Option<&str>) -> u16 {
    let mut request = request_from("default", "default", json!({"module": "azure_json.wasm"}));
    request["cluster"] = json!({});
    if let Some(token) = token {
        request["settings"][TOKEN] = token.into();
    }
    let answer = server
        .client
        .post(server.hook_url(hook))
        .json(&request)
        .send();
    answer.unwrap().status().as_u16()
}

#[track_caller]
fn until_status(server: &Serve, hook: &str, token: Option<&str>, status: u16) {
    eventually(&format!("{hook} gives {status}"), || {
        (status_of(server, hook, token) == status).then_some(())
    });
}

#[test]
fn two_replicas_share_one_token_which_reaches_no_log_or_recording_and_can_be_replaced() {
    let api = ApiServer::shared();
    let recordings = Scratch::default();
    let record = format!("--record={}", recordings.path().display());
    let replicas = [0, 1].map(|_| {
        start(
            api,
            "closed",
            &["--deployment=none", "--log-level=debug", &record],
        )
    });
    assert_eq!(
        status_of(&replicas[0], GENERATE, None),
        403,
        "there is no ExtensionConfig yet"
    );

    let config = create_config(api, "closed");
    let token = eventually("there is a token", || token_in(api, &config));
    for replica in &replicas {
        until_status(replica, GENERATE, Some(&token), 200);
        for hook in [GENERATE, VALIDATE, DISCOVER] {
            assert_eq!(
                [None, Some(""), Some("guess")].map(|it| status_of(replica, hook, it)),
                [403; 3]
            );
        }
        assert_eq!(status_of(replica, "discovery", None), 200);
        assert!(!replica.process.log().contains(&token));
    }
    let recorded = fs::read_dir(recordings.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let recorded = fs::read_to_string(recorded.path()).unwrap();
    assert!(recorded.contains("azure_json.wasm") && !recorded.contains(&token));

    mark_as_discovered(api, &config);
    api.patch(&config, &json!({"spec": {"settings": {TOKEN: null}}}));
    let next = eventually("there is a new token", || token_in(api, &config));
    assert_eq!(status_of(&replicas[0], GENERATE, None), 403);
    until_status(&replicas[0], GENERATE, Some(&next), 200);
    assert_eq!(
        status_of(&replicas[0], GENERATE, Some(&token)),
        200,
        "the manager may not have the new one yet"
    );
    until_status(&replicas[0], GENERATE, Some(&token), 403);
}

#[test]
fn an_upgrade_fails_no_call_and_gives_no_token_to_the_pods_of_the_old_release() {
    let api = ApiServer::shared();
    let config = create_config(api, "upgraded");
    mark_as_discovered(api, &config);
    let mut deployment = named("apps/v1", "Deployment", "default", "upgraded");
    let labels = json!({"app": "upgraded"});
    let pod = json!({"containers": [{"name": "host", "image": "host"}]});
    deployment["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    api.create(&deployment);
    api.patch_status(&deployment, &json!({"replicas": 3, "updatedReplicas": 1}));

    let server = start(api, "upgraded", &["--deployment=upgraded"]);
    server.discover(&json!({"module": "azure_json.wasm"}));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(token_in(api, &config), None);

    api.patch_status(&deployment, &json!({"replicas": 2, "updatedReplicas": 2}));
    let token = eventually("there is a token", || {
        assert_eq!(status_of(&server, GENERATE, None), 200);
        token_in(api, &config)
    });
    assert_eq!(
        [None, Some(&*token)].map(|it| status_of(&server, GENERATE, it)),
        [200; 2]
    );
    until_status(&server, GENERATE, None, 403);
}

#[test]
fn a_server_on_a_laptop_leaves_the_extension_config_of_the_one_in_the_cluster_alone() {
    let api = ApiServer::shared();
    let config = create_config(api, "elsewhere");
    let server = start(api, "elsewhere", &[]);
    assert_eq!(status_of(&server, GENERATE, None), 200);
    assert_eq!(token_in(api, &config), None);
}

#[test]
fn a_server_that_may_not_read_its_extension_config_is_closed_and_unready() {
    let api = ApiServer::shared();
    let namespace = api.namespace("no-rights");
    api.create(&named("v1", "ServiceAccount", &namespace, "host"));
    let certificates = Scratch::default();
    let authority = capi_testkit::Authority::default();
    authority.issue_for_loopback().write(certificates.path());
    let mut command = host(&[
        "serve",
        "--deployment=host",
        "--listen=127.0.0.1:0",
        "--cert-dir",
    ]);
    command
        .arg(certificates.path())
        .env("KUBECONFIG", api.kubeconfig_for(&namespace, "host"));
    let mut server = Process::start(&mut command);
    let address = capi_testkit::logged_address(&mut server, "serving");
    server.wait_for_line("cannot watch ExtensionConfig");

    let url = format!("https://{address}/hooks.runtime.cluster.x-k8s.io/v1alpha1/{DISCOVER}");
    let answer = authority
        .client()
        .build()
        .unwrap()
        .post(url)
        .body("{}")
        .send();
    assert_eq!(answer.unwrap().status(), 403);
    assert!(!server.log().contains("\"ready\""));
}

#[test]
fn host_rollouts_is_closed_too_and_stays_so_while_the_api_server_is_down() {
    // Its leader would look at the Clusters of the other tests.
    let api = &ApiServer::start(Audit::Off);
    let config = create_config(api, "rollouts");
    let server = Serve::start(host(&["rollouts", "--kubeconfig"]).arg(api.kubeconfig()));
    let token = token_in(api, &config).expect("it is ready only once there is a token");
    api.stop();
    for hook in [HOLD, HOLD_UPGRADE] {
        assert_eq!(
            [None, Some("guess")].map(|it| status_of(&server, hook, it)),
            [403; 2]
        );
    }
    let cluster = named("cluster.x-k8s.io/v1beta2", "Cluster", "default", "shop");
    let answer = server.call(
        HOLD_UPGRADE,
        &json!({"settings": {TOKEN: token}, "cluster": cluster}),
    );
    assert_eq!(
        answer["status"], "Failure",
        "what cannot be read lets no upgrade through"
    );
}

#[test]
fn an_extension_config_is_pointed_at_the_servers_namespace_each_time_that_it_is_put_back() {
    const INJECT_CA: &str = "runtime.cluster.x-k8s.io/inject-ca-from-secret";
    let api = ApiServer::shared();
    let as_shipped = |secret: &str| {
        let service = json!({"namespace": "as-shipped"});
        json!({"metadata": {"annotations": {INJECT_CA: secret}}, "spec": {"clientConfig": {"service": service}}})
    };
    let [ours, other] = ["moved", "not-ours"].map(|name| create_config(api, name));
    api.patch(&other, &as_shipped("as-shipped/tls"));
    let _servers = ["moved", "not-ours"].map(|name| start(api, name, &["--service=moved"]));
    let namespace = |config: &Value| config["spec"]["clientConfig"]["service"]["namespace"].clone();

    for (secret, corrected) in [("as-shipped/tls", "default/tls"), ("pki/ca", "pki/ca")] {
        api.patch(&ours, &as_shipped(secret));
        let config = eventually("it is corrected", || {
            api.get(&ours)
                .filter(|config| namespace(config) == "default")
        });
        assert_eq!(config["metadata"]["annotations"][INJECT_CA], corrected);
    }
    assert_eq!(namespace(&api.get(&other).unwrap()), "as-shipped");
}
