//! The manifests in `deploy/base`, on a real API server.

use std::{fs, path::Path};

use capi_testkit::{
    ApiServer, Serve, eventually, named, portable_arguments, provider_crds, reqwest::Method,
    yaml_objects,
};
use serde_json::{Value, json};

use crate::{config_maps::class, support::*};

const NAMESPACE: &str = "capi-wasm-system";

fn read(file: &str) -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/base");
    yaml_objects(&fs::read_to_string(folder.join(file)).unwrap())
}

fn manifests() -> Vec<Value> {
    let kustomization = read("kustomization.yaml").remove(0);
    kustomization["resources"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|file| read(file.as_str().unwrap()))
        .collect()
}

fn last(kind: &str) -> Value {
    manifests()
        .into_iter()
        .rfind(|object| object["kind"] == kind)
        .unwrap()
}

#[test]
fn the_manifests_apply_and_the_host_works_within_their_service_accounts_rights() {
    let api = ApiServer::shared();
    for kind in ["Issuer", "Certificate"] {
        api.install_crds(&provider_crds("cert-manager.io/v1", kind, "none")[..1]);
    }
    for manifest in manifests() {
        api.apply(&manifest);
    }
    // The namespace enforces the restricted Pod Security Standard.
    let pod = last("Deployment")["spec"]["template"]["spec"].take();
    api.create(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": NAMESPACE}, "spec": pod}),
    );

    let tenant = api.namespace("tenant");
    let (config_map, patch) = pack("azure_json", NAMESPACE);
    api.create(&config_map);
    api.create(&class(&tenant, &patch));
    let may = |verb: &str, group: &str, resource: &str| {
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "namespace": tenant});
        let user = format!("system:serviceaccount:{NAMESPACE}:capi-wasm");
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        api.request(Method::POST, path, Some(&review)).unwrap()["status"]["allowed"] == true
    };
    eventually("the role takes effect", || {
        may("list", "", "configmaps").then_some(())
    });
    assert!(
        !may("get", "", "secrets")
            && !may("list", "", "secrets")
            && !may("update", "", "configmaps")
    );
    assert!(
        !may("list", "cluster.x-k8s.io", "clusters")
            && !may("patch", "cluster.x-k8s.io", "clusterclasses")
    );

    let kubeconfig = api.kubeconfig_for(NAMESPACE, "capi-wasm");
    let mut server = Serve::start(
        host(&[])
            .args(portable_arguments(&pod, NAMESPACE))
            .env("KUBECONFIG", &kubeconfig),
    );
    assert_has(
        &server
            .process
            .wait_for_line(&format!("configmap://{NAMESPACE}/")),
        &["module loaded"],
    );
    let with_token = |mut settings: Value| {
        let config = api.get(&last("ExtensionConfig")).unwrap();
        settings["capi-wasm/token"] = config["spec"]["settings"]["capi-wasm/token"].clone();
        request_from(&tenant, &tenant, settings)
    };
    assert_patched(&server.call(GENERATE, &with_token(patch["external"]["settings"].clone())));
    assert_failure(
        &server.call(GENERATE, &with_token(json!({"module": "a.wasm"}))),
        &["a.wasm"],
    );
    let is_the_clusters = |event: &Value| event["regarding"]["kind"] == "Cluster";
    eventually("the failure has its Event", || {
        api.list("events.k8s.io/v1", "Event", &tenant)
            .into_iter()
            .find(is_the_clusters)
    });
    only_the_owners_of_a_movable_module_can_be_changed(api, &mut server, &kubeconfig);
    assert!(
        !server.process.log().contains("cannot watch"),
        "{}",
        server.process.log()
    );
}

