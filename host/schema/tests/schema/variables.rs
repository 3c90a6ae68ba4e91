use capi_schema::{ViolationKind, nearest};
use serde_json::json;

use crate::{defaulted, places, problems, variable};

#[test]
fn defaults_reach_fields_items_and_map_values_but_create_no_parent() {
    let disk =
        json!({"type": "object", "properties": {"size": {"type": "integer", "default": 20}}});
    let schema = variable(json!({"type": "object", "default": {}, "properties": {
        "root": disk,
        "extra": {"type": "array", "items": disk},
        "named": {"type": "object", "additionalProperties": disk},
        "zone": {"type": "string", "default": "a"},
    }}));
    assert_eq!(schema.default_value(), Some(&json!({})));
    assert_eq!(defaulted(&schema, json!(null)), json!({"zone": "a"}));
    assert_eq!(
        defaulted(
            &schema,
            json!({"extra": [{}, {"size": 0}], "named": {"x": {"size": null}}, "zone": ""})
        ),
        json!({"extra": [{"size": 20}, {"size": 0}], "named": {"x": {"size": 20}}, "zone": ""})
    );
}

#[test]
fn a_null_without_a_default_stays_and_is_refused_even_if_marked_nullable() {
    let schema = variable(
        json!({"type": "object", "properties": {"zone": {"type": "string", "nullable": true}}}),
    );
    let value = defaulted(&schema, json!({"zone": null}));
    assert_eq!(
        problems(&schema, value),
        ["/zone: must be a string, not null"]
    );
}

#[test]
fn defaulting_passes_numbers_through_a_float() {
    let schema = variable(json!({"type": "array", "items": {"type": "number"}}));
    let value = defaulted(&schema, json!([2.0, 0.5, 9_007_199_254_740_993_i64]));
    assert_eq!(value.to_string(), "[2,0.5,9007199254740992]");
}

#[test]
fn every_violation_is_reported_in_pointer_order() {
    let schema = variable(
        json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string"},
            "a/b": {"type": "integer", "maximum": 100},
            "http": {"type": "string"},
            "size": {"type": "string", "enum": ["small", "large"]},
            "spot": {"type": "boolean"},
        }}),
    );
    let value = json!({"a/b": 400, "htttp": "x", "size": "lrage", "spot": "yes"});
    assert_eq!(
        problems(&schema, value.clone()),
        [
            "/a~1b: must be at most 100, not 400",
            r#"/htttp: unknown field "htttp"; did you mean "http"?"#,
            r#"/name: required field "name" is missing"#,
            r#"/size: must be one of "small", "large", not "lrage"; did you mean "large"?"#,
            r#"/spot: must be a boolean, not the string "yes""#,
        ]
    );
    let kinds: Vec<_> = schema
        .validate(&value, None)
        .iter()
        .map(|violation| violation.kind)
        .collect();
    use ViolationKind::{Constraint, Required, Type, UnknownField};
    assert_eq!(
        kinds,
        [Constraint, UnknownField, Required, Constraint, Type]
    );
}

#[test]
fn each_keyword_admits_its_limit_and_refuses_what_passes_it() {
    let numbers = json!({"type": "integer"});
    let cases = [
        (json!({"type": "integer"}), json!(2.0), json!(2.5)),
        (json!({"type": "integer", "minimum": 1}), json!(1), json!(0)),
        (
            json!({"type": "number", "minimum": 1, "exclusiveMinimum": true}),
            json!(1.1),
            json!(1),
        ),
        (
            json!({"type": "number", "maximum": 1, "exclusiveMaximum": true}),
            json!(0.9),
            json!(1),
        ),
        (
            json!({"type": "string", "maxLength": 2}),
            json!("éé"),
            json!("abc"),
        ),
        (
            json!({"type": "string", "minLength": 2}),
            json!("ab"),
            json!("é"),
        ),
        (
            json!({"type": "array", "items": numbers, "minItems": 1}),
            json!([1]),
            json!([]),
        ),
        (
            json!({"type": "array", "items": numbers, "maxItems": 1}),
            json!([1]),
            json!([1, 2]),
        ),
        (
            json!({"type": "array", "items": numbers, "uniqueItems": true}),
            json!([1, 2]),
            json!([1, 1]),
        ),
        (
            json!({"type": "object", "additionalProperties": numbers, "minProperties": 1}),
            json!({"a": 1}),
            json!({}),
        ),
        (
            json!({"type": "object", "additionalProperties": numbers, "maxProperties": 0}),
            json!({}),
            json!({"a": 1}),
        ),
        (
            json!({"x-kubernetes-int-or-string": true}),
            json!("5%"),
            json!(true),
        ),
        (
            json!({"type": "integer", "allOf": [{"minimum": 1}, {"maximum": 2}]}),
            json!(2),
            json!(3),
        ),
        (
            json!({"type": "integer", "anyOf": [{"minimum": 5}, {"maximum": 1}]}),
            json!(1),
            json!(3),
        ),
        (
            json!({"type": "integer", "oneOf": [{"minimum": 1}, {"maximum": 5}]}),
            json!(6),
            json!(3),
        ),
        (
            json!({"type": "integer", "not": {"enum": [3]}}),
            json!(2),
            json!(3),
        ),
        // Kubernetes truncates a number before it looks among integers.
        (json!({"type": "number", "enum": [1]}), json!(1.5), json!(2)),
    ];
    for (source, good, bad) in cases {
        let schema = variable(source.clone());
        assert_eq!(problems(&schema, good), [""; 0], "{source}");
        assert_eq!(problems(&schema, bad).len(), 1, "{source}");
    }
}

#[test]
fn preserving_unknown_fields_ends_at_a_declared_property() {
    let schema = variable(
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {
            "strict": {"type": "object"},
        }}),
    );
    let violations = schema.validate(&json!({"free": {"x": 1}, "strict": {"x": 1}}), None);
    assert_eq!(
        places(&violations),
        [("/strict/x", ViolationKind::UnknownField)]
    );
}

#[test]
fn a_value_of_the_wrong_type_is_one_violation_and_is_not_quoted_whole() {
    let schema = variable(json!({"type": "integer"}));
    assert_eq!(
        problems(&schema, json!({"password": "x"})),
        ["must be an integer, not an object"]
    );
    assert!(problems(&schema, json!("x".repeat(10_000)))[0].len() < 120);
}

#[test]
fn nearest_finds_slips_and_not_other_words() {
    let names = ["region", "replicas", "worker", "sshKey", "ip"];
    for (typed, meant) in [
        ("regoin", "region"),
        ("replica", "replicas"),
        ("wroker", "worker"),
        ("SSHKEY", "sshKey"),
    ] {
        assert_eq!(nearest(typed, names), Some(meant));
    }
    assert_eq!(nearest("zone", names), None);
    assert_eq!(nearest("id", names), None);
    assert_eq!(
        nearest("md-2", ["md-1", "md-0"]),
        nearest("md-2", ["md-0", "md-1"])
    );
}
