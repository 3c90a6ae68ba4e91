use capi_kinds::{Release, admit, metadata_violations};
use capi_schema::{Violation, ViolationKind};
use serde_json::{Value, json};

use crate::{object, yaml};

const SCHEMA: &str = "/spec/variables/0/schema/openAPIV3Schema";

fn pointers(violations: &[Violation]) -> Vec<&str> {
    violations
        .iter()
        .map(|violation| violation.pointer.as_str())
        .collect()
}

fn class_with_schema(schema: &str) -> Value {
    let mut class = object(
        "v1beta2",
        "ClusterClass",
        "spec:
          infrastructure: &template {templateRef: {apiVersion: example.com/v1, kind: DemoTemplate, name: demo}}
          controlPlane: *template
          variables: [{name: v, required: false, schema: {openAPIV3Schema: {}}}]",
    );
    *class.pointer_mut(SCHEMA).unwrap() = yaml(schema);
    class
}

#[test]
fn nulls_are_dropped_except_inside_values_and_status_is_left_alone() {
    let fields = "
        metadata: {name: demo, creationTimestamp: null, labels: {a: null}}
        spec: {paused: null, topology: {classRef: {name: c}, version: v1, variables: [{name: v, value: {a: null}}]}}
        status: {anything: 1}";
    let admitted = admit(object("v1beta2", "Cluster", fields), Release::V1_14);
    assert_eq!(admitted.violations, []);
    let stored = fields
        .replace(
            "creationTimestamp: null, labels: {a: null}",
            "labels: {a: ''}",
        )
        .replace("paused: null, ", "");
    assert_eq!(admitted.object, object("v1beta2", "Cluster", &stored));
}

#[test]
fn every_violation_is_reported_with_a_pointer_into_the_original() {
    let fields = "spec:
        topology:
          class: c
          controlPlane: {nodeDrainTimeout: 5 minutes, replicas: three}
          workers: {machineDeployments: [{name: a, class: w, replica: 1}, {name: a, class: w}]}";
    let admitted = admit(object("v1beta1", "Cluster", fields), Release::V1_13);
    let found: Vec<_> = admitted
        .violations
        .iter()
        .map(|v| (&v.pointer["/spec/topology/".len()..], v.kind))
        .collect();
    assert_eq!(
        found,
        [
            ("controlPlane/nodeDrainTimeout", ViolationKind::Constraint),
            ("controlPlane/replicas", ViolationKind::Type),
            ("version", ViolationKind::Required),
            (
                "workers/machineDeployments/0/replica",
                ViolationKind::UnknownField
            ),
            ("workers/machineDeployments/1", ViolationKind::Constraint),
        ]
    );
    assert_eq!(
        admitted.object["spec"]["topology"]["workers"]["machineDeployments"][0],
        yaml("{name: a, class: w}")
    );
}

#[test]
fn an_empty_object_is_refused_only_in_v1beta2() {
    let violations = |version| {
        admit(
            object(version, "Cluster", "spec: {clusterNetwork: {}}"),
            Release::V1_14,
        )
        .violations
    };
    assert_eq!(violations("v1beta1"), []);
    assert_eq!(pointers(&violations("v1beta2")), ["/spec/clusterNetwork"]);
    assert_eq!(pointers(&violations("v1alpha4")), ["/apiVersion"]);
}

