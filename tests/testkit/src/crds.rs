//! CRDs for tests: minimal ones for Cluster API's kinds, and schemaless ones for providers.

use std::{env, fs, path::Path};

use serde_json::{Value, json};

use crate::yaml_objects;

/// The lists that Cluster API declares as maps, with their keys. They decide how server-side apply merges.
const KEYED_LISTS: [(&str, &str, &[&str]); 11] = [
    ("Cluster", "spec.availabilityGates", &["conditionType"]),
    ("Cluster", "spec.topology.variables", &["name"]),
    (
        "Cluster",
        "spec.topology.workers.machineDeployments",
        &["name"],
    ),
    ("Cluster", "spec.topology.workers.machinePools", &["name"]),
    (
        "ClusterClass",
        "spec.workers.machineDeployments",
        &["class"],
    ),
    ("ClusterClass", "spec.workers.machinePools", &["class"]),
    (
        "MachineDeployment",
        "spec.template.spec.readinessGates",
        &["conditionType"],
    ),
    (
        "MachineDeployment",
        "spec.template.spec.taints",
        &["key", "effect"],
    ),
    (
        "MachinePool",
        "spec.template.spec.readinessGates",
        &["conditionType"],
    ),
    (
        "MachinePool",
        "spec.template.spec.taints",
        &["key", "effect"],
    ),
    ("ExtensionConfig", "status.handlers", &["name"]),
];

/// Cluster API's own CRDs from the folder that `CAPI_CRDS` names, or else our minimal ones.
pub(crate) fn cluster_api() -> Vec<Value> {
    if let Some(folder) = env::var_os("CAPI_CRDS").filter(|folder| !folder.is_empty()) {
        // Tests run in their package's folder, but people name paths from the project's root.
        return crds_in(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("../..")
                .join(folder),
        );
    }
    let kinds = [
        "Cluster",
        "ClusterClass",
        "Machine",
        "MachineDeployment",
        "MachineHealthCheck",
        "MachinePool",
        "MachineSet",
    ];
    let mut crds = kinds
        .map(|kind| minimal("cluster.x-k8s.io/v1beta2", kind))
        .to_vec();
    let mut extension_config = minimal("runtime.cluster.x-k8s.io/v1beta2", "ExtensionConfig");
    extension_config["spec"]["scope"] = json!("Cluster");
    crds.push(extension_config);
    crds
}

/// The CRDs in a folder's own `.yaml` files.
pub fn crds_in(folder: &Path) -> Vec<Value> {
    let files = fs::read_dir(folder)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", folder.display()));
    let files = files.map(|file| file.expect("a readable folder").path());
    let files = files.filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "yaml")
    });
    let crds: Vec<_> = files
        .flat_map(|file| yaml_objects(&fs::read_to_string(file).expect("a readable file")))
        .collect();
    assert!(!crds.is_empty(), "{} holds no CRDs", folder.display());
    crds
}

/// Schemaless CRDs for a provider's kind and its `Template`, labelled with the contract (`v1beta2`) that they follow.
pub fn provider_crds(api_version: &str, kind: &str, contract: &str) -> [Value; 2] {
    [kind.to_owned(), format!("{kind}Template")].map(|kind| {
        let mut crd = crd(api_version, &kind, anything());
        crd["metadata"]["labels"] =
            json!({format!("cluster.x-k8s.io/{contract}"): crd["spec"]["versions"][0]["name"]});
        crd
    })
}

fn minimal(api_version: &str, kind: &str) -> Value {
    let mut schema = anything();
    let lists = KEYED_LISTS
        .iter()
        .filter(|(holder, ..)| *holder == kind)
        .map(|(_, path, keys)| (*path, *keys));
    for (path, keys) in lists.chain([("status.conditions", &["type"][..])]) {
        let mut item = anything();
        item["required"] = json!(keys);
        item["properties"] = keys
            .iter()
            .map(|key| (*key, json!({"type": "string"})))
            .collect();
        *field(&mut schema, path) = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys});
    }
    if ["MachineDeployment", "MachineHealthCheck", "MachineSet"].contains(&kind) {
        field(&mut schema, "spec.selector")["x-kubernetes-map-type"] = json!("atomic");
    }
    crd(api_version, kind, schema)
}

/// The schema at a dotted path, declaring the objects on the way.
fn field<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(schema, |schema, name| {
        let field = &mut schema["properties"][name];
        if field.is_null() {
            *field = anything();
        }
        field
    })
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn crd(api_version: &str, kind: &str, schema: Value) -> Value {
    let (group, version) = api_version.split_once('/').expect("GROUP/VERSION");
    let plural = kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": {"status": {}},
            }],
        },
    })
}
