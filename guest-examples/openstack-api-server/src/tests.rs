use capi_wasm_sdk::{
    Role, Value, json,
    testing::{TestRequest, TestTemplate},
};

use super::OpenStackApiServer;

fn configure(version: &str, spec: Value, api_server: Value) -> Result<Value, String> {
    let api_version = format!("infrastructure.cluster.x-k8s.io/{version}");
    let template = TestTemplate::new(
        Role::InfrastructureCluster,
        &api_version,
        "OpenStackClusterTemplate",
        spec,
    );
    let request = TestRequest::new()
        .variable("apiServer", api_server)
        .template(template);
    let templates = request
        .generate::<OpenStackApiServer>()
        .map_err(|error| format!("{error:#}"))?;
    Ok(templates[0].spec().unwrap().clone())
}

#[test]
fn v1beta1_gets_flat_fields_and_v1beta2_grouped_ones() {
    let wanted = json!({
        "port": 443, "fixedIP": "10.0.0.5", "floatingIP": "192.0.2.1", "enableFloatingIP": true,
        "managedLoadBalancer": {"enabled": true},
    });
    let flat = json!({
        "apiServerPort": 443, "apiServerFixedIP": "10.0.0.5", "apiServerFloatingIP": "192.0.2.1",
        "disableAPIServerFloatingIP": false, "apiServerLoadBalancer": {"enabled": true},
    });
    assert_eq!(configure("v1beta1", json!({}), wanted.clone()), Ok(flat));
    assert_eq!(
        configure("v1beta2", json!({}), wanted.clone()),
        Ok(json!({"apiServer": wanted}))
    );
}

#[test]
fn without_a_floating_ip_it_takes_a_fixed_ip_or_an_enabled_load_balancer() {
    for version in ["v1beta1", "v1beta2"] {
        let accepts = |field: &str, value: Value| {
            configure(
                version,
                json!({}),
                json!({"enableFloatingIP": false, field: value}),
            )
            .is_ok()
        };
        assert!(accepts("fixedIP", json!("10.0.0.5")));
        assert!(accepts("managedLoadBalancer", json!({"enabled": true})));
        assert!(!accepts("managedLoadBalancer", json!({"enabled": false})));
        assert!(!accepts("port", json!(6443)));
    }
}

#[test]
fn what_the_template_holds_counts_towards_the_rules() {
    let balanced = json!({"apiServerLoadBalancer": {"enabled": true}});
    assert!(configure("v1beta1", balanced, json!({"enableFloatingIP": false})).is_ok());

    let private = json!({"disableAPIServerFloatingIP": true});
    let error = configure("v1beta1", private, json!({"floatingIP": "192.0.2.1"})).unwrap_err();
    assert!(
        error.starts_with("apiServer: floatingIP is 192.0.2.1, but enableFloatingIP is false"),
        "{error}"
    );
}

#[test]
fn an_unknown_api_version_is_refused_even_without_the_variable() {
    let error = configure("v1alpha7", json!({}), Value::Null).unwrap_err();
    assert!(
        error.contains("v1alpha7, but this module knows only v1beta1 and v1beta2"),
        "{error}"
    );
}
