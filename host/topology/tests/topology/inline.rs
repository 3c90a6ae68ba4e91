use capi_topology::{Group, Part};
use serde_json::json;

use crate::fixture::{Fixture, deployment, pool, yaml};

#[test]
fn each_patch_sees_what_the_last_one_left() {
    let fixture = Fixture::new()
        .with_patch("cloud", "[{op: add, path: /spec/template/spec/list, value: [one]}, {op: remove, path: /spec/template/spec/tags}]")
        .with_patch("cloud", "[{op: add, path: /spec/template/spec/list/0, value: zero}, {op: add, path: /spec/template/spec/list/-, value: two}]")
        .with_patch("cloud", "[{op: replace, path: /spec/template/spec/region, value: 2.0}, {op: add, path: /spec/template/spec/a~1b, value: ''}]");
    assert_eq!(
        fixture.infrastructure().to_string(),
        r#"{"a/b":"","list":["zero","one","two"],"region":2,"zones":["a","b"]}"#
    );
}

#[test]
fn a_wildcard_selects_worker_classes_by_their_start_or_end() {
    for (pattern, wanted) in [
        ("gpu-*", [false, true]),
        ("*ral", [true, false]),
        ("*", [true, true]),
        ("general", [true, false]),
    ] {
        let fixture = Fixture::new().with_template_patch("machines", "1").with(
            "class",
            "/spec/patches/0/definitions/0/selector/matchResources",
            &format!("{{controlPlane: false, machineDeploymentClass: {{names: ['{pattern}']}}}}"),
        );
        assert_eq!(
            ["web", "train"].map(|name| fixture.spec(deployment(name), Part::Machine)["x"] == 1),
            wanted,
            "{pattern}"
        );
        assert_eq!(
            fixture.spec(Group::ControlPlane, Part::Machine).get("x"),
            None
        );
    }
}

#[test]
fn enabled_if_is_asked_for_each_template_with_its_own_overrides() {
    let fixture = Fixture::new()
        .with_variable("fast", "{type: boolean, default: false}")
        .with_web("variables: {overrides: [{name: fast, value: true}]}")
        .with_template_patch("machines", "1")
        .with("class", "/spec/patches/0", "enabledIf: '{{ .fast }}'");
    assert_eq!(
        ["web", "train"].map(|name| fixture.spec(deployment(name), Part::Machine)["x"] == 1),
        [true, false]
    );
    let skips: Vec<_> = fixture
        .render()
        .skips
        .into_iter()
        .map(|skip| format!("{}: {}", skip.slot.unwrap(), skip.reason))
        .collect();
    assert_eq!(
        skips,
        [
            "control plane machine: enabledIf gave false",
            "deployment train machine: enabledIf gave false"
        ]
    );
}

#[test]
fn a_variable_path_reaches_fields_and_list_entries_and_names_the_step_that_fails() {
    let reading = |path: &str| {
        Fixture::new()
            .with_variable(
                "net",
                "{type: object, x-kubernetes-preserve-unknown-fields: true}",
            )
            .with_value("net", "{subnets: [{cidr: a}, {cidr: b}]}")
            .with_patch(
                "cloud",
                &format!(
                    "[{{op: add, path: /spec/template/spec/x, valueFrom: {{variable: '{path}'}}}}]"
                ),
            )
    };
    assert_eq!(reading("net.subnets[1].cidr").infrastructure()["x"], "b");
    reading("net.subnets[2].cidr").assert_refused(&["net.subnets has 2 entries"]);
    reading("net.subnet").assert_refused(&["net.subnet is not set", "did you mean \"subnets\"?"]);
    reading("net[0]").assert_refused(&["net is a map, not a list"]);
    reading("builtin.controlPlane.name").assert_refused(&["builtin.controlPlane is not set"]);
}

#[test]
fn builtins_hold_the_generated_names_of_the_templates_own_group() {
    let fixture = Fixture::new()
        .with_template_patch("boot", "{{ toJson .builtin }}")
        .with_template_patch("plane", "{{ toJson .builtin.controlPlane }}");
    let labels = "cluster.x-k8s.io/cluster-name: shop, topology.cluster.x-k8s.io/owned: ''";
    for (group, key, class, replicas, label) in [
        (
            deployment("web"),
            "machineDeployment",
            "general",
            4,
            "deployment-name: web",
        ),
        (pool(), "machinePool", "spot", 7, "pool-name: batch"),
    ] {
        let builtin = &fixture.spec(group.clone(), Part::Bootstrap)["x"];
        let wanted = json!({
            "name": fixture.name(&group.main()),
            "topologyName": label.rsplit(' ').next(),
            "class": class,
            "replicas": replicas,
            "version": "v1.33.1",
            "metadata": {"labels": yaml(&format!("{{{labels}, topology.cluster.x-k8s.io/{label}}}"))},
            "bootstrap": {"configRef": {"name": fixture.name(&group.slot(Part::Bootstrap))}},
            "infrastructureRef": {"name": fixture.name(&group.slot(Part::Machine))},
        });
        assert_eq!(builtin[key], wanted);
        assert_eq!(builtin.as_object().unwrap().len(), 2);
        assert_eq!(
            builtin["cluster"]["network"],
            json!({"pods": ["10.0.0.0/16"]})
        );
        assert_eq!(
            builtin["cluster"]["topology"]["classRef"],
            json!({"name": "class", "namespace": "team"})
        );
    }
    let plane = &fixture.spec(Group::ControlPlane, Part::Main)["x"];
    assert_eq!(plane["name"], fixture.name(&Group::ControlPlane.main()));
    assert_eq!(
        plane["machineTemplate"]["infrastructureRef"]["name"],
        fixture.name(&Group::ControlPlane.slot(Part::Machine))
    );
}

#[test]
fn what_the_topology_set_survives_a_patch_and_what_it_did_not_set_is_the_patchs() {
    let operations = "[{op: add, path: /spec/template/spec/replicas, value: 9}, {op: add, path: /spec/template/spec/version, value: v1.0.0}]";
    let fixture = Fixture::new().with_patch("plane", operations);
    let spec = fixture.spec(Group::ControlPlane, Part::Main);
    assert_eq!(
        (&spec["replicas"], &spec["version"]),
        (&json!(3), &json!("v1.33.1"))
    );
    assert_eq!(
        fixture
            .with_topology("controlPlane: null")
            .spec(Group::ControlPlane, Part::Main)["replicas"],
        9
    );
}

#[test]
fn a_missing_parent_is_named_with_the_patch_the_template_and_a_near_spelling() {
    let adding = |path: &str| {
        Fixture::new().with_patch("cloud", &format!("[{{op: add, path: {path}, value: 1}}]"))
    };
    adding("/spec/template/spec/a/b/c").assert_refused(&[
        "patch \"p0\" on CloudClusterTemplate cloud",
        "parent /spec/template/spec/a does not",
    ]);
    adding("/spec/template/spec/zone/-").assert_refused(&["did you mean \"zones\"?"]);
    adding("/spec/template/spec/region/x")
        .assert_refused(&["/spec/template/spec/region is a string"]);
}

#[test]
fn output_that_is_not_yaml_is_refused_with_the_line_that_was_printed() {
    Fixture::new()
        .with_template_patch("cloud", "a: 1\nb: {{ `]` }}")
        .assert_refused(&["not valid YAML", "line 2", "b: ]"]);
}
