use std::{fs, path::Path, sync::LazyLock, time::Duration};

use capi_hooks::TopologyRequest;
use capi_sandbox::{Cause, Error, Limits, Module, Options, Sandbox};
use serde_json::{Value, json};

pub(crate) const NAME: &str = "test.wasm";

/// The defaults, with a deadline that a busy machine cannot trip.
pub(crate) fn patient() -> Limits {
    Limits {
        deadline: Duration::from_secs(120),
        ..Limits::default()
    }
}

/// Keeps no answers, so that every call in a test runs the module.
pub(crate) fn options(limits: Limits) -> Options {
    let cache_dir = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox"));
    Options {
        limits,
        cache_dir,
        compiler: env!("CARGO_BIN_EXE_compile-module").into(),
        answer_cache_bytes: 0,
        ..Options::default()
    }
}

pub(crate) fn guest_bytes() -> Vec<u8> {
    fs::read(capi_testkit::module("test_guest")).unwrap()
}

pub(crate) fn guest() -> &'static Module {
    static GUEST: LazyLock<Module> = LazyLock::new(|| compile(patient(), &guest_bytes()).unwrap());
    &GUEST
}

pub(crate) fn guest_with(options: Options) -> Module {
    // Fills the cache, so that tests in parallel compile once.
    guest();
    Sandbox::new(options)
        .unwrap()
        .compile(NAME, &guest_bytes())
        .unwrap()
}

pub(crate) fn limited(limits: Limits) -> Module {
    guest_with(options(limits))
}

pub(crate) fn compile(limits: Limits, bytes: &[u8]) -> Result<Module, Error> {
    Sandbox::new(options(limits)).unwrap().compile(NAME, bytes)
}

pub(crate) fn item(uid: &str, holder: &str, field: &str, kind: &str, variables: Value) -> Value {
    json!({
        "uid": uid,
        "holderReference": {"kind": holder, "name": uid, "fieldPath": field},
        "object": {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "t"}, "spec": {}},
        "variables": variables,
    })
}

pub(crate) fn parse(request: &Value) -> TopologyRequest {
    serde_json::from_str(&request.to_string()).unwrap()
}

/// A request for one template.
pub(crate) fn request(settings: Value) -> TopologyRequest {
    let item = item(
        "only",
        "Cluster",
        "spec.infrastructureRef",
        "ExampleClusterTemplate",
        json!([]),
    );
    parse(&json!({"settings": settings, "items": [item]}))
}

pub(crate) fn doing(actions: &str, n: u64) -> TopologyRequest {
    request(json!({"do": actions, "n": n.to_string()}))
}

/// The module's one patch.
pub(crate) fn answer(module: &Module, request: &TopologyRequest) -> Value {
    serde_json::from_slice(&module.generate(request, None).unwrap().value[0].patch).unwrap()
}

/// Checks the cause and how the message goes on after the module's name, and that the next call works.
#[track_caller]
pub(crate) fn assert_fails(
    module: &Module,
    failing: &TopologyRequest,
    cause: Cause,
    text: &str,
) -> Error {
    let error = module.generate(failing, None).unwrap_err();
    assert_error(&error, cause, text);
    module
        .generate(&request(json!({})), None)
        .expect("the next call works");
    error
}

#[track_caller]
pub(crate) fn assert_error(error: &Error, cause: Cause, text: &str) {
    assert!(
        error.message.starts_with(&format!("module {NAME} {text}")),
        "{error}"
    );
    assert_eq!(error.cause, cause, "{error}");
}

/// A preview 1 reactor, as Go builds them. `generate` runs `body`, then returns what is at address 64: no patches,
/// unless `items` or `body` put something else there.
pub(crate) fn reactor(items: &str, body: &str) -> Vec<u8> {
    let request = "(param i32 i32 i32 i32 i32 i32 i32 i32)";
    wat::parse_str(format!(
        r#"(module
            {items}
            (memory (export "memory") 4)
            (global $heap (mut i32) (i32.const 4096))
            ;; A description whose variables are the "[]" at 56.
            (data (i32.const 20) "\38\00\00\00\02\00\00\00")
            (data (i32.const 56) "[]")
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
                global.get $heap
                (global.set $heap (i32.and (i32.add (i32.add (global.get $heap) (local.get 3)) (i32.const 15))
                                           (i32.const -16))))
            (func (export "describe") (param i32 i32) (result i32) i32.const 0)
            (func (export "generate") {request} (result i32) {body} i32.const 64)
            (func (export "validate") {request} (result i32) i32.const 80))"#
    ))
    .unwrap()
}
