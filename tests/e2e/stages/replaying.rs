//! Beside stock, replaying the applied specs must never cause the rollout that it is meant to prevent.

use capi_testkit::{eventually, named, provider_crds};
use serde_json::{Value, json};

use super::{
    LIMIT, fleet::Fleet, moves::kubeadm_kinds_at, replicas::Replicas, start, with_new_machines,
    with_new_workers,
};
use crate::{
    files::Files,
    management::{Controller, Management},
};

const ONE: [(&str, Option<&str>); 1] = [("shop", None)];
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io/v1beta2";
const KINDS: [(&str, &str); 6] = [
    (
        "controlplane.cluster.x-k8s.io/v1beta2",
        "KubeadmControlPlane",
    ),
    (BOOTSTRAP, "KubeadmConfig"),
    (BOOTSTRAP, "KubeadmConfigTemplate"),
    (INFRASTRUCTURE, "DevCluster"),
    (INFRASTRUCTURE, "DevMachineTemplate"),
    (INFRASTRUCTURE, "TestMachinePool"),
];

/// A Cluster whose changes all wait. The control plane has its provider's defaults, and the name webhook is beside it.
fn held(name: &str) -> (Fleet, Files) {
    let management = Management::under(Controller::Stock);
    let mut crds = provider_crds(INFRASTRUCTURE, "TestMachinePool", "v1beta2");
    // A default inside a list makes the stored list differ from the one that was applied.
    let disk = json!({"type": "object", "properties": {"size": {"type": "integer"}, "class": {"type": "string", "default": "ssd"}}});
    let spec = json!({"type": "object", "properties": {"disks": {"type": "array", "items": disk}}});
    crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec;
    management.api.install_crds(&crds);
    start(
        Controller::Stock,
        name,
        &json!({"class": {LIMIT: "0"}}),
        &ONE,
    )
}

/// What the topology has made, but for Cluster API's own kinds.
fn made(fleet: &Fleet) -> Vec<Value> {
    let mut objects = Vec::new();
    for (api_version, kind) in KINDS {
        objects.extend(
            fleet
                .management
                .api
                .list(api_version, kind, &fleet.namespace),
        );
    }
    objects.retain(|it| {
        it["metadata"]["labels"]
            .get("topology.cluster.x-k8s.io/owned")
            .is_some()
    });
    objects
}

fn specs(fleet: &Fleet) -> Vec<Value> {
    made(fleet)
        .iter()
        .map(|it| json!([it["metadata"]["name"], it["spec"]]))
        .collect()
}

/// Adds a command to one kubeadm config, and removes the only one from the other.
fn with_new_configs(files: &Files) -> Files {
    files.edited(&json!({
        "plane": {"$KUBEADM/preKubeadmCommands": null, "$KUBEADM/postKubeadmCommands": ["true"]},
        "boot": {"$SPEC/preKubeadmCommands": ["swapoff -a", "true"]},
    }))
}

#[track_caller]
fn assert_held(fleet: &Fleet, before: &[Value]) {
    fleet.says("shop", "waits for a place");
    fleet.assert_nothing_rolls();
    fleet.shows("shop", "TopologyReconciled", "True");
    assert_eq!(specs(fleet), before);
}

