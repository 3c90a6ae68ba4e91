use capi_wasm_sdk::{
    Builtins, Role, json,
    testing::{TestRequest, TestTemplate},
};

use crate::{Scripted, generate};

fn worker() -> TestTemplate {
    TestTemplate::kubeadm_config("v1beta2", json!({}))
}

#[test]
fn a_template_sees_its_override_and_the_request_does_not() {
    let request = TestRequest::new()
        .variable("size", 1)
        .template(worker())
        .template(worker().variable("size", 2));
    let patched = generate(request, |request| {
        let global = request.variable::<u32>("size")?;
        for template in &mut request.templates {
            let seen = [
                global,
                template.variable("size")?,
                template.variable("absent")?,
            ];
            template.edit_spec().set("/seen", seen)?;
        }
        Ok(())
    });
    let seen: Vec<_> = patched
        .unwrap()
        .iter()
        .map(|template| template.spec().unwrap()["seen"].clone())
        .collect();
    assert_eq!(seen, [json!([1, 1, null]), json!([1, 2, null])]);
}

#[test]
fn a_variable_of_the_wrong_type_names_itself_and_its_template() {
    let request = TestRequest::new()
        .variable("size", "big")
        .template(worker());
    let error = generate(request, |request| {
        request.templates[0].variable::<u32>("size").map(drop)
    })
    .unwrap_err();
    assert!(
        format!("{error:#}")
            .starts_with("KubeadmConfigTemplate of deployment md-0: variable size: invalid type")
    );
}

#[test]
fn reading_a_variable_in_validate_is_an_error() {
    let error = TestRequest::new()
        .variable("size", 1)
        .template(worker())
        .validate::<Scripted>()
        .unwrap_err();
    assert!(
        format!("{error:#}").contains("validate is given no variables"),
        "{error:#}"
    );
}

#[test]
fn a_test_cannot_pass_a_variable_that_the_module_does_not_define() {
    let error = generate(TestRequest::new().variable("colour", "red"), |_| Ok(())).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("does not define the variable colour"),
        "{error}"
    );
}

#[test]
fn a_setting_that_does_not_parse_is_named() {
    let request = TestRequest::new().setting("strict", "yes");
    let error = generate(request, |request| {
        request.settings.parse::<bool>("strict").map(drop)
    })
    .unwrap_err();
    assert!(
        error.to_string().starts_with("setting strict is \"yes\""),
        "{error}"
    );
}

#[test]
fn patches_find_their_template_after_filtering_and_reordering() {
    let machine = TestTemplate::new(
        Role::ControlPlaneMachine,
        "example.com/v1",
        "DemoTemplate",
        json!({}),
    );
    let request = TestRequest::new().setting("kind", "KubeadmConfigTemplate");
    let patched = generate(
        request
            .template(machine)
            .template(worker())
            .template(worker()),
        |request| {
            request.templates.reverse();
            request.templates[0].edit_spec().set("/last", true)
        },
    );
    let specs: Vec<_> = patched
        .unwrap()
        .iter()
        .map(|template| template.spec().unwrap().clone())
        .collect();
    assert_eq!(specs, [json!({}), json!({}), json!({"last": true})]);
}

#[test]
fn builtins_read_cluster_apis_field_names_and_ignore_new_ones() {
    let builtins: Builtins = serde_json::from_value(json!({
        "cluster": {
            "uid": "u", "metadata": {"labels": {"a": "b"}}, "newer": 1,
            "topology": {"classRef": {"name": "c", "namespace": "n"}},
            "network": {"serviceDomain": "cluster.local", "pods": ["10.0.0.0/8"]},
        },
        "machinePool": {"topologyName": "p", "replicas": 0, "bootstrap": {"configRef": {"name": "boot"}}},
    }))
    .unwrap();
    let (cluster, pool) = (&builtins.cluster, builtins.worker().unwrap());
    assert_eq!(
        (
            &*cluster.uid,
            &*cluster.metadata.labels["a"],
            &*cluster.topology.class_ref.name
        ),
        ("u", "b", "c")
    );
    assert_eq!(
        (
            cluster.network.service_domain.as_deref(),
            cluster.network.pods.len()
        ),
        (Some("cluster.local"), 1)
    );
    assert_eq!((&*pool.topology_name, pool.replicas), ("p", Some(0)));
    assert_eq!(
        pool.bootstrap.clone().unwrap().config_ref.unwrap().name,
        "boot"
    );
    assert_eq!(builtins.infrastructure_name(), None);
}

#[test]
fn a_template_and_its_builtins_agree_on_the_infrastructure_name_in_every_role() {
    let template = |role| TestTemplate::new(role, "example.com/v1", "DemoTemplate", json!({}));
    for (template, expected) in [
        (template(Role::InfrastructureCluster), None),
        (
            template(Role::ControlPlane)
                .builtins(json!({"controlPlane": {"machineTemplate": null}})),
            None,
        ),
        (
            template(Role::ControlPlane),
            Some("demo-control-plane-machine"),
        ),
        (
            template(Role::DeploymentBootstrap),
            Some("demo-md-0-machine"),
        ),
        (
            template(Role::PoolInfrastructure),
            Some("demo-mp-0-machine"),
        ),
    ] {
        let template = &generate(TestRequest::new().template(template), |_| Ok(())).unwrap()[0];
        assert_eq!(template.infrastructure_name().unwrap().as_deref(), expected);
        assert_eq!(template.builtins().unwrap().infrastructure_name(), expected);
    }
}

#[test]
fn templates_that_differ_in_any_one_byte_are_told_apart() {
    let texts: Vec<String> = (0..20)
        .map(|at| format!("{}b{}", "a".repeat(at), "a".repeat(20 - at)))
        .collect();
    for text in &texts {
        let specs = [json!("a".repeat(21)), json!(text)];
        let request = specs.iter().fold(TestRequest::new(), |request, spec| {
            request.template(TestTemplate::kubeadm_config("v1beta2", spec.clone()))
        });
        let seen = generate(request, |_| Ok(())).unwrap();
        assert_eq!(
            [0, 1].map(|index| seen[index].spec().unwrap().clone()),
            specs
        );
    }
}
