//! `host test`.

use crate::session::{CLASS, CLUSTER, Session, assert_has, class_with_guest, edit};

const TEST: &str = "test --module azure_json.wasm";

fn project() -> Session {
    Session::new()
        .with("cases/class.yaml", CLASS)
        .with("cases/plain/cluster.yaml", CLUSTER)
}

#[test]
fn a_case_fails_until_update_writes_its_result_and_then_passes() {
    let session = project();
    let run = session.run(TEST);
    assert!(
        run.code == 1 && run.stdout.contains("--update writes one"),
        "{run:?}"
    );
    assert_has(
        &session.run(&format!("{TEST} --update")).ok(),
        &["updated plain"],
    );
    assert_has(
        &session.read("cases/plain/expected.yaml"),
        &[
            "cluster: default/shop",
            "role: deployment web bootstrap",
            "sets:",
        ],
    );
    session.write(
        "cases/plain/expected.yaml",
        format!(
            "\u{feff}# mine\r\n{}",
            session
                .read("cases/plain/expected.yaml")
                .replace('\n', "\r\n")
        ),
    );
    assert_eq!(
        session.run(TEST).quiet(),
        "ok      plain\n1 passed, 0 failed\n"
    );
}

#[test]
fn a_different_result_fails_with_a_diff_and_leaves_the_file_alone() {
    let session = project();
    session.run(&format!("{TEST} --update")).ok();
    let outdated = edit(
        &session.read("cases/plain/expected.yaml"),
        "root:root",
        "nobody",
    );
    session.write("cases/plain/expected.yaml", &outdated);
    let run = session.run(TEST);
    assert_eq!(
        (run.code, session.read("cases/plain/expected.yaml")),
        (1, outdated)
    );
    assert_has(
        &run.stdout,
        &[
            "FAILED  plain",
            "owner: nobody",
            "owner: root:root",
            "0 passed, 1 failed",
        ],
    );
}

#[test]
fn an_expected_error_must_happen_and_contain_the_phrase() {
    let session = project().with(
        "cases/class.yaml",
        class_with_guest("do: reject, text: too few zones"),
    );
    let code = |phrase: &str, module: &str| {
        session.write("cases/plain/expected-error.txt", phrase);
        session.run(&format!("test --module {module}")).code
    };
    assert_eq!(
        [
            code("few zones\r\n", "test_guest.wasm"),
            code("many zones", "test_guest.wasm"),
            code("", "test_guest.wasm")
        ],
        [0, 1, 1]
    );
    session.write("cases/class.yaml", CLASS);
    assert_eq!(code("few zones", "azure_json.wasm"), 1);
}

#[test]
fn update_says_when_it_records_an_error() {
    let session = project().with(
        "cases/class.yaml",
        class_with_guest("do: reject, text: too few zones"),
    );
    assert_has(
        &session.run("test --module test_guest.wasm --update").ok(),
        &["it now expects this error", "too few zones"],
    );
    assert_has(
        &session.read("cases/plain/expected-error.txt"),
        &["too few zones"],
    );
}

#[test]
fn a_module_that_appends_again_to_its_own_output_fails_even_with_update() {
    let append = r#"do: json-patch, 'n': '3', text: '[{"op":"add","path":"/spec/template/spec/preKubeadmCommands/-","value":"again"}]'"#;
    let run = project()
        .with("cases/class.yaml", class_with_guest(append))
        .run("test --module test_guest.wasm --update");
    assert_eq!(run.code, 1);
    assert_has(
        &run.stdout,
        &["not idempotent", "deployment web bootstrap", "- again"],
    );
}

#[test]
fn a_folder_without_cases_or_with_several_modules_says_what_to_do() {
    Session::new()
        .run("test")
        .assert_refused(&["no folder named cases"]);
    project().run("test").assert_refused(&["--module"]);
}

#[test]
fn a_recursion_too_deep_for_a_cluster_fails_as_served_whatever_the_cache_holds() {
    let session = project().with(
        "cases/class.yaml",
        class_with_guest("do: recurse, 'n': '50000'"),
    );
    session.write("cases/plain/expected.yaml", "[]");
    // The second round finds the code of both kinds in the cache.
    for _ in 0..2 {
        session.run("test --module test_guest.wasm").ok();
        let served = session.run("test --module test_guest.wasm --as-served");
        assert!(
            served.code == 1 && served.stdout.contains("stack"),
            "{served:?}"
        );
    }
}
