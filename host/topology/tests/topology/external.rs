use capi_hooks::{Failure, PatchType, Variable};
use serde_json::{Value, json};

use crate::fixture::{Extension, Fixture, yaml};

fn answering(patch_type: PatchType, patch: &'static str) -> Fixture {
    Fixture::new().with_extension(Extension::answering(patch_type, move || yaml(patch)))
}

fn declaring(schema: &str) -> Extension {
    let definition =
        json!({"name": "theirs", "required": false, "schema": {"openAPIV3Schema": yaml(schema)}});
    Extension {
        variables: vec![serde_json::from_value(definition).unwrap()],
        ..Extension::default()
    }
}

fn names(variables: &[Variable]) -> Vec<&str> {
    variables
        .iter()
        .map(|variable| variable.name.as_str())
        .collect()
}

#[test]
fn an_external_patch_sees_only_its_own_variables_and_inline_patches_only_theirs() {
    let fixture = Fixture::new()
        .with_variable("ours", "{type: string, default: a}")
        .with_extension(declaring("{type: integer, default: 7}"))
        .with_template_patch("cloud", "{{ keys . | sortAlpha | toJson }}");
    assert_eq!(fixture.infrastructure()["x"], json!(["builtin", "ours"]));
    let requests = fixture.extension.requests.lock().unwrap();
    assert_eq!(names(&requests[0].variables), ["theirs", "builtin"]);
    assert_eq!(requests[0].variables[0].value.get(), "7");
}

#[test]
fn a_declared_variable_is_validated_and_must_agree_with_the_classs_own() {
    let fixture = Fixture::new().with_extension(declaring("{type: integer, maximum: 5}"));
    fixture
        .clone()
        .with_value("theirs", "6")
        .assert_refused(&["theirs", "at most 5"]);
    fixture
        .clone()
        .with_variable("theirs", "{type: string}")
        .assert_refused(&["\"theirs\"", "conflicts"]);
    let agreeing = fixture.with_variable(
        "theirs",
        "{type: integer, maximum: 5, exclusiveMaximum: false}",
    );
    let status = agreeing
        .run(|topology, _, _| Ok(topology.blueprint.class().variables().status()))
        .unwrap();
    assert_eq!(status[0]["definitionsConflict"], false);
    assert_eq!(
        (
            &status[0]["definitions"][0]["from"],
            &status[0]["definitions"][1]["from"]
        ),
        (&json!("inline"), &json!("outside"))
    );
}

#[test]
fn a_keyword_that_cluster_api_drops_is_no_conflict_and_a_conflict_names_its_path() {
    let theirs = "{type: array, x-kubernetes-list-type: set, items: {type: string, maxLength: 9}}";
    let beside = |ours| {
        Fixture::new()
            .with_extension(declaring(theirs))
            .with_variable("theirs", ours)
    };
    beside("{type: array, items: {type: string, maxLength: 9}}").render();
    beside("{type: array, items: {type: string}}")
        .assert_refused(&["conflicts", "items.maxLength"]);
}

#[test]
fn holders_name_the_field_that_refers_to_each_template() {
    let fixture = Fixture::new().with_extension(Extension::default());
    fixture.render();
    let requests = fixture.extension.requests.lock().unwrap();
    let holders: Vec<_> = requests[0].items[..5]
        .iter()
        .map(|item| {
            format!(
                "{} {}",
                item.holder_reference.kind, item.holder_reference.field_path
            )
        })
        .collect();
    let wanted = [
        "Cluster spec.infrastructureRef",
        "Cluster spec.controlPlaneRef",
        "KubeadmControlPlane spec.machineTemplate.spec.infrastructureRef",
        "MachineDeployment spec.template.spec.bootstrap.configRef",
        "MachineDeployment spec.template.spec.infrastructureRef",
    ];
    assert_eq!(holders, wanted);
}

#[test]
fn a_validator_sees_the_work_of_later_patches_and_can_refuse() {
    let fixture = Fixture::new()
        .with_extension(Extension {
            objection: Some("too small"),
            ..Extension::default()
        })
        .with_template_patch("cloud", "late");
    fixture.assert_refused(&["patch \"outside\"", "too small"]);
    let seen: Value = serde_json::from_str(
        fixture.extension.requests.lock().unwrap()[1].items[0]
            .object
            .get(),
    )
    .unwrap();
    assert_eq!(seen["spec"]["template"]["spec"]["x"], "late");
}

