use capi_wasm_sdk::{
    Role, json,
    testing::{TestRequest, TestTemplate},
};

use super::AzureJson;

#[test]
fn each_role_gets_the_secret_of_its_own_machine_template() {
    let pool = TestTemplate::new(
        Role::PoolBootstrap,
        "bootstrap.cluster.x-k8s.io/v1beta2",
        "KubeadmConfigTemplate",
        json!({}),
    );
    let request = TestRequest::new()
        .template(TestTemplate::kubeadm_control_plane("v1beta1", json!({})))
        .template(TestTemplate::kubeadm_config("v1beta2", json!({})))
        .template(pool);
    let templates = request.generate::<AzureJson>().unwrap();
    let secrets: Vec<_> = templates
        .iter()
        .map(|t| &t.kubeadm().unwrap()["files"][0]["contentFrom"]["secret"])
        .collect();
    let expected = json!([
        {"name": "demo-control-plane-machine-azure-json", "key": "control-plane-azure.json"},
        {"name": "demo-md-0-machine-azure-json", "key": "worker-node-azure.json"},
        {"name": "demo-mp-0-machine-azure-json", "key": "worker-node-azure.json"},
    ]);
    assert_eq!(json!(secrets), expected);
}

#[test]
fn a_placeholder_file_is_replaced_where_it_stands() {
    let files = json!({"files": [{"path": "/etc/kubernetes/azure.json", "content": "todo"}, {"path": "/etc/motd"}]});
    let request = TestRequest::new().template(TestTemplate::kubeadm_config("v1beta2", files));
    let templates = request.generate::<AzureJson>().unwrap();
    let files = templates[0].kubeadm().unwrap()["files"].as_array().unwrap();
    assert_eq!(
        (files.len(), files[0].get("content"), &files[0]["owner"]),
        (2, None, &json!("root:root"))
    );
}

#[test]
fn a_control_plane_without_machines_is_refused() {
    let template = TestTemplate::kubeadm_control_plane("v1beta2", json!({}))
        .builtins(json!({"controlPlane": {"machineTemplate": null}}));
    let error = TestRequest::new()
        .template(template)
        .generate::<AzureJson>()
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "KubeadmControlPlaneTemplate has no machine template"
    );
}
