use capi_schema::ViolationKind;
use serde_json::{Value, json};

use crate::{places, problems, variable, with_rule};

pub(crate) const TRUE_RULES: &str = include_str!("true-rules.txt");

pub(crate) fn pool_schema() -> Value {
    let text = json!({"type": "string", "maxLength": 20});
    json!({"type": "object", "properties": {
        "absent": text,
        "count": {"type": "integer"},
        "disk-type": text,
        "name": text,
        "namespace": text,
        "ratio": {"type": "number"},
        "since": {"type": "string", "format": "date-time"},
        "surge": {"x-kubernetes-int-or-string": true},
        "tags": {"type": "object", "maxProperties": 9, "additionalProperties": {"type": "integer"}},
        "zones": {"type": "array", "maxItems": 9, "items": text},
    }})
}

pub(crate) fn pool() -> Value {
    json!({
        "count": 3, "disk-type": "ssd", "name": "héllo", "namespace": "n", "ratio": 2,
        "since": "2030-01-31T12:00:00Z", "surge": "5%", "tags": {"a": 1, "b": 2}, "zones": ["a", "b"],
    })
}

fn violations_of(rule: Value) -> Vec<String> {
    let mut schema = pool_schema();
    schema["x-kubernetes-validations"] = json!([rule]);
    problems(&variable(schema), pool())
}

#[test]
fn a_true_rule_passes_and_its_negation_does_not() {
    for rule in TRUE_RULES.lines() {
        assert_eq!(violations_of(json!({"rule": rule})), [""; 0]);
        assert_eq!(
            violations_of(json!({"rule": format!("!({rule})"), "message": "false"})),
            ["false"],
            "{rule}"
        );
    }
}

#[test]
fn a_rule_that_errs_is_a_violation_that_gives_the_cause() {
    for (rule, cause) in [
        ("self.absent == ''", r#"no such key: "absent""#),
        ("self.zones[2] == ''", "no such key or index: 2"),
        ("self.count / 0 == 1", "division by zero"),
        ("self.count + 9223372036854775807 > 0", "overflows"),
        ("self.surge > 1", r#"">" does not take (string, int)"#),
    ] {
        let found = violations_of(json!({"rule": rule})).concat();
        assert!(found.contains(rule) && found.contains(cause), "{found}");
    }
}

#[test]
fn the_message_is_computed_or_else_fixed_or_else_the_rule() {
    let with_expression = |source| {
        violations_of(json!({"rule": "false", "message": "fixed", "messageExpression": source}))
    };
    assert_eq!(
        with_expression("'%d is too many'.format([self.count])"),
        ["3 is too many"]
    );
    for unusable in ["self.absent", "' '", r"'a\nb'"] {
        assert_eq!(with_expression(unusable), ["fixed"]);
    }
    assert_eq!(
        violations_of(json!({"rule": "self.count < 1"})),
        ["breaks the rule `self.count < 1`"]
    );
    assert_eq!(
        violations_of(json!({"rule": "false", "reason": "FieldValueForbidden"})),
        ["is forbidden by the rule `false`"]
    );
}

#[test]
fn a_field_path_moves_the_violation() {
    assert_eq!(
        violations_of(json!({"rule": "false", "message": "no", "fieldPath": ".tags['a.b/c']"})),
        ["/tags/a.b~1c: no"]
    );
}

#[test]
fn a_transition_rule_applies_only_when_there_is_an_old_value() {
    let schema = variable(with_rule(json!({"type": "integer"}), "self >= oldSelf"));
    assert_eq!(schema.validate(&json!(1), None), []);
    assert_eq!(schema.validate(&json!(1), Some(&json!(1))), []);
    assert_eq!(
        places(&schema.validate(&json!(1), Some(&json!(2)))),
        [("", ViolationKind::Rule)]
    );
}

#[test]
fn a_wrong_type_is_not_echoed_by_the_rules_that_read_it() {
    let schema = variable(with_rule(pool_schema(), "self.count > 1"));
    assert_eq!(
        places(&schema.validate(&json!({"count": "3"}), None)),
        [("/count", ViolationKind::Type)]
    );
}
