//! What the management cluster does, as it happens: every Machine that comes or goes. It also plays CAPZ's part.

use std::{
    collections::BTreeMap,
    sync::{Mutex, Once},
    thread,
};

use serde_json::{Value, json};

use crate::management::{CLUSTER_API, Management, text};

/// The Machines created and deleted, for each group as `plan` names it.
pub(crate) type Counts = BTreeMap<String, [u64; 2]>;

static BY_NAMESPACE: Mutex<BTreeMap<String, Counts>> = Mutex::new(BTreeMap::new());

pub(crate) fn start(management: &'static Management) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let machines = management.api.watch(CLUSTER_API, "Machine");
        thread::spawn(move || machines.for_each(|event| record(&event)));
        let templates = management.api.watch(
            "infrastructure.cluster.x-k8s.io/v1beta2",
            "DevMachineTemplate",
        );
        thread::spawn(move || {
            for event in templates.filter(|event| event["type"] == "ADDED") {
                // The namespace may be on its way out.
                let _ = management
                    .api
                    .try_apply_as("capz", &azure_json_secret(&event["object"]));
            }
        });
    });
}

/// The counts since the last call.
pub(crate) fn take(namespace: &str) -> Counts {
    BY_NAMESPACE
        .lock()
        .unwrap()
        .remove(namespace)
        .unwrap_or_default()
}

fn record(event: &Value) {
    let Some(column) = ["ADDED", "DELETED"]
        .iter()
        .position(|kind| event["type"] == *kind)
    else {
        return;
    };
    let metadata = &event["object"]["metadata"];
    let deployment = metadata["labels"]["topology.cluster.x-k8s.io/deployment-name"].as_str();
    let group = deployment.map_or("control plane".to_owned(), |name| {
        format!("deployment {name}")
    });
    let mut all = BY_NAMESPACE.lock().unwrap();
    all.entry(text(&metadata["namespace"]).to_owned())
        .or_default()
        .entry(group)
        .or_default()[column] += 1;
}

/// The template owns it, so it goes when the template does.
fn azure_json_secret(template: &Value) -> Value {
    let metadata = &template["metadata"];
    let owner = json!({
        "apiVersion": template["apiVersion"], "kind": template["kind"], "name": metadata["name"], "uid": metadata["uid"],
    });
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": format!("{}-azure-json", text(&metadata["name"])),
            "namespace": metadata["namespace"],
            "ownerReferences": [owner],
        },
        "stringData": {"control-plane-azure.json": "{}", "worker-node-azure.json": "{}"},
    })
}
