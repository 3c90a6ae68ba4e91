//! Answers that are recalled in place of a call.

use capi_hooks::TopologyRequest;
use capi_sandbox::{Cause, Module, RecentAnswers};
use serde_json::{Value, json};

use crate::support::*;

fn two_templates() -> Value {
    json!({
        "settings": {"do": "echo,mark", "kinds": "Plane"},
        "variables": [{"name": "zone", "value": "west"}],
        "items": [
            item("1", "Cluster", "spec.infrastructureRef", "Unwanted", json!([])),
            item("2", "Cluster", "spec.controlPlaneRef", "Plane", json!([{"name": "builtin", "value": {}}])),
        ],
    })
}

fn edited(pointer: &str, value: Value) -> TopologyRequest {
    let mut request = two_templates();
    *request.pointer_mut(pointer).unwrap() = value;
    parse(&request)
}

/// Whether `second` was recalled after the test guest had answered `first`. Either way it must be a call's answer.
fn is_recalled(first: &TopologyRequest, module: &Module, second: &TopologyRequest) -> bool {
    let recent = RecentAnswers::default();
    let first = guest().generate_or_recall(first, &recent).unwrap();
    let (outcome, called) =
        (module.generate_or_recall(second, &recent).unwrap(), module.generate(second, None).unwrap());
    assert_eq!((outcome.value, outcome.log), (called.value, called.log));
    // No two calls take the same number of nanoseconds.
    outcome.usage == first.usage
}

#[test]
fn an_answer_is_recalled_only_if_the_same_module_would_see_the_same() {
    let first = parse(&two_templates());
    for (pointer, value, recalled) in [
        ("/items/1/uid", json!("another"), true),
        ("/items/0/object/spec", json!({"a": 1}), true),
        ("/items/1/object/spec", json!({"a": 1}), false),
        ("/items/1/variables/0/value", json!({"controlPlane": {}}), false),
        ("/variables/0/value", json!("east"), false),
        ("/settings/do", json!("mark"), false),
    ] {
        assert_eq!(is_recalled(&first, guest(), &edited(pointer, value)), recalled, "{pointer}");
    }
    let rebuilt = compile(patient(), &[&guest_bytes()[..], &[0, 2, 1, b'x']].concat()).unwrap();
    assert!(!is_recalled(&first, &rebuilt, &first));
}

#[test]
fn a_large_exchange_an_old_one_and_a_failure_are_not_kept() {
    let large = doing("answer-bytes", 2 << 20);
    assert!(!is_recalled(&large, guest(), &large));

    let recent = RecentAnswers::default();
    let usage = |n| guest().generate_or_recall(&doing("count", n), &recent).unwrap().usage;
    let usages: Vec<_> = (0..100).map(usage).collect();
    assert_eq!((usage(99) == usages[99], usage(0) == usages[0]), (true, false));

    let slow = doing("count", 100_000);
    let hurried = limited(capi_sandbox::Limits { fuel: 200_000, ..patient() });
    assert_eq!(hurried.generate_or_recall(&slow, &recent).unwrap_err().cause, Cause::Fuel);
    guest().generate_or_recall(&slow, &recent).unwrap();
}
