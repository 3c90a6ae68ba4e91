//! `clusterctl move`, with a class that is shared across namespaces and has its module in a ConfigMap.

use capi_testkit::{
    ApiServer, Serve, eventually, module, named, provider_crds, succeed, yaml_objects,
};
use serde_json::{Value, json};

use crate::{
    clusterctl::Clusterctl,
    management::{CLUSTER_API, host, text},
};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const CLASSES: &str = "classes";

/// An old and a new management cluster. The old one has the class and its module, and `host serve` runs beside each.
struct Move {
    old: Clusterctl,
    new: Clusterctl,
    old_server: Serve,
    new_server: Serve,
    config_map: Value,
    settings: Value,
}

fn management_cluster() -> (Clusterctl, Serve) {
    let clusterctl = Clusterctl::new("runtime-extension-components.yaml");
    let crds = provider_crds(INFRASTRUCTURE, "Test", "v1beta2");
    clusterctl.api.install_crds(&crds);
    clusterctl.run("init --bootstrap - --control-plane -");
    let kubeconfig = clusterctl.api.kubeconfig();
    let server = Serve::start(host().arg("serve").env("KUBECONFIG", kubeconfig));
    (clusterctl, server)
}

/// With what clusterctl takes as the signs that a Cluster is provisioned.
fn add_cluster(api: &ApiServer, namespace: &str) -> Value {
    api.apply(&named("v1", "Namespace", "", namespace));
    let mut cluster = named(CLUSTER_API, "Cluster", namespace, "shop");
    let class = json!({"name": "shared", "namespace": CLASSES});
    cluster["spec"] = json!({"topology": {"classRef": class, "version": "v1.34.0"}});
    api.create(&cluster);
    let initialized = json!({
        "type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let status =
        json!({"initialization": {"infrastructureProvisioned": true}, "conditions": [initialized]});
    api.patch_status(&cluster, &status)
}

impl Move {
    fn new() -> Self {
        let (old, old_server) = management_cluster();
        let (new, new_server) = management_cluster();
        let api = &old.api;
        api.create(&named("v1", "Namespace", "", CLASSES));
        let mut pack = host();
        pack.args(["pack", "--move", "-n", CLASSES]);
        let config_map = yaml_objects(&succeed(pack.arg(module("azure_json")))).remove(0);
        api.create(&config_map);

        let settings = json!({
            "module": format!("configmap://{CLASSES}/{}", text(&config_map["metadata"]["name"])),
            "sha256": capi_sandbox::digest(&std::fs::read(module("azure_json")).unwrap()),
        });
        api.create(&named(INFRASTRUCTURE, "TestTemplate", CLASSES, "template"));
        let template = json!({"templateRef": {"apiVersion": INFRASTRUCTURE, "kind": "TestTemplate", "name": "template"}});
        let patch = json!({"name": "module", "external": {"generatePatchesExtension": "generate.wasm", "settings": settings}});
        let mut class = named(CLUSTER_API, "ClusterClass", CLASSES, "shared");
        class["spec"] =
            json!({"infrastructure": template, "controlPlane": template, "patches": [patch]});
        api.create(&class);
        eventually("the class owns its module", || {
            api.get(&config_map)?["metadata"]
                .get("ownerReferences")
                .cloned()
        });
        Self {
            old,
            new,
            old_server,
            new_server,
            config_map,
            settings,
        }
    }

    fn run(&self, namespace: &str) {
        let target = self.new.api.kubeconfig();
        self.old.run(&format!(
            "move -n {namespace} --to-kubeconfig {}",
            target.display()
        ));
    }

    fn until_loaded_by(&self, server: &Serve) {
        eventually("the module answers", || {
            (server.discover(&self.settings)["status"] == "Success").then_some(())
        });
    }
}

#[test]
#[ignore = "needs clusterctl: make e2e-full"]
fn moving_the_classes_namespace_copies_the_module_and_leaves_it_for_the_clusters_that_stay() {
    let this = Move::new();
    let moving = add_cluster(&this.old.api, CLASSES);
    add_cluster(&this.old.api, "staying");
    this.run(CLASSES);
    assert_eq!(this.old.api.get(&moving), None);
    assert!(this.old.api.get(&this.config_map).is_some());
    this.until_loaded_by(&this.old_server);
    this.until_loaded_by(&this.new_server);
}

#[test]
#[ignore = "needs clusterctl: make e2e-full"]
fn moving_only_a_clusters_namespace_fails_its_patch_with_the_reason_until_the_module_is_applied() {
    let this = Move::new();
    let moving = add_cluster(&this.old.api, "moving");
    this.run("moving");
    assert!(this.new.api.get(&moving).is_some());
    this.until_loaded_by(&this.old_server);

    // clusterctl looks at no ConfigMap outside the namespace that it moves, whatever its labels and owners.
    let answer = this.new_server.discover(&this.settings);
    assert_eq!(answer["status"], "Failure");
    let advice = "`clusterctl move` has left it behind";
    assert!(text(&answer["message"]).contains(advice), "{answer}");
    eventually("the class has an Event that says so", || {
        let events = this.new.api.list("events.k8s.io/v1", "Event", CLASSES);
        json!(events).to_string().contains(advice).then_some(())
    });
    this.new.api.create(&this.config_map);
    this.until_loaded_by(&this.new_server);
}
