//! The `builtin` variable. It describes the base topology, so no patch can change what another sees in it.

use serde_json::{Value, json};

use crate::{
    Cluster, Group, Part, State,
    json::{self, without_hollow_fields},
    keys, names,
    view::{MachineOwner, Object},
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
    let mut paths = Vec::new();
    let mut add_scope = |scope: &str, fields: &[&str]| {
        for field in fields {
            paths.push(format!("builtin.{scope}.{field}"));
        }
        paths.push(format!("builtin.{scope}"));
    };
    add_scope("cluster", CLUSTER_FIELDS);
    add_scope(
        "controlPlane",
        &[SHARED_FIELDS, CONTROL_PLANE_FIELDS].concat(),
    );
    add_scope(
        "machineDeployment",
        &[SHARED_FIELDS, WORKER_FIELDS].concat(),
    );
    add_scope("machinePool", &[SHARED_FIELDS, WORKER_FIELDS].concat());
    paths
}

/// One group's part of the `builtin` variable.
pub(crate) struct Builtins {
    /// Its key in `builtin`, such as `controlPlane`.
    pub(crate) scope: &'static str,
    pub(crate) value: Value,
}

/// Every template sees the Cluster's builtins, and those of its own group. The infrastructure cluster has none.
pub(crate) fn of_group(cluster: &Cluster, group: &Group, base: &State) -> Option<Builtins> {
    let main = base.get(&group.main())?;
    if *group == Group::Cluster {
        return Some(Builtins {
            scope: "cluster",
            value: of_cluster(cluster, main),
        });
    }

    let topology = cluster.topology_of(group)?;
    let name = |part| {
        base.get(&group.slot(part))
            .map(|object| Object(object).name())
    };
    let mut builtins = json!({"name": name(Part::Main), "replicas": topology.replicas});
    builtins["metadata"] = metadata(main);
    let scope = if let Group::Worker(kind, topology_name) = group {
        builtins["version"] = json!(MachineOwner(main).worker_version());
        builtins["class"] = topology.class.as_str().into();
        builtins["topologyName"] = json!(topology_name);
        builtins["bootstrap"] = json!({"configRef": {"name": name(Part::Bootstrap)}});
        builtins["infrastructureRef"] = json!({"name": name(Part::Machine)});
        kind.singular()
    } else {
        builtins["version"] = json!(MachineOwner(main).control_plane_version());
        builtins["machineTemplate"] = json!({"infrastructureRef": {"name": name(Part::Machine)}});
        "controlPlane"
    };
    Some(Builtins {
        scope,
        value: without_hollow_fields(builtins),
    })
}

/// `builtin.cluster`. `desired` is the Cluster as the base topology has it.
fn of_cluster(cluster: &Cluster, desired: &Value) -> Value {
    let class = cluster.class_key();
    let network = &desired["spec"]["clusterNetwork"];
    let uid = match Object(desired).uid() {
        Some(uid) => uid.to_owned(),
        None => names::stand_in_uid(cluster.key()),
    };
    let mut builtins = json!({
        "name": cluster.key().name,
        "namespace": cluster.key().namespace,
        "uid": uid,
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

fn metadata(object: &Value) -> Value {
    let mut metadata = json!({});
    for field in ["labels", "annotations"] {
        metadata[field] = object["metadata"][field].clone();
    }
    for key in [keys::LAST_APPLIED, keys::CONVERSION_DATA] {
        json::remove(&mut metadata, &["annotations", key]);
    }
    for key in capi_hooks::ROLLOUT_ANNOTATIONS {
        json::remove(&mut metadata, &["annotations", key]);
    }
    metadata
}
