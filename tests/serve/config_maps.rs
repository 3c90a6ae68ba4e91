//! Modules in ConfigMaps, on a real API server.

use capi_testkit::{ApiServer, Audit, Serve, eventually};
use serde_json::{Value, json};

use crate::support::*;

fn serve_with(api: &ApiServer, flags: &[&str]) -> Serve {
    Serve::start(
        host(&["serve", "--kubeconfig"])
            .arg(api.kubeconfig())
            .args(flags),
    )
}

/// Creates the module's ConfigMap, and returns it with the settings that name it.
fn publish(api: &ApiServer, name: &str, namespace: &str) -> (Value, Value) {
    let (config_map, mut patch) = pack(name, namespace);
    (
        api.create(&config_map),
        patch["external"]["settings"].take(),
    )
}

/// A valid class with one external patch.
pub(crate) fn class(namespace: &str, patch: &Value) -> Value {
    let template = |kind| json!({"templateRef": {"apiVersion": "example.test/v1", "kind": kind, "name": "template"}});
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass",
        "metadata": {"name": "class", "namespace": namespace},
        "spec": {"infrastructure": template("ATemplate"), "controlPlane": template("BTemplate"), "patches": [patch]},
    })
}

#[test]
fn a_module_works_from_when_its_config_map_is_created_until_it_is_deleted() {
    let api = ApiServer::shared();
    let (namespace, server) = (api.namespace("lifetime"), serve_with(api, &[]));
    let (config_map, patch) = pack("azure_json", &namespace);
    let request = request_from(
        &namespace,
        &namespace,
        patch["external"]["settings"].clone(),
    );
    let becomes = |status| {
        eventually(status, || {
            Some(server.call(GENERATE, &request)).filter(|got| got["status"] == status)
        })
    };

    assert_failure(
        &server.call(GENERATE, &request),
        &["configmap://", "no such ConfigMap"],
    );
    api.create(&config_map);
    assert_patched(&becomes("Success"));
    assert_patched(&server.call(GENERATE, &request));
    assert_has(
        &server.probe("/metrics").text().unwrap(),
        &["capi_wasm_answer_cache_hits_total 1\n"],
    );
    // Permission is checked before the cache, which still holds the answer.
    api.delete(&config_map);
    assert_failure(&becomes("Failure"), &["no such ConfigMap"]);
}

#[test]
fn an_unpinned_wrongly_pinned_or_unlabelled_config_map_is_refused() {
    let api = ApiServer::shared();
    let namespace = api.namespace("refused");
    let (mut config_map, settings) = publish(api, "azure_json", &namespace);
    config_map["metadata"] = json!({"name": "unlabelled", "namespace": namespace});
    api.create(&config_map);
    let server = serve_with(api, &[]);
    let call = |settings| server.call(GENERATE, &request_from(&namespace, &namespace, settings));

    assert_patched(&call(settings.clone()));
    assert_failure(
        &call(json!({"module": settings["module"]})),
        &["must be pinned"],
    );
    assert_failure(
        &call(json!({"module": settings["module"], "sha256": "0".repeat(64)})),
        &["pins sha256:000"],
    );
    let unlabelled = format!("configmap://{namespace}/unlabelled");
    assert_failure(
        &call(json!({"module": unlabelled, "sha256": settings["sha256"]})),
        &["label capi-wasm/module"],
    );

    let reads: Vec<_> = api
        .audit()
        .into_iter()
        .filter(|event| event["objectRef"]["resource"] == "configmaps")
        .collect();
    assert!(!reads.is_empty());
    reads.iter().for_each(|read| {
        assert_has(
            read["requestURI"].as_str().unwrap(),
            &["labelSelector=capi-wasm"],
        )
    });
}

#[test]
fn a_class_gets_the_config_maps_of_its_own_and_of_shared_namespaces_only() {
    let api = ApiServer::shared();
    let [owner, other, common] = ["owner", "other", "common"].map(|prefix| api.namespace(prefix));
    let ((_, private), (_, public)) = (
        publish(api, "azure_json", &owner),
        publish(api, "azure_json", &common),
    );
    let server = serve_with(api, &["--shared-namespace", &common]);

    assert_patched(&server.call(GENERATE, &request_from(&owner, &owner, private.clone())));
    assert_patched(&server.call(GENERATE, &request_from(&other, &owner, private.clone())));
    assert_patched(&server.call(GENERATE, &request_from(&other, &other, public)));
    assert_eq!(
        server.call(DISCOVER, &json!({"settings": private}))["status"],
        "Success"
    );

    // The module and its answer are cached by now, which must gain the other tenant nothing.
    let mut anonymous = request_from(&owner, &owner, private.clone());
    anonymous["variables"] = json!([]);
    for request in [
        request_from(&other, &other, private.clone()),
        request_from(&owner, &other, private.clone()),
        anonymous,
    ] {
        for hook in [GENERATE, VALIDATE] {
            assert_failure(
                &server.call(hook, &request),
                &["ClusterClass's namespace", "--shared-namespace"],
            );
        }
    }
    let by_digest =
        json!({"module": format!("configmap://{other}/absent"), "sha256": private["sha256"]});
    assert_failure(
        &server.call(GENERATE, &request_from(&other, &other, by_digest)),
        &["no such ConfigMap"],
    );
}

#[test]
fn a_config_map_that_unpacks_past_the_size_limit_is_refused() {
    let api = ApiServer::shared();
    let namespace = api.namespace("large");
    let (_, settings) = publish(api, "azure_json", &namespace);
    let limit = std::fs::metadata(capi_testkit::module("azure_json"))
        .unwrap()
        .len()
        - 1;
    let server = serve_with(api, &[&format!("--max-module-size={limit}")]);
    assert_failure(
        &server.call(GENERATE, &request_from(&namespace, &namespace, settings)),
        &["--max-module-size"],
    );
}

#[test]
fn the_modules_of_classes_load_before_any_call_and_outlast_the_api_server() {
    let api = ApiServer::start(Audit::Off);
    let [old, new] = [("old", "azure_json"), ("new", "test_guest")].map(|(prefix, module)| {
        let namespace = api.namespace(prefix);
        let (config_map, patch) = pack(module, &namespace);
        api.create(&config_map);
        (namespace, patch)
    });
    api.create(&class(&old.0, &old.1));
    let mut server = serve_with(&api, &[]);
    let log = server.process.log();
    assert!(
        log.find("module loaded").unwrap() < log.find("\"ready\"").unwrap(),
        "{log}"
    );
    api.create(&class(&new.0, &new.1));
    assert_has(
        &server.process.wait_for_line("test-guest-"),
        &["module loaded"],
    );

    api.stop();
    server
        .process
        .wait_for_line("cannot watch module ConfigMaps");
    assert_patched(&server.call(
        GENERATE,
        &request_from(&old.0, &old.0, old.1["external"]["settings"].clone()),
    ));
    assert_eq!(server.probe("/readyz").status(), 200);
}
