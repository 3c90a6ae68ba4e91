use capi_wasm_sdk::{
    Value, json,
    testing::{TestRequest, TestTemplate},
};

use super::Policy;

fn refusal(
    setting: &str,
    value: &str,
    replicas: Option<i32>,
    cluster_configuration: Value,
) -> Option<String> {
    let template = TestTemplate::kubeadm_control_plane(
        "v1beta2",
        json!({"clusterConfiguration": cluster_configuration}),
    )
    .builtins(json!({"controlPlane": {"replicas": replicas}}));
    let request = TestRequest::new()
        .setting(setting, value)
        .template(template);
    request
        .validate::<Policy>()
        .err()
        .map(|error| error.to_string())
}

#[test]
fn an_even_control_plane_is_refused_only_when_the_rule_is_on() {
    let refusal = |rule, replicas| refusal("oddControlPlane", rule, replicas, json!({}));
    assert_eq!(
        refusal("true", Some(2)).unwrap(),
        "the control plane has 2 replicas, but must have an odd number"
    );
    assert_eq!(
        [
            refusal("true", Some(3)),
            refusal("true", None),
            refusal("false", Some(2))
        ],
        [None, None, None]
    );
}

#[test]
fn a_registry_is_allowed_by_whole_path_segments() {
    let allows = |repository: &str| {
        refusal(
            "allowedRegistries",
            "a.test/k8s/, example.com",
            None,
            json!({"imageRepository": repository}),
        )
        .is_none()
    };
    assert!(
        ["example.com", "example.com/k8s", "a.test/k8s"]
            .into_iter()
            .all(allows)
    );
    assert!(
        !["example.com.evil.test", "a.test", "a.test/k8s-fork"]
            .into_iter()
            .any(allows)
    );
}

#[test]
fn kubeadms_default_registry_and_nested_ones_are_all_reported() {
    let refusal = refusal(
        "allowedRegistries",
        "example.com",
        None,
        json!({"dns": {"imageRepository": "b.test"}}),
    )
    .unwrap();
    assert!(
        refusal.contains("pulls from registry.k8s.io,") && refusal.contains("pulls from b.test,"),
        "{refusal}"
    );
}

#[test]
fn a_misspelt_rule_is_refused() {
    assert!(
        refusal("oddControlplane", "true", Some(3), json!({}))
            .unwrap()
            .starts_with("unknown setting oddControlplane")
    );
}
