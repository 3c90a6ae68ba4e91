//! What a plan tells a reviewer about a patch whose module changes, and `inspect`'s page of variables.

use serde_json::{Value, json};

use crate::session::{CLASS, Session, assert_has, edit};

const PLAN: &str = "plan --from old --from cluster.yaml -f new -f cluster.yaml";

fn variable(name: &str, schema: Value) -> Value {
    json!({"name": name, "schema": {"openAPIV3Schema": schema}})
}

/// Writes a side whose class pins a packed module. The test guest declares the variables that its setting gives it.
fn pin(session: &Session, side: &str, module: &str, variables: Value, flags: &str) {
    let asked = "generate.wasm\n      discoverVariablesExtension: discover.wasm";
    let settings = format!("azure_json.wasm\n        variables: '{variables}'");
    let class = edit(
        &edit(CLASS, "generate.wasm", asked),
        "azure_json.wasm",
        &settings,
    );
    session.write(&format!("{side}/class.yaml"), class);
    let packed = session.run(&format!(
        "pack {module} --name azure-json --update {side}/class.yaml {flags}"
    ));
    session.write(&format!("{side}/module.yaml"), packed.ok());
}

#[test]
fn a_new_pin_is_shown_with_its_name_origin_signature_and_variables_in_every_format() {
    let session = Session::new();
    // A custom section gives the same code another digest.
    let mut rebuilt = std::fs::read(session.path().join("test_guest.wasm")).unwrap();
    rebuilt.extend(b"\0\x02\x01x");
    session.write("rebuilt.wasm", rebuilt);
    session.write(
        "rebuilt.wasm.sigstore.json",
        r#"{"base64Signature": "AAAA"}"#,
    );
    let text = json!({"type": "string"});
    let old = json!([
        variable("gone", text.clone()),
        variable("zone", text.clone())
    ]);
    let new = json!([
        variable("rack", text),
        variable("zone", json!({"type": "string", "maxLength": 3}))
    ]);
    pin(&session, "old", "test_guest.wasm", old, "");
    pin(
        &session,
        "new",
        "rebuilt.wasm",
        new,
        "--source https://git.example.com/p --revision <b>@4f2c",
    );

    assert_has(
        &session.run(PLAN).ok(),
        &[
            "patch azure-json of default/azure\n    before: test-guest 1.2.3 (sha256:",
            "), not signed\n    after: test-guest 1.2.3",
            "has a signature that was not checked, source https://git.example.com/p, revision <b>@4f2c\n",
            "variables added: rack\n    variables removed: gone\n    variables tightened: zone (maxLength)\n",
        ],
    );
    assert_has(
        &session.run(&format!("{PLAN} -o markdown")).ok(),
        &[
            "### Modules",
            "revision &lt;b&gt;\\@<!-- -->4f2c",
            "  - variables removed: gone",
        ],
    );
    let plan = session.run(&format!("{PLAN} -o json")).json();
    crate::review::assert_follows_schema(&plan);
    let change = &plan["modules"][0];
    assert_eq!(change["before"]["signature"], "unsigned");
    assert_eq!(change["after"]["signature"], "unchecked");
    assert_eq!(change["after"]["source"], "https://git.example.com/p");
    assert_eq!(change["variables"]["added"], json!(["rack"]));

    let same = session.run("plan --from new --from cluster.yaml -f new -f cluster.yaml -o json");
    assert_eq!(same.json()["modules"], json!([]));
}

#[test]
fn a_module_that_cannot_be_loaded_is_not_said_to_have_the_same_variables() {
    let session = Session::new().with("old/class.yaml", CLASS).with(
        "new/class.yaml",
        edit(CLASS, "azure_json.wasm", "configmap://default/absent"),
    );
    assert_has(
        &session.run(PLAN).stdout,
        &[
            "before: azure-json 0.",
            "after: not loaded: module configmap://default/absent",
            "variables: not compared",
        ],
    );
}

#[test]
fn a_swapped_in_file_is_shown_and_a_skipped_patch_is_not() {
    let session = Session::new()
        .with("old/class.yaml", CLASS)
        .with("new/class.yaml", CLASS);
    let swapped = format!("{PLAN} --module azure-json=test_guest.wasm");
    assert_has(
        &session.run(&swapped).ok(),
        &["before: azure-json 0.", "after: test-guest 1.2.3"],
    );
    let skipped = session.run(&format!("{swapped} --skip-patch azure-json -o json"));
    assert_eq!(skipped.json()["modules"], json!([]));
}

#[test]
fn a_source_with_a_login_is_refused() {
    for source in [
        "https://token@git.example.com/p",
        "https://a:b@git.example.com/p",
        "git@example.com:p",
    ] {
        let run = Session::new().run(&format!("pack azure_json.wasm --source {source}"));
        assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{source}");
    }
}

#[test]
fn inspect_documents_every_field_and_keeps_a_modules_words_as_text() {
    let port = json!({"type": "integer", "default": 80, "minimum": 1, "description": "<b>|x"});
    let host = json!({"type": "object", "required": ["port"], "properties": {"port": port}});
    let variables = json!([variable("hosts", json!({"type": "array", "items": host}))]);
    let page = Session::new().run(&format!(
        "inspect test_guest.wasm -o markdown --setting variables={variables}"
    ));
    assert_has(
        &page.quiet(),
        &[
            "# test-guest 1.2.3\n",
            "\n## hosts\n",
            "| hosts\\[\\].port | integer | yes | 80 | &lt;b&gt;\\|x | minimum 1 |\n",
        ],
    );
}
