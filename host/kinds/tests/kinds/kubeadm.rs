use capi_kinds::{
    Release,
    kubeadm::{structure_violations, webhook_violations},
};
use serde_json::{Value, json};

fn control_plane(version: &str, spec: &Value) -> Value {
    let machines = json!({"spec": {"infrastructureRef": {"apiGroup": "example.com", "kind": "MetalTemplate", "name": "a"}}});
    let mut whole = json!({"version": "v1.33.1", "replicas": 1, "machineTemplate": machines});
    whole
        .as_object_mut()
        .unwrap()
        .extend(spec.as_object().unwrap().clone());
    json!({"apiVersion": format!("controlplane.cluster.x-k8s.io/{version}"), "kind": "KubeadmControlPlane", "spec": whole})
}

#[test]
fn each_rule_refuses_its_case_and_accepts_the_one_beside_it() {
    let cases = capi_yaml::value(include_str!("kubeadm.yaml")).unwrap();
    for (verdict, specs) in cases.as_object().unwrap() {
        for spec in specs.as_array().unwrap() {
            let object = control_plane("v1beta2", spec);
            let found = [
                structure_violations(&object, Release::V1_14).unwrap(),
                webhook_violations(&object),
            ]
            .concat();
            assert_eq!(found.is_empty(), verdict == "accepted", "{spec}: {found:?}");
        }
    }
}

#[test]
fn each_api_version_has_its_own_structure_and_a_placeholder_may_stand_anywhere() {
    let arguments = |version: &str, value: Value| {
        let spec = json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": value}}});
        let object = json!({"apiVersion": format!("bootstrap.cluster.x-k8s.io/{version}"), "kind": "KubeadmConfigTemplate", "spec": {"template": {"spec": spec}}});
        structure_violations(&object, Release::V1_13).map(|violations| violations.len())
    };
    assert_eq!(
        ["v1beta1", "v1beta2", "v1alpha4"].map(|it| arguments(it, json!({"v": "2"}))),
        [Some(0), Some(1), None]
    );
    assert_eq!(arguments("v1beta2", json!("${ARGUMENTS}")), Some(0));
}
