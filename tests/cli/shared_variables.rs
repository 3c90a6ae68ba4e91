//! `host share-variables`, and what a module then sees.

use crate::session::{Session, assert_has, class_with_guest, edit};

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
        .assert_refused(&["conflicts", "items.maxLength"]);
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
