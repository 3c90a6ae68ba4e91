//! The overlay in `deploy/controller`, on a real API server.

use std::{fs, path::Path};

use capi_testkit::{Process, reqwest::Method, yaml_objects};
use serde_json::{Value, json};

use crate::support::*;

const NAMESPACE: &str = "capi-wasm-system";
const ACCOUNT: &str = "capi-wasm-controller";

fn read(file: &str) -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/controller");
    yaml_objects(&fs::read_to_string(folder.join(file)).unwrap())
}

fn pod(file: &str) -> Value {
    read(file)[0]["spec"]["template"]["spec"].take()
}

#[test]
fn the_overlay_applies_and_its_role_suffices_without_secrets() {
    let site = Site::new();
    let api = site.api;
    api.apply(&read("../base/namespace.yaml")[0]);
    api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capi-system"}}));
    let kustomization = read("kustomization.yaml").remove(0);
    let files = items(&kustomization["resources"]).iter().map(text).filter(|file| *file != "../base");
    files.flat_map(read).for_each(|manifest| drop(api.apply(&manifest)));
    // The namespace enforces the restricted Pod Security Standard.
    let pod = pod("deployment.yaml");
    api.create(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": NAMESPACE}, "spec": pod}),
    );

    let may = |verb: &str, group: &str, resource: &str| {
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": NAMESPACE});
        let review = json!({"spec": {"user": format!("system:serviceaccount:{NAMESPACE}:{ACCOUNT}"), "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        api.request(Method::POST, path, Some(&review)).unwrap()["status"]["allowed"] == true
    };
    site.until("the roles take effect", || {
        may("list", "", "configmaps") && may("get", "coordination.k8s.io", "leases")
    });
    assert!(["get", "list", "watch", "create"].iter().all(|verb| !may(verb, "", "secrets")));
    assert!(!may("delete", keys::GROUP, "clusters") && !may("patch", keys::GROUP, "clusterclasses"));

    let mut command = host();
    command.args(items(&pod["containers"][0]["args"]).iter().map(text).filter(|flag| !flag.contains("listen=")));
    command.args(["--lease-namespace", NAMESPACE, "--namespace", &site.namespace]);
    let mut controller = Process::start(command.env("KUBECONFIG", api.kubeconfig_for(NAMESPACE, ACCOUNT)));
    site.provision();
    let set = site.add_machine_set(&site.worker("md-0"));
    site.resize_machines("large");
    api.delete(&set);
    site.edit_topology(
        json!({"workers": {"machineDeployments": null, "machinePools": [{"class": "pool", "name": "mp-0"}]}}),
    );
    site.until("everything follows", || site.has_machines_of("large") && site.objects().len() == 6);
    site.until("the class is reconciled", || site.class()["status"]["observedGeneration"] == 1);

    controller.signal("TERM");
    assert_eq!(controller.wait().code(), Some(0));
    let is_ours = |event: &&Value| text(&event["user"]["username"]).ends_with(ACCOUNT);
    assert_eq!(api.audit().iter().filter(is_ours).find(|event| event["responseStatus"]["code"] == 403), None);
}

#[test]
fn the_stock_webhooks_are_of_the_release_that_the_controller_follows() {
    let stock = pod("stock-webhooks.yaml")["containers"][0].take();
    let (_, version) = text(&stock["image"]).split_once(":v").unwrap();
    let flag = format!("--cluster-api={}", version.rsplit_once('.').unwrap().0);
    assert!(items(&pod("deployment.yaml")["containers"][0]["args"]).contains(&json!(flag)));
}
