//! Corners in which stock Cluster API was seen to behave in a way that its documentation does not tell.

use capi_topology::{Group, Part, Release, json::set, keys};
use serde_json::{Value, json};

use crate::fixture::{Fixture, deployment, yaml};

/// Sets a field as given, nulls included.
fn setting(name: &str, path: &[&str], value: &str) -> Fixture {
    let mut fixture = Fixture::new();
    set(fixture.object(name), path, yaml(value));
    fixture
}

fn plane_spec(spec: &str) -> Fixture {
    setting("plane", &["spec", "template", "spec"], spec)
}

/// With a CRD for the control plane's template that keeps everything, nulls too.
fn schemaless(fixture: Fixture) -> Fixture {
    fixture.with_object(yaml(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: planes}
spec:
  group: controlplane.cluster.x-k8s.io
  names: {kind: KubeadmControlPlaneTemplate}
  versions: [{name: v1beta2, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]",
    ))
}

#[test]
fn a_template_with_no_map_where_the_topology_writes_is_refused() {
    plane_spec("machineTemplate: text")
        .assert_refused(&["spec.template.spec.machineTemplate must be a map, not a string"]);
    plane_spec("machineTemplate: {spec: []}")
        .assert_refused(&["machineTemplate.spec must be a map, not a list"]);
    plane_spec("machineTemplate: {metadata: {labels: {size: 1}}}")
        .assert_refused(&["labels.size must be a string"]);
    setting("cloud", &["spec", "template", "metadata"], "text")
        .assert_refused(&["spec.template.metadata must be a map"]);
}

#[test]
fn a_null_in_the_topologys_way_is_refused_only_if_the_crd_keeps_it() {
    let fixture = plane_spec("machineTemplate: null");
    assert!(fixture.spec(Group::ControlPlane, Part::Main)["machineTemplate"]["spec"]["infrastructureRef"].is_object());
    schemaless(fixture).assert_refused(&["machineTemplate must be a map, not null"]);
}

#[test]
fn a_stored_null_in_an_owned_field_survives_patches() {
    let fixture = plane_spec("replicas: null")
        .with_topology("controlPlane: null")
        .with_patch(
            "plane",
            "[{op: add, path: /spec/template/spec/replicas, value: 2}]",
        );
    assert_eq!(fixture.spec(Group::ControlPlane, Part::Main)["replicas"], 2);
    assert_eq!(
        schemaless(fixture).spec(Group::ControlPlane, Part::Main)["replicas"],
        Value::Null
    );
}

#[test]
fn a_patch_that_leaves_no_map_for_owned_fields_is_refused_by_name() {
    let patched = |template, path: &str, value: &str| {
        Fixture::new().with_patch(
            template,
            &format!("[{{op: add, path: /spec/template/spec{path}, value: {value}}}]"),
        )
    };
    patched("plane", "/machineTemplate", "[]")
        .assert_refused(&["patch \"p0\"", "spec.machineTemplate must be a map"]);
    patched("cloud", "", "[]").assert_refused(&["patch \"p0\"", "spec must be a map, not a list"]);
    patched("cloud", "/controlPlaneEndpoint", "{port: '443'}")
        .assert_refused(&["patch \"p0\"", "port must be an integer"]);
}

#[test]
fn one_label_that_is_not_text_drops_all_of_a_templates_labels_with_a_warning() {
    let fixture = setting(
        "cloud",
        &["spec", "template", "metadata"],
        "{labels: {count: 1, team: red}, annotations: {a: b}}",
    );
    let metadata = &fixture.render().objects[&Group::Infrastructure.main()]["metadata"].clone();
    assert_eq!(
        (&metadata["labels"]["team"], &metadata["annotations"]["a"]),
        (&Value::Null, &json!("b"))
    );
    assert!(fixture.warnings()[0].contains("labels.count is not a string"));
}

#[test]
fn an_empty_kind_inside_a_template_counts_as_none() {
    let desired = setting("cloud", &["spec", "template", "kind"], "''").render();
    assert_eq!(
        desired.objects[&Group::Infrastructure.main()]["kind"],
        "CloudCluster"
    );
}