/// `kubeconfig` has the rights of the server.
fn only_the_owners_of_a_movable_module_can_be_changed(
    api: &ApiServer,
    server: &mut Serve,
    kubeconfig: &Path,
) {
    let tenant = api.namespace("moving");
    let (staying, staying_patch) = pack("test_guest", &tenant);
    let (mut moving, moving_patch) = pack("azure_json", &tenant);
    moving["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move"] = "".into();
    let mut class = class(&tenant, &staying_patch);
    class["spec"]["patches"] = json!([staying_patch, moving_patch]);
    let class = api.create(&class);
    let other = named("v1", "ConfigMap", &tenant, "other");
    for config_map in [&staying, &moving, &other] {
        api.create(config_map);
    }
    let owners = |config_map| api.get(config_map).unwrap()["metadata"]["ownerReferences"].take();
    server
        .process
        .wait_until("the class owns the module that moves", |it| {
            assert!(!it.log().contains("cannot make the class"), "{}", it.log());
            (owners(&moving)[0]["uid"] == class["metadata"]["uid"]).then_some(())
        });
    assert_eq!(owners(&staying), Value::Null);

    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": "pod", "uid": "1"});
    let with_pod = json!([owners(&moving)[0], pod]);
    for (config_map, patch) in [
        (&other, json!({"data": {"a": "b"}})),
        (
            &staying,
            json!({"metadata": {"ownerReferences": owners(&moving)}}),
        ),
        (&moving, json!({"metadata": {"labels": {"a": "b"}}})),
        (&moving, json!({"metadata": {"ownerReferences": null}})),
        (&moving, json!({"metadata": {"ownerReferences": with_pod}})),
    ] {
        let refusal = api.try_patch_as(kubeconfig, config_map, "", &patch);
        assert_has(&refusal.unwrap_err().to_string(), &["host serve may"]);
    }
}

#[test]
fn host_rollouts_may_make_a_dry_run_on_a_providers_object_and_no_write() {
    const ROLLOUTS: &str = "capi-wasm-rollouts";
    const VERSION: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
    let api = ApiServer::shared();
    for file in ["namespace", "dry-run-policy", "rbac"] {
        for manifest in read(&format!("../rollouts/{file}.yaml")) {
            api.apply(&manifest);
        }
    }
    api.install_crds(&provider_crds(VERSION, "GuardedMachine", "v1beta2"));
    let template = api.create(&named(VERSION, "GuardedMachineTemplate", ROLLOUTS, "small"));
    let kubeconfig = api.kubeconfig_for(ROLLOUTS, ROLLOUTS);
    let resize = |query| {
        let patch = json!({"spec": {"size": fastrand::u32(..)}});
        api.try_patch_as(&kubeconfig, &template, query, &patch)
    };
    eventually("the policy takes effect", || {
        let refusal = resize("").err()?.to_string();
        refusal.contains("may only make dry runs").then_some(())
    });
    resize("?dryRun=All").unwrap();
}

#[test]
fn the_extension_config_leads_through_the_service_to_the_pods_and_their_certificate() {
    let (config, service, certificate) = (
        last("ExtensionConfig"),
        last("Service"),
        last("Certificate"),
    );
    let pod = last("Deployment")["spec"]["template"].take();
    let (container, port) = (&pod["spec"]["containers"][0], &service["spec"]["ports"][0]);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (name, secret) = (
        text(&service["metadata"]["name"]),
        text(&certificate["spec"]["secretName"]),
    );

    assert_eq!(
        config["spec"]["clientConfig"]["service"],
        json!({"name": name, "namespace": NAMESPACE, "port": port["port"]})
    );
    assert_eq!(
        certificate["spec"]["dnsNames"],
        json!([format!("{name}.{NAMESPACE}.svc")])
    );
    let injected =
        &config["metadata"]["annotations"]["runtime.cluster.x-k8s.io/inject-ca-from-secret"];
    assert_eq!(text(injected), format!("{NAMESPACE}/{secret}"));
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["secretName"], secret);
    assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
    assert_eq!(
        last("PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        pod["metadata"]["labels"]
    );
    assert_eq!(port["targetPort"], container["ports"][0]["name"]);
    assert_eq!(
        container["readinessProbe"]["httpGet"]["port"],
        container["ports"][1]["name"]
    );
    let flags = [
        format!("\"--listen=:{}\"", container["ports"][0]["containerPort"]),
        format!(
            "\"--health-listen=:{}\"",
            container["ports"][1]["containerPort"]
        ),
        format!(
            "\"--cert-dir={}\"",
            text(&container["volumeMounts"][0]["mountPath"])
        ),
    ];
    assert_has(
        &container["args"].to_string(),
        &flags.each_ref().map(String::as_str),
    );
}
