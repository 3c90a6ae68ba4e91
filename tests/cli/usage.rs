use capi_testkit::host;

use crate::session::{Session, assert_has};

#[test]
fn wrong_usage_exits_2() {
    let session = Session::new();
    let wrong = [
        "render",
        "render -f x --cluster-api 1.12",
        "run-patch m.wasm",
        "plan -f x",
        "plan -f x --live",
        "plan -f x --from y -l =",
        "plan -f x --from y --rebase a",
        "plan -f x --from y --rebase a=a",
        "plan -f x --from y --trial-version v1.34.0",
        "check -f x --trial-version 1.34",
        "nothing",
    ];
    for arguments in wrong {
        assert_eq!(session.run(arguments).code, 2, "{arguments}");
    }
}

#[test]
fn every_command_has_examples_in_its_help() {
    let session = Session::new();
    let help = session.run("--help").quiet();
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<&str> = commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.len() >= 12, "{commands:?}");
    for command in commands {
        assert_has(
            &session.run(&format!("{command} --help")).quiet(),
            &["Example"],
        );
    }
}

#[test]
fn the_program_tells_its_version_and_completes_under_the_name_it_was_called_by() {
    let output = |arguments: &[&str]| {
        String::from_utf8(
            host(env!("CARGO_BIN_EXE_clusterctl-wasm"))
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    assert_has(&output(&["--version"]), &[env!("CARGO_PKG_VERSION")]);
    assert_has(
        &output(&["completions", "bash"]),
        &["default clusterctl-wasm", "run-patch", "--fail-on"],
    );
}
