//! The manifests in `deploy/base`, on a real API server.

use std::{fs, path::Path};

use capi_testkit::{ApiServer, Serve, eventually, provider_crds, reqwest::Method, yaml_objects};
use serde_json::{Value, json};

use crate::{config_maps::class, support::*};

const NAMESPACE: &str = "capi-wasm-system";

fn manifests() -> Vec<Value> {
    let read = |file: &str| {
        yaml_objects(
            &fs::read_to_string(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("../../deploy/base")
                    .join(file),
            )
            .unwrap(),
        )
    };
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

    let arguments = pod["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|argument| argument.as_str().unwrap());
    let arguments: Vec<_> = arguments
        .filter(|flag| !flag.contains("listen=") && !flag.contains("cert-dir="))
        .collect();
    let mut server = Serve::start(
        host(&arguments).env("KUBECONFIG", api.kubeconfig_for(NAMESPACE, "capi-wasm")),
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
    assert!(
        !server.process.log().contains("cannot watch"),
        "{}",
        server.process.log()
    );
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