#[test]
fn a_health_check_on_a_reserved_machine_condition_is_refused() {
    let violations = |condition: &str| {
        let checks = json!({"unhealthyMachineConditions": [{"type": condition, "status": "False", "timeoutSeconds": 1}]});
        let mut class = class_with_schema("type: string");
        class["spec"]["controlPlane"]["healthCheck"] = json!({"checks": checks});
        admit(class, Release::V1_14)
            .violations
            .iter()
            .map(|violation| violation.kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(violations("NodeReady"), []);
    assert_eq!(violations("Ready"), [ViolationKind::Rule]);
}

#[test]
fn a_placeholder_is_named_in_typed_fields_and_is_text_elsewhere() {
    let fields = "
        metadata: {name: '${NAME}', annotations: {note: '${TEXT}'}}
        spec:
          clusterNetwork: {pods: {cidrBlocks: '${CIDRS:=[]}'}}
          topology:
            classRef: {name: c}
            version: v${VERSION}
            controlPlane: {replicas: '${COUNT}'}
            variables: [{name: v, value: '${TEXT}'}]";
    let violations = admit(object("v1beta2", "Cluster", fields), Release::V1_14).violations;
    let named: Vec<_> = violations
        .iter()
        .map(|v| v.message.split(" is a clusterctl variable").next().unwrap())
        .collect();
    assert_eq!(named, ["${NAME}", "${CIDRS:=[]}", "${COUNT}", "${VERSION}"]);
}

#[test]
fn an_unknown_keyword_is_refused_at_the_top_of_a_schema_and_dropped_below() {
    let schema = "{type: object, nullable: true, properties: {value: {type: string, nullable: true, description: ''}}}";
    let admitted = admit(class_with_schema(schema), Release::V1_14);
    assert_eq!(
        pointers(&admitted.violations),
        [format!("{SCHEMA}/nullable")]
    );
    let stored = yaml("{type: object, properties: {value: {type: string, description: ''}}}");
    assert_eq!(admitted.object.pointer(SCHEMA), Some(&stored));
}

#[test]
fn a_nested_schema_of_the_wrong_type_is_refused() {
    let schema =
        "{additionalProperties: true, allOf: {}, items: {properties: {a/b: {minimum: 0.5}}}}";
    let expected = [
        "additionalProperties",
        "allOf",
        "items/properties/a~1b/minimum",
    ]
    .map(|end| format!("{SCHEMA}/{end}"));
    assert_eq!(
        pointers(&admit(class_with_schema(schema), Release::V1_14).violations),
        expected
    );
}

#[test]
fn a_rule_gets_its_default_reason() {
    let admitted = admit(
        class_with_schema("x-kubernetes-validations: [{rule: 'true'}]"),
        Release::V1_14,
    );
    assert_eq!(
        admitted.object.pointer(SCHEMA).unwrap()["x-kubernetes-validations"][0]["reason"],
        "FieldValueInvalid"
    );
}

#[test]
fn metadata_of_any_kind_is_checked_and_its_spec_is_not() {
    assert_eq!(
        metadata_violations(&yaml(
            "{metadata: {name: a.b, namespace: c}, spec: {x: '${X}'}}"
        )),
        []
    );
    assert_eq!(
        pointers(&metadata_violations(&json!({}))),
        ["/metadata/name"]
    );
    let bad = yaml(
        "metadata: {name: Big, namespace: a.b, lables: {}, labels: {a: 1, b: x y}, annotations: {'c d': e}}",
    );
    let expected = [
        "annotations/c d",
        "labels/a",
        "labels/b",
        "lables",
        "name",
        "namespace",
    ];
    assert_eq!(
        pointers(&metadata_violations(&bad)),
        expected.map(|end| format!("/metadata/{end}"))
    );
}

#[test]
fn name_prefixes_and_finalizers_are_checked() {
    assert_eq!(
        metadata_violations(&yaml(
            "metadata: {generateName: a-, finalizers: [example.com/b]}"
        )),
        []
    );
    let bad = yaml("metadata: {generateName: A_, finalizers: [a b]}");
    assert_eq!(
        pointers(&metadata_violations(&bad)),
        ["/metadata/finalizers/0", "/metadata/generateName"]
    );
}

#[test]
fn a_number_past_32_bits_is_refused() {
    let violations = |port: i64| {
        let fields = format!("spec: {{controlPlaneEndpoint: {{port: {port}}}}}");
        admit(object("v1beta1", "Cluster", &fields), Release::V1_14).violations
    };
    assert_eq!(violations(i32::MAX.into()), []);
    assert_eq!(
        pointers(&violations(1 << 31)),
        ["/spec/controlPlaneEndpoint/port"]
    );
}

#[test]
fn a_value_of_any_type_in_any_field_never_panics() {
    let strays = yaml("[null, 1, x, '${X}', [], [null], {}, {a: null}]");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut class = crate::conversion::old_class();
        let mut field = &mut class;
        for _ in 0..random.u8(..9) {
            field = match field {
                Value::Object(fields) => random.choice(fields.values_mut()).unwrap(),
                Value::Array(items) => random.choice(items).unwrap(),
                leaf => leaf,
            };
        }
        *field = random.choice(strays.as_array().unwrap()).unwrap().clone();
        assert!(
            admit(class, Release::V1_14)
                .violations
                .iter()
                .all(|violation| violation.pointer.starts_with('/'))
        );
    }
}

#[test]
fn what_variable_defaulting_may_fill_in_is_left_to_it() {
    let violations = |topology: &str| {
        let fields =
            format!("spec: {{topology: {{classRef: {{name: c}}, version: v1, {topology}}}}}");
        admit(object("v1beta2", "Cluster", &fields), Release::V1_13).violations
    };
    assert_eq!(violations("variables: []"), []);
    assert_eq!(
        violations(
            "variables: [{name: a, value: null}], controlPlane: {variables: {overrides: [{name: a}]}}"
        ),
        []
    );
    assert_eq!(
        pointers(&violations("variables: [{value: 1}]")),
        ["/spec/topology/variables/0/name"]
    );
}

#[test]
fn a_number_or_percentage_must_fit_in_32_bits() {
    let fields = "spec: {topology: {classRef: {name: c}, version: v1, controlPlane: {healthCheck: {remediation:
        {triggerIf: {unhealthyLessThanOrEqualTo: 5000000000}}}}}}";
    let violations = admit(object("v1beta2", "Cluster", fields), Release::V1_13).violations;
    assert!(violations[0].message.contains("32-bit"), "{violations:?}");
}

#[test]
fn empty_fields_of_a_v1beta1_cluster_are_dropped_where_v1beta2_refuses_them() {
    let network = "clusterNetwork: {serviceDomain: '', pods: {}}";
    let old =
        format!("spec: {{{network}, topology: {{class: c, classNamespace: '', version: v1}}}}");
    let admitted = admit(object("v1beta1", "Cluster", &old), Release::V1_13);
    assert_eq!(admitted.violations, []);
    assert_eq!(
        admitted.object["spec"],
        yaml("topology: {classRef: {name: c}, version: v1}")
    );
    assert_eq!(
        admit(
            object("v1beta2", "Cluster", &format!("spec: {{{network}}}")),
            Release::V1_13
        )
        .violations
        .len(),
        2
    );
}
