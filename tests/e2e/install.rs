//! The real clusterctl installs what `make components` wrote. There is no node, so the tests start the pods' programs.

use capi_testkit::{ApiServer, Serve, eventually, named, portable_arguments};
use serde_json::{Value, json};

use crate::{
    clusterctl::{Clusterctl, VERSION},
    management::{built, host, items, manifests, project, text},
};

const INIT: &str = "init --bootstrap - --control-plane - --runtime-extension wasm,rollouts";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const RUNTIME: &str = "runtime.cluster.x-k8s.io/v1beta2";

fn pod(api: &ApiServer, namespace: &str, name: &str) -> Value {
    let deployment = named("apps/v1", "Deployment", namespace, name);
    api.get(&deployment).unwrap()["spec"]["template"]["spec"].take()
}

#[test]
#[ignore = "needs clusterctl: make e2e-full"]
fn clusterctl_installs_each_extension_and_deletes_it_with_its_extension_config() {
    let clusterctl = Clusterctl::new("runtime-extension-components.yaml");
    let api = &clusterctl.api;
    clusterctl.run(INIT);
    for (provider, namespace, name) in [
        ("wasm", "capi-wasm-system", "capi-wasm"),
        ("rollouts", "capi-wasm-rollouts", "capi-wasm-rollouts"),
    ] {
        let pod = pod(api, namespace, name);
        let image = format!("registry.example.com/capi-wasm:{VERSION}");
        assert_eq!(pod["containers"][0]["image"], image);
        assert_eq!(
            pod["tolerations"][0]["key"],
            "node-role.kubernetes.io/control-plane"
        );
        let config = api
            .get(&named(RUNTIME, "ExtensionConfig", "", provider))
            .unwrap();
        assert_eq!(
            config["spec"]["clientConfig"]["service"]["namespace"],
            namespace
        );

        let installed = [
            config,
            named("apps/v1", "Deployment", namespace, name),
            named(ADMISSION, "ValidatingAdmissionPolicy", "", name),
        ];
        assert!(installed.iter().all(|object| api.get(object).is_some()));
        clusterctl.run(&format!("delete --runtime-extension {provider}"));
        assert!(installed.iter().all(|object| api.get(object).is_none()));
    }
}

#[test]
#[ignore = "needs clusterctl: make e2e-full"]
fn in_another_namespace_nothing_names_the_usual_ones_once_the_pods_have_started() {
    const TARGET: &str = "platform";
    let clusterctl = Clusterctl::new("controller-components.yaml");
    let api = &clusterctl.api;
    clusterctl.run(&format!("{INIT} --target-namespace {TARGET}"));

    let arguments = |name| portable_arguments(&pod(api, TARGET, name), TARGET);
    for name in ["capi-wasm", "capi-wasm-controller"] {
        assert!(arguments(name).contains(&format!("--shared-namespace={TARGET}")));
    }
    assert!(arguments("capi-wasm-controller").contains(&"--cluster-api=1.14".to_owned()));
    for (extension, name) in [("wasm", "capi-wasm"), ("rollouts", "capi-wasm-rollouts")] {
        let kubeconfig = api.kubeconfig_for(TARGET, name);
        let _server = Serve::start(host().args(arguments(name)).env("KUBECONFIG", kubeconfig));
        let config = eventually("the ExtensionConfig leads to the Service", || {
            let config = api.get(&named(RUNTIME, "ExtensionConfig", "", extension))?;
            (config["spec"]["clientConfig"]["service"]["namespace"] == TARGET).then_some(config)
        });
        assert!(api.get(&named("v1", "Service", TARGET, name)).is_some());
        let certificate = named(
            "cert-manager.io/v1",
            "Certificate",
            TARGET,
            &format!("{name}-tls"),
        );
        let certificate = api.get(&certificate).unwrap()["spec"].take();
        assert_eq!(
            certificate["dnsNames"],
            json!([format!("{name}.{TARGET}.svc")])
        );
        assert_eq!(
            config["metadata"]["annotations"]["runtime.cluster.x-k8s.io/inject-ca-from-secret"],
            format!("{TARGET}/{}", text(&certificate["secretName"]))
        );
    }

    for (api_version, kind) in [
        ("apps/v1", "Deployment"),
        ("cert-manager.io/v1", "Certificate"),
        (ADMISSION, "MutatingWebhookConfiguration"),
        (ADMISSION, "ValidatingWebhookConfiguration"),
        (ADMISSION, "ValidatingAdmissionPolicy"),
        (RBAC, "ClusterRoleBinding"),
        (RBAC, "RoleBinding"),
        (RUNTIME, "ExtensionConfig"),
    ] {
        let objects = json!(api.list(api_version, kind, "")).to_string();
        assert!(objects.contains("capi-wasm"), "there is no {kind}");
        for usual in [
            "capi-wasm-system",
            "capi-wasm-rollouts/",
            r#"namespace":"capi-wasm"#,
        ] {
            assert!(!objects.contains(usual), "{usual} is in {objects}");
        }
    }
}

#[test]
fn the_patch_for_the_operator_exempts_the_same_webhooks_of_this_release() {
    let mut stock = manifests(&built("core").join("config/webhook/manifests.yaml"));
    stock.retain(|it| it["kind"] == "ValidatingWebhookConfiguration");
    let provider = manifests(&project("deploy/controller/operator-patch.yaml")).remove(0);
    let operations = capi_yaml::value(text(&provider["spec"]["patches"][0]["patch"])).unwrap();
    let operations: json_patch::Patch = serde_json::from_value(operations).unwrap();
    json_patch::patch(&mut stock[0], &operations).unwrap();

    let exempted: Value = items(&stock[0]["webhooks"])
        .iter()
        .filter(|webhook| !webhook["matchConditions"].is_null())
        .map(|it| json!({"name": it["name"], "matchConditions": it["matchConditions"]}))
        .collect();
    let by_hand = manifests(&project("deploy/controller/stock-patch.yaml")).remove(0);
    assert_eq!(exempted, by_hand["webhooks"]);
}
