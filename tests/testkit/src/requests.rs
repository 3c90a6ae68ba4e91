//! GeneratePatches requests for a Cluster with many deployments.

use std::{env, fs, path::Path};

use serde_json::{Map, Value, json};

/// For azure-json: as recorded from Cluster API if `CAPI_CONFORMANCE` names such recordings, and else made up.
pub fn bench_request(deployments: usize) -> Value {
    let Some(folder) = env::var_os("CAPI_CONFORMANCE") else {
        return fleet_request("azure_json.wasm", deployments);
    };
    let file = Path::new(&folder).join(format!(
        "wire/generate-patches-{deployments}-deployments.request.json"
    ));
    serde_json::from_slice(&fs::read(file).expect("a recorded request")).expect("a JSON request")
}

/// About as large as Cluster API's own: 4 KB for each deployment.
pub fn fleet_request(module: &str, deployments: usize) -> Value {
    let control_plane = json!({"controlPlane": {
        "name": "fleet", "version": "v1.33.1", "replicas": 3, "metadata": metadata(),
        "machineTemplate": {"infrastructureRef": {"name": "fleet-machine"}},
    }});
    let kubeadm = json!({
        "files": [{"path": "/etc/sysctl.d/forward.conf", "content": "net.ipv4.ip_forward = 1"}],
        "joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": [{"name": "max-pods", "value": "110"}]}},
    });
    let holder = ("Cluster", "fleet", "spec.controlPlaneRef");
    let spec = json!({"kubeadmConfigSpec": kubeadm});
    let mut items = vec![item(
        holder,
        "controlplane",
        "KubeadmControlPlaneTemplate",
        &spec,
        &control_plane,
    )];

    for index in 0..deployments {
        let name = format!("fleet-md-{index}");
        let builtins = json!({"machineDeployment": {
            "name": name, "topologyName": format!("md-{index}"), "class": "worker", "version": "v1.33.1", "replicas": 2,
            "metadata": metadata(),
            "bootstrap": {"configRef": {"name": format!("{name}-bootstrap")}},
            "infrastructureRef": {"name": format!("{name}-machine")},
        }});
        let holder = (
            "MachineDeployment",
            &*name,
            "spec.template.spec.bootstrap.configRef",
        );
        items.push(item(
            holder,
            "bootstrap",
            "KubeadmConfigTemplate",
            &kubeadm,
            &builtins,
        ));
        let holder = (
            "MachineDeployment",
            &*name,
            "spec.template.spec.infrastructureRef",
        );
        items.push(item(
            holder,
            "infrastructure",
            "DemoMachineTemplate",
            &json!({"size": "large"}),
            &builtins,
        ));
    }

    let cluster =
        json!({"cluster": {"name": "fleet", "namespace": "default", "metadata": metadata()}});
    json!({
        "apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1",
        "kind": "GeneratePatchesRequest",
        "settings": {"module": module},
        "variables": [{"name": "builtin", "value": cluster}, {"name": "greeting", "value": "Grüß dich"}],
        "items": items,
    })
}

/// `holder` is a kind, a name and a field path.
fn item(
    holder: (&str, &str, &str),
    group: &str,
    kind: &str,
    spec: &Value,
    builtins: &Value,
) -> Value {
    let (holder_kind, name, field_path) = holder;
    json!({
        "uid": format!("{name}/{kind}"),
        "holderReference": {
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": holder_kind, "namespace": "default", "name": name,
            "fieldPath": field_path,
        },
        "object": {
            "apiVersion": format!("{group}.cluster.x-k8s.io/v1beta2"), "kind": kind,
            "metadata": {"name": "fleet", "namespace": "default"},
            "spec": {"template": {"metadata": metadata(), "spec": spec}},
        },
        "variables": [{"name": "builtin", "value": builtins}],
    })
}

fn metadata() -> Value {
    let entry = |index| {
        (
            format!("platform.example.com/label-{index}"),
            json!("a-value-of-the-usual-length"),
        )
    };
    let entries: Map<_, _> = (0..4).map(entry).collect();
    json!({"labels": entries, "annotations": entries})
}
