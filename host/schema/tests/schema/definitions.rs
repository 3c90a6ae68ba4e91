use capi_schema::Schema;
use serde_json::{Value, json};

use crate::{variable, with_rule};

fn refusal(schema: &Value) -> String {
    let violations =
        Schema::for_variable(schema, &Default::default()).expect_err(&schema.to_string());
    assert_eq!(violations.len(), 1, "{violations:?}");
    violations[0].to_string()
}

#[test]
fn a_faulty_schema_is_refused_at_the_faulty_keyword() {
    let text = json!({"type": "string"});
    let ruled = |rule: Value| json!({"type": "string", "x-kubernetes-validations": [rule]});
    let cases = [
        (json!({}), "/type: a type is required"),
        (json!({"type": "strng"}), r#"did you mean "string"?"#),
        (json!({"type": "array"}), "/items: "),
        (
            json!({"type": "integer", "maximum": 1.5}),
            "/maximum: must be an integer",
        ),
        (
            json!({"type": "object", "additionalProperties": true}),
            "/additionalProperties: must be an object",
        ),
        (
            json!({"type": "object", "additionalProperties": text, "properties": {"a": text}}),
            "mutually exclusive",
        ),
        (
            json!({"type": "string", "pattern": "(?=a)"}),
            "/pattern: is not a valid regular expression",
        ),
        (
            json!({"type": "string", "pattern": "a".repeat(513)}),
            "/pattern: must have at most 512",
        ),
        (
            json!({"type": "string", "anyOf": [text]}),
            "/anyOf/0/type: ",
        ),
        (
            json!({"type": "string", "default": 1}),
            "/default: must be a string",
        ),
        (
            json!({"type": "string", "example": 1}),
            "/example: must be a string",
        ),
        (
            json!({"type": "string", "enum": ["a", 1]}),
            "/enum/1: must be a string",
        ),
        (
            json!({"type": "object", "default": {"a": 1}}),
            "/default/a: unknown field",
        ),
        (
            json!({"type": "string", "x-metadata": {"labels": {"a b": ""}}}),
            "/x-metadata/labels/a b: ",
        ),
        (
            with_rule(json!({"type": "integer", "default": 1}), "self > 1"),
            "/default: breaks the rule `self > 1`",
        ),
        (
            json!({"type": "array", "maxItems": 1, "items": with_rule(json!({"type": "integer"}), "self == oldSelf")}),
            "inside a list",
        ),
        (ruled(json!({"rule": " "})), "/0/rule: a rule is required"),
        (
            ruled(json!({"rule": "true ||\nfalse"})),
            "/0/message: a rule with line breaks needs a message",
        ),
        (
            ruled(json!({"rule": "true", "reason": "Bad"})),
            "/0/reason: must be one of",
        ),
        (
            ruled(json!({"rule": "true", "fieldPath": ".a"})),
            "/0/fieldPath: the schema has no field",
        ),
        (
            ruled(json!({"rule": "true", "messageExpression": "1"})),
            "must give a string, not int",
        ),
    ];
    for (schema, expected) in cases {
        let found = refusal(&schema);
        assert!(found.contains(expected), "{schema}: {found}");
    }
}

#[test]
fn a_rule_that_does_not_fit_its_schema_is_refused() {
    let schema = json!({"type": "object", "properties": {
        "count": {"type": "integer"},
        "ratio": {"type": "number"},
        "disk-type": {"type": "string"},
    }});
    for (rule, expected) in [
        ("self.count >", "expected a value at the end"),
        (
            "self.conut > 1",
            r#"no field "conut"; did you mean "count"?"#,
        ),
        (
            "self.disk_type == ''",
            r#"did you mean "disk__dash__type"?"#,
        ),
        ("slef.count > 1", r#"did you mean "self"?"#),
        ("self.ratio == 1", r#""==" does not take (double, int)"#),
        ("true && true && self.count", r#""&&" does not take"#),
        ("self.count", "must give a bool, not int"),
        ("'a'.startswith('a')", r#"did you mean "startsWith"?"#),
        ("[1, 'a'].size() == 2", "mixes int and string"),
        ("'a'.matches('(')", "not a valid regular expression"),
        (
            "'%d'.format(['a']) == ''",
            "%d in format() does not take string",
        ),
        ("duration('1d') > duration('1h')", "is not a duration"),
    ] {
        let found = refusal(&with_rule(schema.clone(), rule));
        assert!(
            found.starts_with("/x-kubernetes-validations/0/rule: ") && found.contains(expected),
            "{found}"
        );
    }
}

#[test]
fn a_costly_rule_is_refused_until_its_inputs_have_limits() {
    let rule = "self.all(name, name.matches('^[a-z]+$'))";
    assert!(
        refusal(&with_rule(
            json!({"type": "array", "items": {"type": "string"}}),
            rule
        ))
        .contains("set maxItems")
    );
    variable(with_rule(
        json!({"type": "array", "maxItems": 100, "items": {"type": "string", "maxLength": 63}}),
        rule,
    ));
}

#[test]
fn int_or_string_limits_an_example_and_a_value_but_not_a_default() {
    let list = |keyword: &str| json!({"type": "array", "items": {"x-kubernetes-int-or-string": true}, keyword: [3, 1.5]});
    assert!(refusal(&list("example")).contains("an integer or a string"));
    assert_eq!(
        variable(list("default"))
            .validate(&json!([3, 1.5]), None)
            .len(),
        1
    );
}

#[test]
fn int_or_string_may_be_spelled_out_in_any_of() {
    let either = json!([{"type": "integer"}, {"type": "string"}]);
    variable(json!({"x-kubernetes-int-or-string": true, "anyOf": either}));
    variable(json!({"x-kubernetes-int-or-string": true, "allOf": [{"anyOf": either}]}));
    assert!(
        Schema::for_variable(
            &json!({"x-kubernetes-int-or-string": true, "oneOf": either}),
            &Default::default()
        )
        .is_err()
    );
}

#[test]
fn an_unknown_keyword_has_no_effect() {
    let schema =
        json!({"type": "array", "maxitems": 1, "items": {"type": "string", "title": "Zone"}});
    assert_eq!(variable(schema).validate(&json!(["a", "b"]), None), []);
}
