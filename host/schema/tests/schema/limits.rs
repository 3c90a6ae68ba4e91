//! Each limit, kept and passed, on the 2 MiB stack of a worker thread.

use capi_schema::{Schema, ViolationKind};
use serde_json::{Value, json};

use crate::{defaulted, places, resource, variable, with_rule};

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

fn nest(levels: usize, core: Value, wrap: impl Fn(Value) -> Value) -> Value {
    (0..levels).fold(core, |inner, _| wrap(inner))
}

/// The kinds of violation that a rule on an integer gives.
fn outcome(rule: &str) -> Vec<ViolationKind> {
    let violations =
        resource(with_rule(json!({"type": "integer"}), rule)).validate(&json!({"spec": 1}), None);
    violations.iter().map(|violation| violation.kind).collect()
}

#[test]
fn the_deepest_rule_and_pattern_fit_in_the_deepest_schema() {
    on_a_small_stack(|| {
        let pattern = format!("{}a{}", "(a|d".repeat(64), ")".repeat(64));
        let rule = format!(
            "{}self.matches('{pattern}'){}",
            "[1].all(n, ".repeat(60),
            ")".repeat(60)
        );
        let core = with_rule(
            json!({"type": "string", "maxLength": 1, "default": "a"}),
            &rule,
        );
        let schema = variable(nest(
            125,
            core,
            |items| json!({"type": "array", "maxItems": 1, "items": items}),
        ));
        let value = defaulted(&schema, nest(125, json!("b"), |item| json!([item])));
        assert_eq!(
            places(&schema.validate(&value, None)),
            [("/0".repeat(125).as_str(), ViolationKind::Rule)]
        );
    });
}

#[test]
fn a_schema_or_value_nested_too_deep_is_refused() {
    let negations = |levels| json!({"type": "integer", "not": nest(levels, json!({}), |inner| json!({"not": inner}))});
    assert_eq!(variable(negations(125)).validate(&json!(1), None), []);
    assert_eq!(
        places(&Schema::for_variable(&negations(127), &Default::default()).unwrap_err()),
        [("", ViolationKind::Unsupported)]
    );

    let anything = variable(json!({"x-kubernetes-preserve-unknown-fields": true}));
    let lists = |levels| nest(levels, json!(1), |item| json!([item]));
    assert_eq!(anything.validate(&lists(128), None), []);
    assert_eq!(
        places(&anything.validate(&lists(129), None)),
        [("", ViolationKind::Unsupported)]
    );
}

#[test]
fn defaults_that_multiply_are_refused() {
    let tenfold =
        |items| json!({"type": "array", "items": items, "default": vec![Value::Null; 10]});
    let schema = |levels| {
        Schema::for_resource(&nest(
            levels,
            json!({"type": "integer", "default": 1}),
            tenfold,
        ))
    };
    assert!(schema(4).is_ok());
    assert_eq!(schema(9).unwrap_err()[0].kind, ViolationKind::Unsupported);
}

#[test]
fn a_rule_nested_too_deep_or_too_long_is_refused() {
    on_a_small_stack(|| {
        assert_eq!(
            outcome(&format!("{}true{}", "(".repeat(60), ")".repeat(60))),
            []
        );
        assert_eq!(outcome(&vec!["self == 1"; 2_000].join(" && ")), []);
        for rule in [
            "(".repeat(10_000),
            "[".repeat(10_000),
            format!("{}1", "1+".repeat(10_000)),
            format!("self{}", ".a".repeat(10_000)),
            format!("{}true", "true ? true : ".repeat(1_000)),
            format!("true{}", " ".repeat(70_000)),
        ] {
            assert_eq!(
                outcome(&rule),
                [ViolationKind::Unsupported],
                "{}",
                &rule[..20]
            );
        }
    });
}

#[test]
fn a_rule_that_works_too_hard_is_refused_even_where_an_error_would_be_absorbed() {
    assert_eq!(
        outcome("lists.range(100).all(a, lists.range(100).all(b, a + b >= 0))"),
        []
    );
    for rule in [
        "lists.range(9999).all(a, lists.range(9999).all(b, true)) || true".to_owned(),
        "lists.range(9223372036854775807).size() > 0".to_owned(),
        format!("['0123456789']{}.size() > 0", ".map(s, s + s)".repeat(50)),
        format!("[1]{}.size() > 0", ".map(n, [n, n])".repeat(50)),
        format!(
            "'0123456789'{} != ''",
            ".replace('', '0123456789012345678901234567890123456789')".repeat(20)
        ),
    ] {
        assert_eq!(outcome(&rule), [ViolationKind::Unsupported], "{rule}");
    }
}

#[test]
fn the_rules_on_one_value_share_a_budget() {
    let item = with_rule(
        json!({"type": "string"}),
        "!self.matches('^0123456789012345678901234567890123456789')",
    );
    let schema = resource(json!({"type": "array", "items": item}));
    let texts = |count| json!({"spec": vec!["x".repeat(100_000); count]});
    assert_eq!(schema.validate(&texts(50), None), []);
    let violations = schema.validate(&texts(100), None);
    assert!(
        violations.len() == 1 && violations[0].message.contains("limit on CEL work"),
        "{violations:?}"
    );
}
