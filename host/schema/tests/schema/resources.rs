use capi_schema::Schema;
use capi_schema::ViolationKind::{Constraint, Required, Rule, Type, UnknownField, Unsupported};
use serde_json::{Value, json};

use crate::{defaulted, places, problems, resource, with_rule};

fn ports() -> Value {
    json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"], "items": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "port": with_rule(json!({"type": "integer"}), "self == oldSelf")},
    }})
}

#[test]
fn a_null_is_defaulted_kept_or_dropped() {
    let schema = resource(json!({"type": "object", "properties": {
        "defaulted": {"type": "integer", "default": 1},
        "kept": {"type": "integer", "default": 1, "nullable": true},
        "dropped": {"type": "integer"},
        "big": {"type": "integer"},
    }}));
    let big = 9_007_199_254_740_993_i64;
    let value = defaulted(
        &schema,
        json!({"spec": {"defaulted": null, "kept": null, "dropped": null, "big": big}}),
    );
    assert_eq!(
        value,
        json!({"spec": {"defaulted": 1, "kept": null, "big": big}})
    );
    assert_eq!(problems(&schema, value), [""; 0]);
}

#[test]
fn the_root_has_implicit_metadata_that_rules_can_read() {
    let schema = Schema::for_resource(&with_rule(
        json!({"type": "object"}),
        "self.metadata.name != self.kind",
    ))
    .unwrap();
    let object = |metadata| json!({"apiVersion": "a/v1", "kind": "Pool", "metadata": metadata});
    assert_eq!(
        problems(
            &schema,
            object(json!({"name": "a", "labels": {"a.b/c": "d"}}))
        ),
        [""; 0]
    );
    let violations = schema.validate(
        &object(json!({"name": "Pool", "lables": {}, "labels": {"a": 1, "b": "-"}})),
        None,
    );
    assert_eq!(
        places(&violations),
        [
            ("", Rule),
            ("/metadata/labels/a", Type),
            ("/metadata/labels/b", Constraint),
            ("/metadata/lables", UnknownField)
        ]
    );
}

#[test]
fn an_embedded_resource_needs_its_api_version_and_kind() {
    let schema = resource(
        json!({"type": "object", "x-kubernetes-embedded-resource": true, "properties": {}}),
    );
    let violations = schema.validate(&json!({"spec": {"kind": "Pod", "metadata": {}}}), None);
    assert_eq!(places(&violations), [("/spec/apiVersion", Required)]);
}

#[test]
fn sets_and_maps_refuse_a_repeated_item() {
    let set = resource(
        json!({"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}}),
    );
    assert_eq!(
        problems(&set, json!({"spec": ["a", "b", "a"]})),
        [r#"/spec/2: repeats item 0 ("a"); the items must be unique"#]
    );
    assert_eq!(
        problems(
            &resource(ports()),
            json!({"spec": [{"name": "a", "port": 1}, {"name": "a", "port": 2}]})
        ),
        [r#"/spec/1: has the same key as item 0 (name "a"); keys must be unique"#]
    );
}

#[test]
fn a_transition_rule_meets_the_old_item_with_the_same_key() {
    let old = json!({"spec": [{"name": "a", "port": 1}, {"name": "b", "port": 2}]});
    let new = json!({"spec": [{"name": "b", "port": 2}, {"name": "c", "port": 3}, {"name": "a", "port": 4}]});
    assert_eq!(
        places(&resource(ports()).validate(&new, Some(&old))),
        [("/spec/2/port", Rule)]
    );
}

#[test]
fn a_set_equals_itself_in_another_order() {
    let set =
        json!({"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "integer"}});
    let schema = resource(with_rule(
        set,
        "self == oldSelf && size(self + oldSelf) == 2",
    ));
    assert_eq!(
        schema.validate(&json!({"spec": [1, 2]}), Some(&json!({"spec": [2, 1]}))),
        []
    );
    assert_eq!(
        schema
            .validate(&json!({"spec": [1, 2]}), Some(&json!({"spec": [3, 1]})))
            .len(),
        1
    );
}

#[test]
fn an_optional_old_self_makes_a_rule_apply_on_creation() {
    let schema = resource(json!({"type": "integer", "x-kubernetes-validations": [
        {"rule": "self >= oldSelf.orValue(10)", "optionalOldSelf": true},
    ]}));
    assert_eq!(
        places(&schema.validate(&json!({"spec": 5}), None)),
        [("/spec", Rule)]
    );
    assert_eq!(
        schema.validate(&json!({"spec": 5}), Some(&json!({"spec": 4}))),
        []
    );
}

#[test]
fn an_invalid_value_is_forgiven_until_it_changes() {
    let schema = resource(with_rule(
        json!({"type": "integer", "multipleOf": 2}),
        "self < 3",
    ));
    assert_eq!(
        schema.validate(&json!({"spec": 5}), Some(&json!({"spec": 5}))),
        []
    );
    let violations = schema.validate(&json!({"spec": 5}), Some(&json!({"spec": 7})));
    assert_eq!(
        places(&violations),
        [("/spec", Constraint), ("/spec", Rule)]
    );
}

#[test]
fn what_cannot_be_checked_is_unsupported_once_a_value_reaches_it() {
    for source in [
        with_rule(json!({"type": "string"}), "self.fromTheFuture()"),
        with_rule(
            json!({"type": "string"}),
            "timestamp(0).getHours('Europe/Oslo') == 1",
        ),
        with_rule(json!({"type": "string"}), "sign(quantity('1e100')) == 1"),
        json!({"type": "string", "pattern": "("}),
    ] {
        let schema = resource(source);
        assert_eq!(schema.validate(&json!({}), None), []);
        assert_eq!(
            places(&schema.validate(&json!({"spec": "a"}), None)),
            [("/spec", Unsupported)]
        );
    }
}
