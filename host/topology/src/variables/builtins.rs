//! The `builtin` variable. It describes the base topology, so no patch can change what another sees in it.

use serde_json::{Value, json};

use crate::{
    Cluster, Group, Part, State, WorkerKind,
    json::{self, without_hollow_fields},
    keys, names,
};

const CLUSTER_FIELDS: &[&str] = &[
    "name",
    "namespace",
    "uid",
    "metadata.labels",
    "metadata.annotations",
    "topology",
    "topology.classRef.name",
    "topology.classRef.namespace",
    "topology.class",
    "topology.classNamespace",
    "topology.version",
    "network",
    "network.serviceDomain",
    "network.services",
    "network.pods",
];
const SHARED_FIELDS: &[&str] = &[
    "name",
    "replicas",
    "version",
    "metadata.labels",
    "metadata.annotations",
];
const CONTROL_PLANE_FIELDS: &[&str] = &["machineTemplate.infrastructureRef.name"];
const WORKER_FIELDS: &[&str] = &[
    "class",
    "topologyName",
    "bootstrap.configRef.name",
    "infrastructureRef.name",
];

/// The paths that admission lets `valueFrom.variable` name. A template can reach the others too.
pub(crate) fn paths() -> Vec<String> {
    let scopes = [
        ("cluster", [CLUSTER_FIELDS, &[]]),
        ("controlPlane", [SHARED_FIELDS, CONTROL_PLANE_FIELDS]),
        ("machineDeployment", [SHARED_FIELDS, WORKER_FIELDS]),
        ("machinePool", [SHARED_FIELDS, WORKER_FIELDS]),
    ];
    let paths = scopes.into_iter().flat_map(|(scope, fields)| {
        let fields = fields
            .concat()
            .into_iter()
            .map(move |field| format!("builtin.{scope}.{field}"));
        fields.chain([format!("builtin.{scope}")])
    });
    paths.collect()
}

/// `builtin.cluster`, from the desired Cluster.
pub(crate) fn of_cluster(cluster: &Cluster, desired: &Value) -> Value {
    let (class, network) = (cluster.class_key(), &desired["spec"]["clusterNetwork"]);
    let mut builtins = json!({
        "name": cluster.key().name,
        "namespace": cluster.key().namespace,
        "uid": desired["metadata"]["uid"].as_str().map_or_else(|| names::stand_in_uid(cluster.key()), str::to_owned),
        "topology": {
            "version": cluster.spec.topology.version,
            "classRef": {"name": class.name, "namespace": class.namespace},
            "class": class.name,
            "classNamespace": class.namespace,
        },
        "network": {
            "serviceDomain": network["serviceDomain"],
            "services": network["services"]["cidrBlocks"],
            "pods": network["pods"]["cidrBlocks"],
        },
    });
    builtins["metadata"] = metadata(desired);
    without_hollow_fields(builtins)
}

/// The key and value that a group's templates see beside `cluster`, if any.
pub(crate) fn of_group(
    cluster: &Cluster,
    group: &Group,
    base: &State,
) -> Option<(&'static str, Value)> {
    let (topology, main) = (cluster.topology_of(group)?, base.get(&group.main())?);
    let name = |part| {
        base.get(&group.slot(part))
            .map(|object| &object["metadata"]["name"])
    };
    let mut builtins = json!({"name": name(Part::Main), "replicas": topology.replicas});
    builtins["metadata"] = metadata(main);
    let key = match group {
        Group::Worker(kind, topology_name) => {
            builtins["version"] = main["spec"]["template"]["spec"]["version"].clone();
            builtins["class"] = topology.class.as_str().into();
            builtins["topologyName"] = json!(topology_name);
            builtins["bootstrap"] = json!({"configRef": {"name": name(Part::Bootstrap)}});
            builtins["infrastructureRef"] = json!({"name": name(Part::Machine)});
            WorkerKind::singular(*kind)
        }
        _ => {
            builtins["version"] = main["spec"]["version"].clone();
            builtins["machineTemplate"] =
                json!({"infrastructureRef": {"name": name(Part::Machine)}});
            "controlPlane"
        }
    };
    Some((key, without_hollow_fields(builtins)))
}

fn metadata(object: &Value) -> Value {
    let mut metadata = Value::from_iter(
        ["labels", "annotations"].map(|field| (field, object["metadata"][field].clone())),
    );
    // A patch that saw the state of a staged rollout would change with it, and never finish.
    for key in [
        keys::LAST_APPLIED,
        keys::CONVERSION_DATA,
        keys::ROLLOUT,
        keys::ROLL_NOW,
    ] {
        json::remove(&mut metadata, &["annotations", key]);
    }
    metadata
}
