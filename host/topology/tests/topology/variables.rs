use capi_topology::{Group, Part};
use serde_json::json;

use crate::fixture::{Fixture, deployment};

const DISK: &str = "{type: object, default: {}, properties: {size: {type: integer, default: 20, maximum: 100}, kind: {type: string, default: ssd}}}";

#[test]
fn defaults_fill_the_cluster_and_the_gaps_in_an_override_which_replaces_the_whole_value() {
    let fixture = Fixture::new()
        .with_variable("disk", DISK)
        .with_variable("unset", "{type: string}")
        .with_web("variables: {overrides: [{name: disk, value: {size: 50}}]}")
        .with_template_patch("machines", "{{ toJson .disk }}");
    assert_eq!(
        fixture.spec(Group::Cluster, Part::Main)["topology"]["variables"],
        json!([{"name": "disk", "value": {"size": 20, "kind": "ssd"}}])
    );

    let fixture = fixture.with_value("disk", "{kind: hdd}");
    assert_eq!(
        fixture.spec(deployment("train"), Part::Machine)["x"],
        json!({"size": 20, "kind": "hdd"})
    );
    assert_eq!(
        fixture.spec(deployment("web"), Part::Machine)["x"],
        json!({"size": 50, "kind": "ssd"})
    );
}

#[test]
fn every_bad_value_is_reported_in_one_run_at_its_own_field() {
    let fixture = Fixture::new()
        .with_variable("disk", DISK)
        .with_variable("key", "{type: string}")
        .with("class", "/spec/variables/1", "required: true")
        .with_value("dsik", "1")
        .with_web("variables: {overrides: [{name: disk, value: {size: 101}}]}");
    let errors = fixture.try_render().unwrap_err();
    let pointers: Vec<_> = errors
        .iter()
        .map(|error| error.location.as_ref().unwrap().pointer.as_str())
        .collect();
    let wanted = [
        "/spec/topology/variables",
        "/spec/topology/variables/0/name",
        "/spec/topology/workers/machineDeployments/0/variables/overrides/0/value/size",
    ];
    assert_eq!(pointers, wanted);
    fixture.assert_refused(&[
        "required variable \"key\"",
        "did you mean \"disk\"?",
        "at most 100",
    ]);
}

#[test]
fn a_rules_message_expression_is_the_error() {
    let schema = "{type: integer, x-kubernetes-validations: [{rule: self % 2 == 1, messageExpression: '\"%d is even\".format([self])'}]}";
    Fixture::new()
        .with_variable("count", schema)
        .with_value("count", "4")
        .assert_refused(&["count", "4 is even"]);
}

#[test]
fn a_reserved_name_or_an_unsound_schema_refuses_the_class() {
    Fixture::new()
        .with_variable("builtin", "{type: string}")
        .assert_refused(&["\"builtin\""]);
    Fixture::new()
        .with_variable("a.b", "{type: string}")
        .assert_refused(&["\"a.b\""]);
    Fixture::new()
        .with_variable("n", "{type: integer, default: text}")
        .assert_refused(&["variable \"n\"", "default"]);
}

#[test]
fn a_null_variable_is_stored_without_a_value_as_the_api_server_stores_it() {
    let fixture =
        Fixture::new().with_variable("free", "x-kubernetes-preserve-unknown-fields: true");
    let desired = fixture.with_value("free", "null").render();
    let variables = desired.objects[&Group::Cluster.main()]["spec"]["topology"]["variables"]
        .as_array()
        .unwrap();
    assert!(
        variables.contains(&json!({"name": "free"})),
        "{variables:?}"
    );
}