#[test]
fn from_1_14_any_patch_in_the_class_removes_conversion_data_from_every_copy() {
    let plain = setting(
        "boot",
        &["metadata", "annotations", keys::CONVERSION_DATA],
        "data",
    );
    let patched = plain.clone().with_template_patch("cloud", "unrelated");
    let is_kept = |release, mut fixture: Fixture| {
        fixture.options.release = release;
        fixture.render().objects[&deployment("web").slot(Part::Bootstrap)]["metadata"]["annotations"]
            [keys::CONVERSION_DATA]
            == "data"
    };
    assert!(is_kept(Release::V1_13, patched.clone()) && is_kept(Release::V1_14, plain));
    assert!(!is_kept(Release::V1_14, patched));
}

#[test]
fn a_cluster_without_a_uid_gets_a_stand_in_for_patches() {
    let fixture = Fixture::new().with_template_patch("cloud", "{{ .builtin.cluster.uid }}");
    assert!(
        fixture.infrastructure()["x"]
            .as_str()
            .unwrap()
            .starts_with("00000000-0000-")
    );
    assert_eq!(
        fixture
            .with("shop", "/metadata", "uid: real")
            .infrastructure()["x"],
        "real"
    );
}

#[test]
fn a_variable_without_a_value_takes_its_default_or_is_null() {
    let without_value = |schema| {
        Fixture::new()
            .with_variable("v", schema)
            .with_topology("variables: [{name: v}]")
    };
    assert_eq!(
        without_value("{type: string, default: d}")
            .with_template_patch("cloud", "{{ .v }}")
            .infrastructure()["x"],
        "d"
    );
    without_value("{type: string}").assert_refused(&["variable v", "null"]);
}

#[test]
fn an_empty_list_of_variables_is_refused_unless_a_default_fills_it() {
    let empty = Fixture::new().with_topology("variables: []");
    empty.assert_refused(&["list of variables is empty"]);
    let desired = empty
        .with_variable("v", "{type: string, default: d}")
        .render();
    assert_eq!(
        desired.objects[&Group::Cluster.main()]["spec"]["topology"]["variables"][0]["value"],
        "d"
    );
}

#[test]
fn a_version_that_blocks_every_update_is_refused() {
    for version in ["v1.33.1-rc.01", "v1.33.1_x", "v1.33.1.2", "v1.33.1+"] {
        Fixture::new()
            .with_topology(&format!("version: {version}"))
            .assert_refused(&["not a semantic version"]);
    }
}

#[test]
fn kubernetes_versions_may_have_leading_zeros_but_no_earlier_minor() {
    let listing = |next: &str| {
        Fixture::new().with(
            "class",
            "/spec",
            &format!("kubernetesVersions: [v1.33.1, {next}]"),
        )
    };
    assert!(listing("v1.034.0").try_render().is_ok());
    listing("v2.32.0").assert_refused(&["minor version"]);
}

#[test]
fn gos_zero_time_is_no_rollout() {
    let fixture = Fixture::new().with_web("rollout: {after: '0001-01-01T00:00:00Z'}");
    assert_eq!(
        fixture.spec(deployment("web"), Part::Main)["rollout"],
        Value::Null
    );
}

#[test]
fn a_naming_template_is_checked_with_the_webhooks_sample_and_with_the_real_name() {
    let invalid_for = |name: &str| {
        let template = format!(
            "{{{{ if eq .machineDeployment.topologyName {name:?} }}}}_{{{{ end }}}}{{{{ .random }}}}"
        );
        Fixture::new().with(
            "class",
            "/spec/workers/machineDeployments/0",
            &json!({"naming": {"template": template}}).to_string(),
        )
    };
    invalid_for("mdtopology").assert_refused(&["invalid naming template"]);
    invalid_for("web").assert_refused(&["cannot name the deployment web"]);
}

#[test]
fn a_deployment_that_its_own_admission_refuses_is_left_out_with_the_reason() {
    let sizes = format!(
        "{{{}: few, {}: '9'}}",
        keys::AUTOSCALER_MIN,
        keys::AUTOSCALER_MAX
    );
    for (edit, reason) in [
        (format!("{{replicas: null, metadata: {{annotations: {sizes}}}}}"), "whole numbers"),
        (
            "metadata: {annotations: {machineset.cluster.x-k8s.io/skip-preflight-checks: 'All, Nope'}}".into(),
            "preflight",
        ),
        ("minReadySeconds: -1".into(), "negative"),
        ("replicas: -1".into(), "negative"),
    ] {
        let fixture = Fixture::new().with_web(&edit);
        assert!(!fixture.render().objects.contains_key(&deployment("web").main()));
        assert!(fixture.warnings()[0].contains(reason), "{reason}");
    }
}