#[test]
fn indexes_may_be_negative_and_an_absent_field_tests_equal_to_null_as_in_go() {
    let patch = "[{op: add, path: /spec/template/spec/zones/-1, value: c}, {op: remove, path: /spec/template/spec/zones/-3}, \
        {op: test, path: /spec/template/spec/none, value: null}, {op: copy, from: /spec/template/spec/zones/01, path: /spec/template/spec/region}, \
        {op: move, from: /spec/template/spec/tags/tier, path: /spec/template/spec/tier}]";
    assert_eq!(
        answering(PatchType::Json, patch).infrastructure(),
        yaml("{region: c, tags: {team: red}, tier: gold, zones: [b, c]}")
    );
}

#[test]
fn a_merge_patch_merges_maps_replaces_lists_and_removes_nulls() {
    let patch = "spec: {template: {spec: {tags: {tier: null, new: {a: 1, b: null}}, zones: [z]}}}";
    assert_eq!(
        answering(PatchType::Merge, patch).infrastructure(),
        yaml("{region: north, tags: {team: red, new: {a: 1}}, zones: [z]}")
    );
}

#[test]
fn edits_outside_the_spec_are_undone_before_the_next_patch() {
    let fixture = answering(
        PatchType::Merge,
        "{kind: Other, metadata: {name: other}, spec: {template: {spec: {region: south}}}}",
    );
    assert_eq!(fixture.infrastructure()["region"], "south");
    let seen: Value = serde_json::from_str(
        fixture.extension.requests.lock().unwrap()[1].items[0]
            .object
            .get(),
    )
    .unwrap();
    assert_eq!(
        (&seen["kind"], &seen["metadata"]["name"]),
        (&json!("CloudClusterTemplate"), &json!("cloud"))
    );
}

#[test]
fn a_failure_or_a_bad_answer_refuses_the_whole_topology() {
    let failing = Extension {
        generate: Some(Box::new(|_| Err(Failure::new("out of order")))),
        ..Extension::default()
    };
    Fixture::new()
        .with_extension(failing)
        .assert_refused(&["patch \"outside\"", "out of order"]);
    answering(PatchType::Json, "[{op: invent, path: /spec}]")
        .assert_refused(&["not a valid patch"]);
    answering(
        PatchType::Json,
        "[{op: test, path: /spec/template/spec/region, value: south}]",
    )
    .assert_refused(&["cannot test"]);
}

#[test]
fn an_answer_that_copies_or_nests_without_end_is_refused() {
    let copying = |to: fn(usize) -> String| {
        let operations = move || {
            (0..200)
                .map(|n| json!({"op": "copy", "from": "/spec/template/spec/tags", "path": to(n)}))
                .collect()
        };
        Fixture::new().with_extension(Extension::answering(PatchType::Json, operations))
    };
    copying(|n| format!("/spec/template/spec/tags/{n}x"))
        .assert_refused(&["memory limit of 320 MiB"]);
    copying(|_| "/spec/template/spec/tags/inner".into()).assert_refused(&["limit of 120 levels"]);
}

#[test]
fn enabled_if_on_an_external_patch_is_ignored_with_a_warning() {
    let fixture = answering(
        PatchType::Merge,
        "spec: {template: {spec: {region: south}}}",
    )
    .with("class", "/spec/patches/0", "enabledIf: 'false'");
    assert_eq!(fixture.infrastructure()["region"], "south");
    assert!(fixture.warnings()[0].contains("ignores enabledIf"));
}

#[test]
fn a_skipped_patch_is_not_called_and_its_variables_are_let_through() {
    let mut fixture = Fixture::new()
        .with_extension(declaring("{type: integer}"))
        .with_value("theirs", "1");
    fixture.options.skipped_patches = vec!["outside".into()];
    assert!(fixture.render().skips[0].reason.contains("--skip-patch"));
    assert!(fixture.extension.requests.lock().unwrap().is_empty());
}
