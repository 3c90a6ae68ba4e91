//! What a module returns.

use capi_hooks::{Patch, PatchType, Settings};
use capi_sandbox::Cause;
use serde_json::json;

use crate::support::*;

#[test]
fn patches_to_one_template_keep_their_order_format_and_bytes() {
    let body = r#"[ {"op":"add","path":"/spec/a","value":null}, {"op":"move","from":"/spec/a","path":"/spec/b"} ]"#;
    let patches = guest()
        .generate(
            &request(json!({"do": "json-patch,mark", "text": body})),
            None,
        )
        .unwrap()
        .value;
    let patch = |patch_type, body: &str| Patch {
        uid: "only".into(),
        patch_type,
        patch: body.into(),
    };
    let marked = r#"{"spec":{"template":{"spec":{"marked":0}}}}"#;
    assert_eq!(
        patches,
        [
            patch(PatchType::Json, body),
            patch(PatchType::Merge, marked)
        ]
    );
}

#[test]
fn one_malformed_patch_fails_the_whole_answer() {
    let deep = "[".repeat(10_000);
    for (action, body, problem) in [
        ("merge-patch", "", "is not JSON"),
        ("merge-patch", "{} {}", "is not JSON"),
        ("merge-patch", "null", "is a merge patch but not an object"),
        ("json-patch", &deep, "is not JSON: recursion limit"),
        ("json-patch", "{}", "is a JSON patch but not a list"),
        (
            "json-patch",
            r#"[["remove","/a"]]"#,
            "has an invalid operation 0: `op` must be a string",
        ),
        (
            "json-patch",
            r#"[{"op":"upsert","path":"/a"}]"#,
            r#"has an invalid operation 0: "upsert" is not"#,
        ),
        (
            "json-patch",
            r#"[{"op":"add","path":"/a"}]"#,
            "has an invalid operation 0: `value` is missing",
        ),
        (
            "json-patch",
            r#"[{"op":"copy","path":"/a"}]"#,
            "has an invalid operation 0: `from` must be a string",
        ),
        (
            "json-patch",
            r#"[{"op":"remove","path":"spec"}]"#,
            "has an invalid operation 0: `path` must start with /",
        ),
    ] {
        let request = request(json!({"do": format!("mark,{action}"), "text": body}));
        let text = format!("returned a malformed answer: patch 1 {problem}");
        assert_fails(guest(), &request, Cause::MalformedAnswer, &text);
    }
}

#[test]
fn a_patch_to_a_template_that_was_not_sent_is_malformed() {
    let text = "returned a malformed answer: patch 0 is for template 1, but the request has 1";
    assert_fails(
        guest(),
        &request(json!({"do": "merge-patch", "n": "1", "text": "{}"})),
        Cause::MalformedAnswer,
        text,
    );
}

#[test]
fn an_answer_that_breaks_the_canonical_abi_is_an_error() {
    for (result, problem) in [
        (r"\07", "discriminant"),
        (r"\01\00\00\00\00\00\00\7f\01\00\00\00", "out of bounds"),
        (r"\01\00\00\00\4c\00\00\00\01\00\00\00\ff", "utf-8"),
    ] {
        let module = compile(
            patient(),
            &reactor(&format!(r#"(data (i32.const 64) "{result}")"#), ""),
        )
        .unwrap();
        let error = module.generate(&doing("", 0), None).unwrap_err();
        assert_error(
            &error,
            Cause::Trap,
            "broke the rules of the component model",
        );
        assert!(error.message.contains(problem), "{error}");
    }
}

#[test]
fn a_modules_error_is_a_rejection_in_its_own_words() {
    let request = request(json!({"do": "mark,print,reject", "text": "replicas must be odd"}));
    let error = assert_fails(
        guest(),
        &request,
        Cause::Rejected,
        "returned an error: replicas must be odd",
    );
    assert_eq!(error.log, "replicas must be odd");
    let error = guest()
        .named("other.wasm")
        .validate(&request, None)
        .unwrap_err();
    assert_eq!(
        error.message,
        "module other.wasm rejected the topology: replicas must be odd"
    );
    assert_fails(
        guest(),
        &doing("reject", 0),
        Cause::Rejected,
        "returned an error: it gave no reason",
    );
}

#[test]
fn a_long_error_is_cut_to_fit_a_condition() {
    let error = guest()
        .validate(
            &request(json!({"do": "reject", "text": "€", "n": "100000"})),
            None,
        )
        .unwrap_err();
    assert!(
        error.message.len() < 4200 && error.message.ends_with("€..."),
        "{error}"
    );
}

#[test]
fn a_description_follows_the_settings_however_many_there_are() {
    let declaring = |name: &str| {
        let variables = json!([{"name": name, "required": true, "schema": {"openAPIV3Schema": {"type": "string"}}}]);
        Settings::from([
            ("variables".into(), variables.to_string()),
            ("kinds".into(), "A,B".into()),
        ])
    };
    for name in (0..300).chain(0..300).map(|n| format!("v{n}")) {
        assert_eq!(
            guest().describe(&declaring(&name)).unwrap().variables[0].name,
            name
        );
    }
    let description = guest().describe(&declaring("zone")).unwrap();
    assert_eq!(
        (description.name.as_str(), description.version.as_str()),
        ("test-guest", "1.2.3")
    );
    assert_eq!(description.kinds, ["A", "B"]);
    assert!(description.variables[0].required);
}

#[test]
fn variables_that_are_not_definitions_are_malformed() {
    let error = guest()
        .describe(&Settings::from([(
            "variables".into(),
            r#"[{"name":"a"}]"#.into(),
        )]))
        .unwrap_err();
    let text = "returned a malformed answer: its variables are not a list of definitions: missing field `schema`";
    assert_error(&error, Cause::MalformedAnswer, text);
}
