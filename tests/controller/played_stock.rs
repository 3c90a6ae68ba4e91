//! Plays stock's part beside `host rollouts`, for what its real managers cannot be made to do on two cores.

use std::{collections::BTreeMap, process::Command};

use capi_testkit::{ApiServer, Scratch, Serve, named, provider_crds, succeed, yaml_objects};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

pub(crate) const NAMESPACE: &str = "default";
pub(crate) const HOLD: &str = "generatepatches/hold";
const CLUSTER_CONDITIONS: [&str; 5] = [
    "RemoteConnectionProbe",
    "InfrastructureReady",
    "ControlPlaneAvailable",
    "WorkersAvailable",
    "TopologyReconciled",
];

pub(crate) fn host() -> Command {
    capi_testkit::host(env!("CARGO_BIN_EXE_host"))
}

/// Starts `host rollouts`, and gives the settings with which it may be called.
pub(crate) fn start_rollouts(api: &ApiServer) -> (Serve, Value) {
    let mut config = named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        "rollouts",
    );
    config["spec"] = json!({"clientConfig": {"url": "https://127.0.0.1:1"}});
    api.create(&config);
    let rollouts = Serve::start(
        host()
            .args(["rollouts", "--kubeconfig"])
            .arg(api.kubeconfig()),
    );
    let settings = api.get(&config).unwrap()["spec"]["settings"].take();
    (rollouts, settings)
}

/// The class and its templates, as they are stored, by kind.
pub(crate) fn install_class(api: &ApiServer) -> BTreeMap<String, Value> {
    for (group, kind) in [
        ("infrastructure", "TestCluster"),
        ("infrastructure", "TestMachine"),
        ("infrastructure", "TestMachinePool"),
        ("controlplane", "KubeadmControlPlane"),
        ("bootstrap", "KubeadmConfig"),
    ] {
        api.install_crds(&provider_crds(
            &format!("{group}.cluster.x-k8s.io/v1beta2"),
            kind,
            "v1beta2",
        ));
    }
    let mut stored = BTreeMap::new();
    for mut object in yaml_objects(include_str!("fixtures/class.yaml")) {
        object["metadata"]["namespace"] = json!(NAMESPACE);
        if object["kind"] == "ClusterClass" {
            object["metadata"]["annotations"] = json!({keys::MAX_ROLLING: "10%"});
            object["spec"]["patches"] = json!([{"name": "hold", "external": {"generatePatchesExtension": "hold.rollouts"}}]);
        }
        let mut object = api.apply(&object);
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("managedFields");
        stored.insert(text(&object["kind"]).to_owned(), object);
    }
    api.patch_status(&stored["ClusterClass"], &json!({"observedGeneration": 1}));
    stored
}

/// Makes a Cluster with a control plane of three Machines and two deployments, and gives its objects.
pub(crate) fn install_cluster(
    api: &ApiServer,
    class: &BTreeMap<String, Value>,
    index: usize,
) -> Vec<Value> {
    let mut cluster = yaml_objects(include_str!("fixtures/cluster.yaml")).remove(0);
    cluster["metadata"] = json!({"namespace": NAMESPACE, "name": format!("c{index}")});
    let scratch = Scratch::default();
    let items = Vec::from_iter(class.values().chain([&cluster]));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let file = scratch.write("all.json", list.to_string());
    let rendered = succeed(host().args(["render", "-f", &file]));

    let condition = |type_: &str| {
        json!({"type": type_, "status": "True", "reason": "Played", "message": "",
               "lastTransitionTime": "2020-01-01T00:00:00Z", "observedGeneration": 1})
    };
    let mut objects = Vec::new();
    for object in yaml_objects(&rendered) {
        let object = api.apply_as(keys::FIELD_MANAGER, &object);
        if object["kind"] == "Cluster" {
            api.patch_status(
                &object,
                &json!({"conditions": CLUSTER_CONDITIONS.map(condition)}),
            );
        } else if object["kind"] == "KubeadmControlPlane" || object["kind"] == "MachineDeployment" {
            let replicas = object["spec"]["replicas"].as_u64().unwrap_or(1);
            let status = json!({"observedGeneration": 1, "replicas": replicas, "upToDateReplicas": replicas});
            api.patch_status(&object, &status);
            for machine in machines_of(&object, replicas) {
                api.create(&machine);
                api.patch_status(&machine, &json!({"conditions": [condition("Available")]}));
            }
        }
        objects.push(object);
    }
    objects
}

