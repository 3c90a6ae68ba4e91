use capi_wasm_sdk::{
    Result, Role, Value, json,
    testing::{TestRequest, TestTemplate},
};

use super::KubeVip;

/// The control plane's kubeadm spec.
fn patched(wanted: Value, endpoint: Value, control_plane: TestTemplate) -> Result<Value> {
    let spec = json!({"controlPlaneEndpoint": endpoint});
    let templates = TestRequest::new()
        .variable("kubeVip", wanted)
        .template(TestTemplate::new(
            Role::InfrastructureCluster,
            "example.com/v1",
            "MetalClusterTemplate",
            spec,
        ))
        .template(control_plane)
        .generate::<KubeVip>()?;
    Ok(templates[1].kubeadm()?.clone())
}

fn control_plane(kubeadm: Value) -> TestTemplate {
    TestTemplate::kubeadm_control_plane("v1beta2", kubeadm)
}

#[test]
fn the_port_is_the_variables_or_kubeadms_or_the_endpoints_or_the_usual_one() {
    for (wanted, bind_port, endpoint_port, expected) in [
        (json!({"port": 1}), 2, 3, 1),
        (json!({}), 2, 3, 2),
        (json!({}), 0, 3, 3),
        (json!({}), 0, 0, 6443),
    ] {
        let kubeadm = json!({"initConfiguration": {"localAPIEndpoint": {"bindPort": bind_port}}});
        let endpoint = json!({"host": "192.0.2.1", "port": endpoint_port});
        let kubeadm = patched(wanted, endpoint, control_plane(kubeadm)).unwrap();
        let pod = kubeadm["files"][0]["content"].as_str().unwrap();
        assert!(
            pod.contains(&format!("port, value: \"{expected}\"")),
            "{pod}"
        );
    }
}

#[test]
fn super_admin_follows_the_machines_version_and_not_the_topologys() {
    for (version, is_needed) in [
        ("v1.9.0", false),
        ("v1.28.15", false),
        ("v1.29.0-rc.1", true),
        ("1.34.8", true),
    ] {
        let template =
            control_plane(json!({})).builtins(json!({"controlPlane": {"version": version}}));
        let kubeadm = patched(json!({}), json!({"host": "192.0.2.1"}), template).unwrap();
        assert_eq!(
            kubeadm["preKubeadmCommands"].is_array(),
            is_needed,
            "{version}"
        );
    }
}

#[test]
fn what_could_not_come_up_is_refused() {
    let refusal = |host: &str, template| {
        patched(json!({}), json!({"host": host}), template)
            .unwrap_err()
            .to_string()
    };
    for host in ["192.0.2.300", "192.0.2.1:6443", "${VIP}"] {
        assert!(
            refusal(host, control_plane(json!({}))).contains("neither"),
            "{host}"
        );
    }
    assert!(refusal("", control_plane(json!({}))).contains("set kubeVip.address"));
    let other = TestTemplate::new(
        Role::ControlPlane,
        "example.com/v1",
        "OtherTemplate",
        json!({}),
    );
    assert!(refusal("192.0.2.1", other).contains("needs a kubeadm control plane"));
}