#[test]
fn a_health_check_that_only_v1beta1_admits_is_refused() {
    Fixture::new()
        .with_web("healthCheck: {remediation: {templateRef: {kind: Reboot}}}")
        .assert_refused(&["name is missing"]);
    let condition = "healthCheck: {checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: -1}]}}";
    Fixture::new()
        .with_web(condition)
        .assert_refused(&["cannot be negative"]);
}

#[test]
fn replacing_an_absent_field_with_an_empty_name_adds_it() {
    let fixture = Fixture::new().with_patch(
        "cloud",
        "[{op: replace, path: /spec/template/spec/tags/, value: x}]",
    );
    assert_eq!(fixture.infrastructure()["tags"][""], "x");
}

#[test]
fn a_value_that_fails_is_pointed_at_where_it_is_written() {
    let errors = Fixture::new()
        .with_template_patch("cloud", "{{ fail \"no\" }}")
        .try_render()
        .unwrap_err();
    let location = errors.iter().next().unwrap().location.as_ref().unwrap();
    assert_eq!(
        location.pointer,
        "/spec/patches/0/definitions/0/jsonPatches/0/valueFrom/template"
    );
}

#[test]
fn a_null_that_a_patch_writes_is_refused_by_the_providers_schema_unless_it_has_a_default() {
    let crd = yaml(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clouds}
spec:
  group: infra.example.com
  names: {kind: CloudCluster}
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties: {x: {type: string}, size: {type: string, default: small}}",
    );
    let fixture = Fixture::new().with_object(crd);
    fixture
        .clone()
        .with_template_patch("cloud", "{{/* nothing */}}")
        .assert_refused(&["patch \"p0\"", "spec.x", "null", "prints nothing"]);
    let defaulted = fixture.with_patch(
        "cloud",
        "[{op: add, path: /spec/template/spec/size, valueFrom: {template: '~'}}]",
    );
    assert!(defaulted.try_render().is_ok());
}

#[test]
fn dropping_a_placeholder_does_not_warn() {
    let replacing = |tags: &str| {
        let fixture = setting("cloud", &["spec", "template", "spec", "tags"], tags);
        fixture
            .with_patch(
                "cloud",
                "[{op: add, path: /spec/template/spec/tags, value: {team: blue}}]",
            )
            .warnings()
            .len()
    };
    assert_eq!(
        [
            replacing("{replace_me: x}"),
            replacing("{owner: PLACEHOLDER}"),
            replacing("{owner: x}")
        ],
        [0, 0, 1]
    );
}

#[test]
fn a_missing_field_mentions_crd_defaults_only_when_there_is_no_crd() {
    let fixture = Fixture::new().with_patch(
        "cloud",
        "[{op: replace, path: /spec/template/spec/absent, value: 1}]",
    );
    fixture.assert_refused(&["add that CRD"]);
    let crd = yaml(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: clouds}, \
         spec: {group: infra.example.com, names: {kind: CloudClusterTemplate}}}",
    );
    let errors = fixture.with_object(crd).try_render().unwrap_err();
    assert!(!errors.to_string().contains("CRD"));
}

#[test]
fn each_template_reports_its_first_failing_patch_at_that_operations_path() {
    let failing = "[{op: add, path: /spec/template/spec/absent/x, value: 1}]";
    let fixture = Fixture::new()
        .with_patch("cloud", failing)
        .with_patch("cloud", failing)
        .with_patch("plane", failing);
    let pointers: Vec<_> = fixture
        .try_render()
        .unwrap_err()
        .into_iter()
        .map(|error| error.location.unwrap().pointer)
        .collect();
    assert_eq!(
        pointers,
        [0, 2].map(|index| format!("/spec/patches/{index}/definitions/0/jsonPatches/0/path"))
    );
}

#[test]
fn a_worker_name_that_only_v1beta1_admits_is_one_error() {
    let errors = Fixture::new()
        .with_web("name: Web_1")
        .try_render()
        .unwrap_err()
        .to_string();
    assert!(
        errors.contains("lower-case") && errors.lines().count() == 1,
        "{errors}"
    );
}
