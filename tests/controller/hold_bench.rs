//! `make bench-hold`: what `host rollouts` costs beside a settled fleet, and a call to it beside one to `host serve`.
//!
//! The API server is real. Stock's part is played, because two cores could not carry its managers and a thousand
//! Clusters. `CLUSTERS=N` sets the size of the fleet.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

use std::{
    collections::BTreeMap,
    env,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{
    ApiServer, Audit, Scratch, Serve, eventually, module, named, provider_crds, succeed,
    yaml_objects,
};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

const NAMESPACE: &str = "default";
const HOLD: &str = "generatepatches/hold";
const GENERATE: &str = "generatepatches/generate";
const CALLS: usize = 2000;
const IDLE: Duration = Duration::from_secs(60);
const CLUSTER_CONDITIONS: [&str; 5] = [
    "RemoteConnectionProbe",
    "InfrastructureReady",
    "ControlPlaneAvailable",
    "WorkersAvailable",
    "TopologyReconciled",
];

fn host() -> Command {
    capi_testkit::host(env!("CARGO_BIN_EXE_host"))
}

/// The class and its templates, as they are stored, by kind.
fn install_class(api: &ApiServer) -> BTreeMap<String, Value> {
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
fn install_cluster(api: &ApiServer, class_file: &str, index: usize) -> Vec<Value> {
    let mut cluster = yaml_objects(include_str!("fixtures/cluster.yaml")).remove(0);
    cluster["metadata"] = json!({"namespace": NAMESPACE, "name": format!("c{index}")});
    let scratch = Scratch::default();
    let file = scratch.write("cluster.json", cluster.to_string());
    let rendered = succeed(host().args(["render", "-f", class_file, "-f", &file]));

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
fn request(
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

fn wait_for_annotation(api: &ApiServer, key: &str, phrase: &str) {
    let has_it = |cluster: &Value| text(&cluster["metadata"]["annotations"][key]).contains(phrase);
    eventually(&format!("every Cluster has {key}"), || {
        thread::sleep(Duration::from_secs(1));
        api.list(keys::API_VERSION, "Cluster", NAMESPACE)
            .iter()
            .all(has_it)
            .then_some(())
    });
}

/// Runs `work` for each number below `count`, on four threads.
fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let numbers = Vec::from_iter(0..count);
    thread::scope(|scope| {
        let start =
            |chunk: &'_ [usize]| chunk.iter().map(|number| work(*number)).collect::<Vec<_>>();
        let threads = numbers
            .chunks(count.div_ceil(4))
            .map(|chunk| scope.spawn(move || start(chunk)));
        let threads: Vec<_> = threads.collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[track_caller]
fn timed_call(server: &Serve, hook: &str, body: &str) -> Duration {
    let request = server
        .client
        .post(server.hook_url(hook))
        .body(body.to_owned());
    let started = Instant::now();
    let answer = request.send().unwrap().text().unwrap();
    let took = started.elapsed();
    assert!(answer.contains(r#""status":"Success""#), "{answer}");
    took
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

fn main() {
    let size: usize = env::var("CLUSTERS").map_or(1000, |text| text.parse().unwrap());
    let api = &ApiServer::start(Audit::On);
    let class = install_class(api);
    let scratch = Scratch::default();
    let class_file = scratch.write(
        "class.json",
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(class.values())})
            .to_string(),
    );
    let fleet = in_parallel(size, |index| install_cluster(api, &class_file, index));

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
    wait_for_annotation(api, keys::ROLLOUT_WAKE, "classRevision");
    let first_calls = in_parallel(size, |index| {
        timed_call(
            &rollouts,
            HOLD,
            &request(api, &class, &fleet[index], &settings).to_string(),
        )
    });
    wait_for_annotation(api, keys::ROLLOUT, r#""stage":"done""#);
    thread::sleep(Duration::from_secs(5));

    let module = module("azure_json");
    let serve = Serve::start(
        host()
            .args(["serve", "--module-dir"])
            .arg(module.parent().unwrap()),
    );
    let for_module = json!({"module": "azure_json.wasm"});
    serve.discover(&for_module);
    let to_serve = request(api, &class, &fleet[0], &for_module).to_string();
    let to_hold = request(api, &class, &fleet[0], &settings).to_string();

    let events_before = api.audit().len();
    let mut held = Vec::new();
    let mut served = Vec::new();
    for _ in 0..CALLS {
        held.push(timed_call(&rollouts, HOLD, &to_hold));
        served.push(timed_call(&serve, GENERATE, &to_serve));
    }
    thread::sleep(IDLE);
    let is_other =
        |event: &&Value| event["verb"] != "watch" && event["objectRef"]["resource"] != "leases";
    let others = api.audit()[events_before..].iter().filter(is_other).count();

    println!("| Figure | {size} Clusters |\n|---|--:|");
    println!(
        "| Resident memory of the leader, MiB | {} |",
        rollouts.process.resident_bytes() >> 20
    );
    println!(
        "| Requests other than watches and the lease, in {CALLS} calls and {IDLE:?} of rest | {others} |"
    );
    println!(
        "| A call for a settled Cluster, median ms | {:.3} |",
        median_ms(held)
    );
    println!(
        "| The same request repeated to `host serve`, median ms | {:.3} |",
        median_ms(served)
    );
    println!(
        "| A Cluster's first call, four at a time, median ms | {:.0} |",
        median_ms(first_calls)
    );
}
