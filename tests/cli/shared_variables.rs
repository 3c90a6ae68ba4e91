//! `host share-variables`, and what a module then sees.

use capi_testkit::yaml_objects;

use crate::session::{CLASS, CLUSTER, Session, assert_has, class_with_guest, edit};

const SHARE: &str = "share-variables -f class.yaml";
const RENDER: &str = "render -f class.yaml -f cluster.yaml";

fn session() -> Session {
    let variables = "  variables:
  - name: zones
    required: false
    # A comment that must stay.
    schema: {openAPIV3Schema: {type: array, items: {type: string}, default: [far-north]}}
";
    let class = edit(&class_with_guest("do: echo"), "  variables:\n", variables);
    let asked = "generate.wasm\n      discoverVariablesExtension: discover.wasm";
    Session::new().with("class.yaml", edit(&class, "generate.wasm", asked))
}

/// The request, as the module prints it.
fn echo(session: &Session) -> String {
    let run = session.run("run-patch test_guest.wasm -f class.yaml -f cluster.yaml");
    run.stderr.clone() + &run.ok()
}

#[test]
fn a_module_gets_a_classs_variable_once_it_is_shared_and_the_copy_is_kept_in_step() {
    let session = session();
    assert!(!echo(&session).contains("far-north"));
    session
        .run(&format!("{SHARE} --patch azure-json zones"))
        .ok();
    assert_has(&echo(&session), &["far-north"]);
    assert_has(
        &session.read("class.yaml"),
        &["# A comment that must stay."],
    );
    session.run(&format!("{SHARE} --check")).ok();

    session.write(
        "class.yaml",
        edit(
            &session.read("class.yaml"),
            "items: {type: string}",
            "items: {type: string, maxLength: 20}",
        ),
    );
    session
        .run(RENDER)
        .assert_refused(&["conflicts", "items.maxLength", "host share-variables"]);
    let outdated = session.read("class.yaml");
    assert_eq!(
        (
            session.run(&format!("{SHARE} --check")).code,
            session.read("class.yaml")
        ),
        (3, outdated)
    );
    session.run(SHARE).ok();
    assert_has(&echo(&session), &["far-north"]);
}

#[test]
fn a_name_that_is_not_there_changes_nothing() {
    let session = session();
    let before = session.read("class.yaml");
    session
        .run(&format!("{SHARE} --patch azure-json zone"))
        .assert_refused(&["no variable \"zone\"", "zones"]);
    session
        .run(&format!("{SHARE} --patch other zones"))
        .assert_refused(&["no patch there"]);
    assert_eq!(session.read("class.yaml"), before);
}

#[test]
fn the_copy_has_a_line_for_each_keyword_and_one_that_is_stored_on_one_line_still_passes() {
    let stored = r#"capi-wasm/variables: '[{"name":"workerSize","required":false,"schema":{"openAPIV3Schema":{"default":"Standard_D2s_v5","type":"string"}}}]'"#;
    let asked = edit(
        CLASS,
        "generate.wasm",
        "generate.wasm\n      discoverVariablesExtension: discover.wasm",
    );
    let in_block = format!(
        "settings:\n        module: azure_json.wasm\n        {stored}\n\n        # Kept.\n        other: x"
    );
    let in_braces = format!("settings: {{module: azure_json.wasm, {stored}, other: x}} # Kept.");
    for (settings, line_end) in [
        (&in_block, "\n"),
        (&in_block, "\r\n"),
        (&in_braces, "\n"),
        (&in_braces, "\r\n"),
    ] {
        let class = edit(
            &asked,
            "settings:\n        module: azure_json.wasm",
            settings,
        );
        let session = Session::new().with("class.yaml", class.replace('\n', line_end));
        let rendered = session.run(RENDER).quiet();
        session.run(&format!("{SHARE} --check")).ok();

        session.run(SHARE).ok();
        assert_eq!(session.run(RENDER).quiet(), rendered);
        assert_has(&session.run(SHARE).stderr, &["is up to date"]);
        let edited = edit(
            &session.read("class.yaml"),
            "default: Standard_D2s_v5",
            "default: it's large",
        );
        session.write("class.yaml", &edited);
        session.run(SHARE).ok();
        let mended = session.read("class.yaml");
        let changed = edited
            .lines()
            .zip(mended.lines())
            .filter(|(old, new)| old != new);
        let changed: Vec<&str> = changed.map(|(_, new)| new.trim()).collect();
        assert!(
            changed.len() == 1 && changed[0].starts_with("\"default\": \"it'"),
            "{mended}"
        );
        assert_has(&mended, &["# Kept."]);
        session.run(RENDER).quiet();
    }
}

#[test]
fn a_class_in_json_stays_json() {
    let session = session();
    let class = yaml_objects(&session.read("class.yaml")).remove(0);
    session.write("class.json", format!("{class:#}"));
    session
        .run("share-variables -f class.json --patch azure-json zones")
        .ok();
    let shared: serde_json::Value = session.read("class.json").parse().unwrap();
    assert_has(&shared["spec"]["patches"][1].to_string(), &["far-north"]);
    assert_has(
        &session.run("share-variables -f class.json").stderr,
        &["is up to date"],
    );
}

/// A class whose module prints what an SDK does when it is asked for `workerSize` and `typo`, and then acts.
fn reading(action: &str) -> String {
    let log = "warning: the variable workerSize is not declared\\nwarning: the variable typo is not declared\\n";
    class_with_guest(&format!("do: \"eprint,{action}\", text: \"{log}\""))
}

#[test]
fn a_module_under_development_is_lent_what_it_asks_for_and_the_advice_ends_the_warning() {
    const RUN: &str = "run-patch test_guest.wasm -f class.yaml -f cluster.yaml";
    const VALUE: &str = r#"\"workerSize\":\"Standard_D2s_v5\""#;
    const COMMAND: &str = "share-variables -f class.yaml --patch azure-json workerSize";
    let class = reading("echo");
    let session = Session::new().with("class.yaml", &class);
    let advice = format!("run `host {COMMAND}`");
    assert_has(
        &session.run(RUN).stderr,
        &[
            VALUE,
            "unshared-variable",
            "add `discoverVariablesExtension: discover.wasm`",
            &advice,
        ],
    );
    assert_eq!(session.read("class.yaml"), class);

    session.write("cases/class.yaml", &class);
    session.write("cases/plain/cluster.yaml", CLUSTER);
    let tested = session.run("test --module test_guest.wasm --update");
    assert_has(
        &tested.stderr,
        &["cases/class.yaml --patch azure-json workerSize`"],
    );
    tested.ok();

    let asked = "generate.wasm\n      discoverVariablesExtension: discover.wasm";
    session.write("class.yaml", edit(&class, "generate.wasm", asked));
    session.run(COMMAND).ok();
    let shared = session.run(RUN).stderr;
    assert!(
        shared.contains(VALUE) && !shared.contains("unshared-variable"),
        "{shared}"
    );
}

#[test]
fn a_module_that_fails_whatever_it_is_lent_is_reported_once() {
    let session = Session::new().with("class.yaml", reading("abort"));
    let run = session.run("run-patch test_guest.wasm -f class.yaml -f cluster.yaml");
    run.assert_refused(&["unshared-variable"]);
    assert_eq!(
        run.stderr.matches("code: patch-failed").count(),
        1,
        "{}",
        run.stderr
    );
}