#[test]
fn a_change_is_held_with_and_without_field_managers_and_a_revert_leaves_no_trace() {
    let (fleet, first) = held("managers");
    let before = specs(&fleet);
    fleet.apply_class(&with_new_configs(&with_new_machines(&first)));
    assert_held(&fleet, &before);

    for object in made(&fleet) {
        fleet
            .management
            .api
            .patch(&object, &json!({"metadata": {"managedFields": [{}]}}));
    }
    assert_held(&fleet, &before);

    fleet.apply_class(&first);
    fleet.finish();
    fleet.assert_nothing_rolls();
    assert_eq!(specs(&fleet), before);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_change_that_comes_with_another_api_version_is_held_and_then_rolls_once() {
    let (fleet, first) = held("versions");
    let before = specs(&fleet);
    let moved = with_new_configs(&first).edited(&kubeadm_kinds_at("v1beta1"));
    fleet.apply_class(&moved);
    assert_held(&fleet, &before);

    fleet.apply_class(&moved.edited(&json!({"class": {LIMIT: "1"}})));
    fleet.finish();
    assert_eq!(fleet.take_turnover().len(), 4);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_release_that_stock_could_not_write_ends_when_a_freeze_begins() {
    const ADMISSION: &str = "admissionregistration.k8s.io/v1";
    let (fleet, first) = held("refused");
    let api = &fleet.management.api;
    let before = specs(&fleet);
    let rule = json!({
        "apiGroups": ["infrastructure.cluster.x-k8s.io"], "apiVersions": ["*"],
        "operations": ["CREATE"], "resources": ["devmachinetemplates"],
    });
    let is_allowed = format!(
        "request.namespace != '{}' || !object.metadata.name.startsWith('shop-')",
        fleet.namespace
    );
    let mut policy = named(ADMISSION, "ValidatingAdmissionPolicy", "", "outage");
    policy["spec"] = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": is_allowed, "message": "the provider is down"}],
    });
    let mut binding = named(ADMISSION, "ValidatingAdmissionPolicyBinding", "", "outage");
    binding["spec"] = json!({"policyName": "outage", "validationActions": ["Deny"]});
    api.create(&policy);
    api.create(&binding);

    let changed = with_new_workers(&first).edited(&json!({"class": {LIMIT: "1"}}));
    fleet.apply_class(&changed);
    fleet.says("shop", "the provider is down");
    let freeze = |dates: Value| json!({"metadata": {"annotations": {"capi-wasm/freeze": dates}}});
    fleet.patch("shop", &freeze(json!("2000-01-01/2999-12-31 UTC")));
    fleet.says("shop", "waits for a freeze");
    api.delete(&binding);
    api.delete(&policy);
    fleet.assert_nothing_rolls();
    assert_eq!(specs(&fleet), before);

    fleet.patch("shop", &freeze(Value::Null));
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["web"]);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn a_pool_is_held_when_its_template_is_edited_in_place() {
    let (fleet, first) = held("pool");
    let api = &fleet.management.api;
    let template = |size: u64| {
        json!({
            "apiVersion": INFRASTRUCTURE, "kind": "TestMachinePoolTemplate",
            "metadata": {"namespace": fleet.namespace, "name": "pool"},
            "spec": {"template": {"spec": {"disks": [{"size": size}]}}},
        })
    };
    api.apply(&template(1));
    let with_pool = first.edited(&json!({"class": {"/spec/workers/machinePools": [{
        "class": "pool",
        "bootstrap": {"templateRef": {"apiVersion": BOOTSTRAP, "kind": "KubeadmConfigTemplate", "name": "boot"}},
        "infrastructure": {"templateRef": {"apiVersion": INFRASTRUCTURE, "kind": "TestMachinePoolTemplate", "name": "pool"}},
    }]}}));
    fleet.apply_class(&with_pool);
    let pools = json!([{"class": "pool", "name": "spot", "replicas": 1}]);
    fleet.patch(
        "shop",
        &json!({"spec": {"topology": {"workers": {"machinePools": pools}}}}),
    );
    let disks = || {
        let pools = api.list(INFRASTRUCTURE, "TestMachinePool", &fleet.namespace);
        pools.first().map(|pool| pool["spec"]["disks"].clone())
    };
    eventually("the new pool is made without waiting", disks);
    fleet.finish();

    // Stock does not watch templates, and would take ten minutes to notice this.
    api.apply(&template(2));
    fleet.says("shop", "waits for a place");
    fleet.assert_nothing_rolls();
    assert_eq!(disks(), Some(json!([{"size": 1, "class": "ssd"}])));

    fleet.patch(
        "shop",
        &json!({"metadata": {"annotations": {"capi-wasm/roll-now": ""}}}),
    );
    eventually("the pool is let through", || {
        disks().filter(|it| it[0]["size"] == 2)
    });
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn what_cannot_be_held_safely_fails_the_call_and_says_why() {
    let (fleet, first) = held("unsafe");
    let before = specs(&fleet);
    let greet = first
        .objects()
        .find(|it| it["kind"] == "ClusterClass")
        .unwrap()["spec"]["patches"][1]
        .clone();
    let mut later = greet.clone();
    later["name"] = json!("later");
    later["definitions"][0]["jsonPatches"][0]["valueFrom"]["template"] = json!(r#"["echo later"]"#);
    fleet.apply_class(&first.edited(&json!({"class": {"/spec/patches/3": later}})));
    fleet.says(
        "shop",
        "has other patches after the one that calls hold.rollouts",
    );
    let status = String::from_utf8(fleet.run(&["status"]).stdout).unwrap();
    assert!(
        status.contains("warning: stock Cluster API cannot roll this class in stages"),
        "{status}"
    );

    let copy =
        "[{{ .builtin.cluster.metadata.annotations | keys | sortAlpha | join \" \" | quote }}]";
    let pointer = "/spec/patches/1/definitions/0/jsonPatches/0/valueFrom/template";
    fleet.apply_class(&first.edited(&json!({"class": {pointer: copy}})));
    fleet.says("shop", "a patch copies the Cluster's annotations");

    // On 1.13 no patch reaches this metadata, and on 1.14 none can take its first label away.
    let labelled =
        first.edited(&json!({"small-machine": {"/spec/template/metadata/labels/tier": "web"}}));
    fleet.apply_class(&labelled);
    fleet.says("shop", "waits for a place");
    fleet.assert_nothing_rolls();
    assert_eq!(specs(&fleet), before);

    fleet.apply_class(&labelled.edited(&json!({"class": {LIMIT: "1"}})));
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["web"]);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn an_upgrade_goes_on_waiting_while_clusterctl_deletes_and_makes_the_extension_config() {
    let (fleet, first) = held("reinstalled");
    let before = specs(&fleet);
    fleet.patch(
        "shop",
        &json!({"spec": {"topology": {"version": "v1.34.0"}}}),
    );
    fleet.says("shop", "waits for a place");

    let replicas = Replicas::shared(fleet.management);
    fleet
        .management
        .api
        .delete(&replicas.register(fleet.management));
    eventually(
        "stock finds no handler, and marks the upgrade as begun",
        || {
            let annotations = fleet.cluster("shop")["metadata"]["annotations"].take();
            annotations
                .get("runtime.cluster.x-k8s.io/pending-hooks")
                .map(drop)
        },
    );
    replicas.register(fleet.management);
    eventually("the call is failed", || {
        let annotations = fleet.cluster("shop")["metadata"]["annotations"].take();
        annotations["capi-wasm/rollout-failure"]
            .as_str()?
            .contains("must wait its turn")
            .then_some(())
    });
    fleet.says("shop", "waits for a place");
    fleet.assert_nothing_rolls();
    assert_eq!(specs(&fleet), before);

    fleet.apply_class(&first.edited(&json!({"class": {LIMIT: "1"}})));
    fleet.finish();
    assert_eq!(fleet.take_groups(), ["control plane", "web"]);
}