fn machines_of(owner: &Value, replicas: u64) -> Vec<Value> {
    let mut labels = owner["metadata"]["labels"].clone();
    if owner["kind"] == "KubeadmControlPlane" {
        labels[keys::CONTROL_PLANE] = json!("");
    }
    let machine = |index| {
        let name = format!("{}-{index}", text(&owner["metadata"]["name"]));
        let mut machine = named(keys::API_VERSION, "Machine", NAMESPACE, &name);
        machine["metadata"]["labels"] = labels.clone();
        machine["spec"] = json!({"clusterName": labels[keys::CLUSTER_NAME]});
        machine
    };
    (0..replicas).map(machine).collect()
}

/// The request that stock 1.13 would send for the Cluster as it is now.
pub(crate) fn request(
    api: &ApiServer,
    class: &BTreeMap<String, Value>,
    objects: &[Value],
    settings: &Value,
) -> Value {
    let of_kind = |kind: &'static str| objects.iter().filter(move |it| it["kind"] == kind);
    let cluster = api.get(of_kind("Cluster").next().unwrap()).unwrap();
    let control_plane = of_kind("KubeadmControlPlane").next().unwrap();
    let version = &cluster["spec"]["topology"]["version"];
    let builtin = |value: &Value| json!([{"name": "builtin", "value": value}]);

    let mut items = Vec::new();
    let mut add = |holder: &Value, field: &str, kind: &str, builtins: &Value| {
        items.push(json!({
            "uid": items.len().to_string(), "object": class[kind], "variables": builtin(builtins),
            "holderReference": {
                "apiVersion": holder["apiVersion"], "kind": holder["kind"], "namespace": NAMESPACE,
                "name": holder["metadata"]["name"], "fieldPath": field,
            },
        }));
    };
    add(
        &cluster,
        "spec.infrastructureRef",
        "TestClusterTemplate",
        &json!({}),
    );
    let builtins = json!({"controlPlane": {
        "name": control_plane["metadata"]["name"], "version": version,
        "machineTemplate": control_plane["spec"]["machineTemplate"]["spec"],
    }});
    add(
        &cluster,
        "spec.controlPlaneRef",
        "KubeadmControlPlaneTemplate",
        &builtins,
    );
    add(
        control_plane,
        "spec.machineTemplate.spec.infrastructureRef",
        "TestMachineTemplate",
        &builtins,
    );
    for deployment in of_kind("MachineDeployment") {
        let machine = &deployment["spec"]["template"]["spec"];
        let builtins = json!({"machineDeployment": {
            "name": deployment["metadata"]["name"], "version": version,
            "topologyName": deployment["metadata"]["labels"][keys::DEPLOYMENT_NAME],
            "bootstrap": machine["bootstrap"], "infrastructureRef": machine["infrastructureRef"],
        }});
        add(
            deployment,
            "spec.template.spec.bootstrap.configRef",
            "KubeadmConfigTemplate",
            &builtins,
        );
        add(
            deployment,
            "spec.template.spec.infrastructureRef",
            "TestMachineTemplate",
            &builtins,
        );
    }
    let metadata = &cluster["metadata"];
    let builtins = json!({"cluster": {
        "name": metadata["name"], "namespace": NAMESPACE, "uid": metadata["uid"],
        "metadata": {"annotations": metadata["annotations"]},
        "topology": {"version": version, "classRef": {"name": "demo", "namespace": NAMESPACE}},
    }});
    json!({"settings": settings, "variables": builtin(&builtins), "items": items})
}
