//! Answers that come from the cache in place of a call.

use std::time::Duration;

use capi_hooks::TopologyRequest;
use capi_sandbox::{Cause, Limits, Module, Options, Sandbox};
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

fn caching(answer_cache_bytes: u64, limits: Limits) -> (Sandbox, Module) {
    // Compiles the guest once for all tests.
    guest();
    let sandbox = Sandbox::new(Options {
        answer_cache_bytes,
        ..options(limits)
    })
    .unwrap();
    let module = sandbox.compile(NAME, &guest_bytes()).unwrap();
    (sandbox, module)
}

fn is_hit<T>(sandbox: &Sandbox, call: impl FnOnce() -> T) -> bool {
    let before = sandbox.answers().hits();
    call();
    sandbox.answers().hits() > before
}

#[test]
fn an_answer_is_reused_only_if_the_module_would_see_the_same_and_equals_that_of_a_call() {
    let (sandbox, module) = caching(1 << 20, patient());
    module.generate(&parse(&two_templates()), None).unwrap();
    for (pointer, value, expected) in [
        ("/items/1/uid", json!("another"), true),
        ("/items/0/object/spec", json!({"a": 1}), true),
        ("/items/1/object/spec", json!({"a": 1}), false),
        (
            "/items/1/holderReference/fieldPath",
            json!("spec.infrastructureRef"),
            false,
        ),
        (
            "/items/1/variables/0/value",
            json!({"controlPlane": {}}),
            false,
        ),
        ("/variables/0/value", json!("east"), false),
        ("/settings/do", json!("mark"), false),
    ] {
        let request = edited(pointer, value);
        let called = guest().generate(&request, None).unwrap();
        let was_hit = is_hit(&sandbox, || {
            let outcome = module.generate(&request, None).unwrap();
            assert_eq!(
                (outcome.value, outcome.log, outcome.usage.fuel),
                (called.value, called.log, called.usage.fuel)
            );
        });
        assert_eq!(was_hit, expected, "{pointer}");
    }
}

#[test]
fn answers_belong_to_a_digest_and_an_export_and_not_to_a_name() {
    let ((sandbox, module), request) = (caching(1 << 20, patient()), doing("mark", 0));
    module.generate(&request, None).unwrap();
    let copy = sandbox.compile("copy.wasm", &guest_bytes()).unwrap();
    assert!(is_hit(&sandbox, || copy.generate(&request, None).unwrap()));
    let rebuilt = sandbox.compile(NAME, &reactor("", "")).unwrap();
    assert!(!is_hit(&sandbox, || assert_eq!(
        rebuilt.generate(&request, None).unwrap().value,
        []
    )));
    assert!(!is_hit(&sandbox, || module
        .validate(&request, None)
        .unwrap()));
    assert!(is_hit(&sandbox, || module
        .validate(&request, None)
        .unwrap()));
}

#[test]
fn running_out_of_fuel_is_kept_for_those_limits_alone_and_names_each_callers_module() {
    let (slow, (_, generous)) = (doing("count", 100_000), caching(1 << 20, patient()));
    let (sandbox, hurried) = caching(
        1 << 20,
        Limits {
            fuel: 200_000,
            ..patient()
        },
    );
    generous.generate(&slow, None).unwrap();
    assert_eq!(
        hurried.generate(&slow, None).unwrap_err().cause,
        Cause::Fuel
    );
    let error = hurried
        .named("other.wasm")
        .generate(&slow, None)
        .unwrap_err();
    assert!(
        error
            .message
            .starts_with("module other.wasm exceeded the fuel limit"),
        "{error}"
    );
    assert_eq!(sandbox.answers().hits(), 1);
    generous.generate(&slow, None).unwrap();
}

#[test]
fn a_missed_deadline_and_a_crash_are_never_kept() {
    let ((sandbox, module), slow) = (caching(1 << 20, patient()), doing("count", 100_000_000));
    module.describe(&slow.settings).unwrap();
    assert_eq!(
        module
            .generate(&slow, Some(Duration::ZERO))
            .unwrap_err()
            .cause,
        Cause::Deadline
    );
    module.generate(&slow, None).unwrap();
    for _ in 0..2 {
        assert_eq!(
            module.generate(&doing("abort", 0), None).unwrap_err().cause,
            Cause::Trap
        );
    }
    assert_eq!(sandbox.answers().hits(), 0);
}

#[test]
fn the_cache_stays_within_its_bytes_by_dropping_the_oldest_answers() {
    let (sandbox, module) = caching(100_000, patient());
    let is_kept = |bytes| {
        is_hit(&sandbox, || {
            module
                .generate(&doing("answer-bytes", bytes), None)
                .unwrap()
        })
    };
    for bytes in 10_000..10_030 {
        assert!(!is_kept(bytes));
        assert!((10_000..=100_000).contains(&sandbox.answers().bytes()));
    }
    assert_eq!(
        [10_029, 10_000, 200_000, 200_000, 10_029].map(is_kept),
        [true, false, false, false, true]
    );
}
