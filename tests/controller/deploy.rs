//! The overlay in `deploy/controller`, on a real API server.

use capi_testkit::{
    ApiServer, Audit, Authority, Process, Scratch, free_port, named, portable_arguments,
    provider_crds, reqwest::Method,
};
use serde_json::{Value, json};

use crate::support::*;

const NAMESPACE: &str = "capi-wasm-system";
const ACCOUNT: &str = "capi-wasm-controller";

fn pod(file: &str) -> Value {
    manifests(file)[0]["spec"]["template"]["spec"].take()
}

fn stock_manager(has_topology: bool) -> Value {
    let mut manager = named(
        "apps/v1",
        "Deployment",
        "capi-system",
        "capi-controller-manager",
    );
    let labels = json!({"a": "b"});
    let topology = if has_topology { "True" } else { "false" };
    let gates = format!("--feature-gates=ClusterTopology={topology},RuntimeSDK=true");
    let pod = json!({"containers": [{"name": "manager", "image": "manager", "args": [gates]}]});
    manager["spec"] = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    manager
}

/// Its Deployment, and webhooks that refuse whatever reaches them, as nothing answers.
fn install_stock(api: &ApiServer) -> (Value, Value) {
    api.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capi-system"}}),
    );
    let webhooks = [("cluster", "clusters"), ("clusterclass", "clusterclasses")].map(|(kind, plural)| {
        json!({
            "name": format!("validation.{kind}.cluster.x-k8s.io"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": "https://127.0.0.1:1"},
            "rules": [{"apiGroups": [keys::GROUP], "apiVersions": ["*"], "resources": [plural], "operations": ["*"]}],
        })
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "capi-validating-webhook-configuration"}, "webhooks": webhooks,
    });
    (api.apply(&stock_manager(true)), api.apply(&configuration))
}

