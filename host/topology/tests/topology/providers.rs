//! A provider's CRDs among the inputs.

use capi_topology::{Group, Origin, Part};
use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, deployment, yaml},
    plan::resize,
};

fn crd(kind: &str, spec: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": kind},
        "spec": {"group": "infra.example.com", "names": {"kind": kind}, "versions": [{"name": "v1beta2", "schema": {"openAPIV3Schema": schema}}]},
    })
}

fn with_crds() -> Fixture {
    let spec = yaml(
        "{type: object, required: [region], properties: {region: {type: string, minLength: 1}, zones: {type: array, items: {type: string}}, \
         tags: {type: object, additionalProperties: {type: string}}, ports: {type: array, default: [443], items: {type: integer}}}}",
    );
    let template = json!({"type": "object", "properties": {"template": {"type": "object", "properties": {"spec": spec}}}});
    Fixture::new()
        .with_object(crd("CloudCluster", spec))
        .with_object(crd("CloudClusterTemplate", template))
}

#[test]
fn defaults_are_in_the_template_before_any_patch_runs() {
    let fixture = with_crds().with_patch(
        "cloud",
        "[{op: add, path: /spec/template/spec/ports/-, value: 80}]",
    );
    assert_eq!(fixture.infrastructure()["ports"], json!([443, 80]));
    assert_eq!(
        fixture
            .render()
            .origin(&Group::Infrastructure.main(), "/spec/ports/0"),
        Origin::Default
    );
}

#[test]
fn an_invalid_result_names_the_patch_that_wrote_it_and_no_other() {
    let cases = [
        (
            "{op: add, path: /spec/template/spec/zones/-, value: 3}",
            "spec.zones[2]",
        ),
        (
            "{op: add, path: /spec/template/spec/regoin, value: x}",
            "did you mean \"region\"?",
        ),
        (
            "{op: add, path: /spec/template/spec/region, value: ''}",
            "spec.region",
        ),
        (
            "{op: remove, path: /spec/template/spec/region}",
            "spec.region",
        ),
    ];
    for (operation, phrase) in cases {
        let fixture = with_crds()
            .with_patch("cloud", &format!("[{operation}]"))
            .with_patch(
                "cloud",
                "[{op: add, path: /spec/template/spec/tags/a, value: b}]",
            );
        fixture.assert_refused(&["patch \"p0\"", "CloudCluster would be invalid", phrase]);
    }
}

#[test]
fn an_unknown_field_in_a_template_is_refused_or_if_tolerated_dropped() {
    let mut fixture = with_crds().with("cloud", "/spec/template/spec", "colour: red");
    fixture.assert_refused(&["CloudClusterTemplate cloud", "colour"]);
    fixture.options.tolerate_unknown_fields = true;
    assert_eq!(fixture.infrastructure().get("colour"), None);
    assert!(fixture.warnings()[0].contains("colour"));
}

#[test]
fn a_rotated_templates_new_name_is_checked_too() {
    let fixture = Fixture::new().settled();
    let name = fixture.name(&deployment("web").slot(Part::Machine));
    let rule =
        format!("!self.metadata.name.startsWith('shop-web-') || self.metadata.name == '{name}'");
    let mut crd = crd(
        "CloudMachineTemplate",
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    );
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] =
        json!([{"rule": rule, "message": "keep the name"}]);
    let fixture = fixture.with_object(crd);
    fixture.plan();
    let errors = resize("general-machine")(fixture)
        .try_plan()
        .unwrap_err()
        .to_string();
    assert!(errors.contains("keep the name"), "{errors}");
}