#[test]
fn the_overlay_waits_for_stock_to_step_aside_and_its_role_suffices_without_secrets() {
    // Its webhooks would reach the other tests.
    let api = &ApiServer::start(Audit::On);
    install_providers(api);
    let site = Site::on(api);
    let authority = Authority::default();
    let certificates = Scratch::default();
    let port = free_port();
    site.add_class();
    authority.issue_for_loopback().write(certificates.path());
    api.apply(&manifests("../base/namespace.yaml")[0]);
    let kustomization = manifests("kustomization.yaml").remove(0);
    let files = items(&kustomization["resources"]).iter().map(text);
    let files =
        files.filter(|file| !["../base", "certificate.yaml", "webhook.yaml"].contains(file));
    for file in files.chain(["read-nodes.yaml"]) {
        for manifest in manifests(file) {
            api.apply(&manifest);
        }
    }
    let (manager, stock_webhooks) = install_stock(api);
    // The namespace enforces the restricted Pod Security Standard.
    let pod = pod("deployment.yaml");
    api.create(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": NAMESPACE}, "spec": pod}),
    );

    let may = |verb: &str, group: &str, resource: &str| {
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "namespace": NAMESPACE});
        let review = json!({"spec": {"user": format!("system:serviceaccount:{NAMESPACE}:{ACCOUNT}"), "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        api.request(Method::POST, path, Some(&review)).unwrap()["status"]["allowed"] == true
    };
    site.until("the roles take effect", || {
        may("list", "", "configmaps") && may("get", "coordination.k8s.io", "leases")
    });
    assert!(
        ["get", "list", "watch", "create"]
            .iter()
            .all(|verb| !may(verb, "", "secrets"))
    );
    assert!(
        !may("delete", keys::GROUP, "clusters") && !may("patch", keys::GROUP, "clusterclasses")
    );

    let mut command = host();
    command.args(portable_arguments(&pod, NAMESPACE));
    command
        .arg(format!("--listen=127.0.0.1:{port}"))
        .arg("--cert-dir")
        .arg(certificates.path());
    command.args([
        "--lease-namespace",
        NAMESPACE,
        "--namespace",
        &site.namespace,
    ]);
    let mut controller =
        Process::start(command.env("KUBECONFIG", api.kubeconfig_for(NAMESPACE, ACCOUNT)));
    for missing in [
        "topology.capi-wasm",
        "deletion.capi-wasm",
        "lacks the match condition",
        "ClusterTopology=false",
    ] {
        controller.wait_for_line(missing);
    }
    let mut ours = manifests("webhook.yaml").remove(0);
    for webhook in ours["webhooks"].as_array_mut().unwrap() {
        let url = format!(
            "https://127.0.0.1:{port}{}",
            text(&webhook["clientConfig"]["service"]["path"])
        );
        webhook["clientConfig"] = json!({"url": url, "caBundle": authority.bundle()});
    }
    api.apply(&ours);
    api.patch_strategically(&stock_webhooks, &manifests("stock-patch.yaml")[0]);
    api.apply(&stock_manager(false));
    controller.wait_for_line("still has pods");
    assert!(site.class()["status"].is_null());
    api.patch_status(&manager, &json!({"observedGeneration": 2}));

    site.provision();
    let mut jump = site.new_cluster();
    jump["spec"]["topology"]["version"] = "v1.35.0".into();
    assert_has(
        text(&api.check_apply(&jump).unwrap_err()["message"]),
        &["cannot skip a minor version"],
    );
    jump["spec"]["topology"]["version"] = "v1.34.0".into();
    api.check_apply(&jump).unwrap();
    assert_has(
        text(
            &api.request(Method::DELETE, &api.path(&site.class()), None)
                .unwrap_err()["message"],
        ),
        &["used by"],
    );
    let set = site.add_machine_set(&site.worker("md-0"));
    site.resize_machines("large");
    api.delete(&set);
    site.edit_topology(
        json!({"workers": {"machineDeployments": null, "machinePools": [{"class": "pool", "name": "mp-0"}]}}),
    );
    site.until("everything follows", || {
        site.has_machines_of("large") && site.objects().len() == 6
    });
    site.until("the class is reconciled", || {
        site.class()["status"]["observedGeneration"] == 1
    });

    let complaints =
        |controller: &Process| controller.log().matches("ClusterTopology=false").count();
    let before = complaints(&controller);
    api.apply(&stock_manager(true));
    controller.wait_until("it sees that stock is back", |it| {
        (complaints(it) > before).then_some(())
    });

    controller.signal("TERM");
    assert_eq!(controller.wait().code(), Some(0));
    assert_has(
        text(&api.check_apply(&jump).unwrap_err()["message"]),
        &["failed calling webhook"],
    );
    let is_ours = |event: &&Value| text(&event["user"]["username"]).ends_with(ACCOUNT);
    assert_eq!(
        api.audit()
            .iter()
            .filter(is_ours)
            .find(|event| event["responseStatus"]["code"] == 403),
        None
    );
}

#[test]
fn no_omitted_flag_lets_it_write_beside_the_stock_topology_controller() {
    // The stock Deployment would stop the controllers of the other tests.
    let api = &ApiServer::start(Audit::Off);
    install_providers(api);
    register_idle_webhooks(api);
    api.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capi-system"}}),
    );
    let manager = api.apply(&stock_manager(true));
    let site = Site::on(api);
    site.add_class();
    site.add_cluster();

    let mut command = host();
    command.args(["controller", "--cluster-api=1.13", "--kubeconfig"]);
    let mut without_certificate = Process::start(command.arg(api.kubeconfig()));
    assert_eq!(without_certificate.wait().code(), Some(2));
    assert_has(&without_certificate.log(), &["required", "--cert-dir"]);

    let mut controller = site.start();
    controller.wait_for_line("needs ClusterTopology=false");
    api.apply(&stock_manager(false));
    // This line comes from a later check, so the controller has had time to write.
    controller.wait_for_line("still has pods");
    assert_eq!(site.objects(), [] as [Value; 0]);
    assert!(site.class()["status"].is_null());

    api.patch_status(&manager, &json!({"observedGeneration": 2}));
    site.reconciled();
}

#[test]
fn a_class_names_the_api_group_that_the_role_lacks() {
    const VERSION: &str = "exp.infrastructure.cluster.x-k8s.io/v1beta2";
    let site = Site::new();
    let api = site.api;
    api.apply(&manifests("../base/namespace.yaml")[0]);
    for manifest in manifests("rbac.yaml") {
        api.apply(&manifest);
    }
    api.install_crds(&provider_crds(VERSION, "OtherCluster", "v1beta2"));
    let kind = "OtherClusterTemplate";
    api.create(&named(VERSION, kind, &site.namespace, "other"));
    let reference = json!({"apiVersion": VERSION, "kind": kind, "name": "other"});
    let patch = json!({"spec": {"infrastructure": {"templateRef": reference}}});
    api.patch(&site.class(), &patch);

    let _controller = site.start_with(&api.kubeconfig_for(NAMESPACE, ACCOUNT));
    site.until("the condition names the group", || {
        let condition = condition(&site.class(), "RefVersionsUpToDate");
        text(&condition["message"])
            .contains("API group exp.infrastructure.cluster.x-k8s.io; add it")
    });
}
