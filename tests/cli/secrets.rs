//! Diagnostics give no secret away, in any command or format.

use crate::{
    check::class_with,
    session::{CLASS, Run, Session, assert_has, class_with_guest, cluster, edit},
};

const SECRET: &str = "hunter";

fn class() -> String {
    class_with(
        "{pin: {type: string, format: password, pattern: '^[0-9]+$'}, adminPassword: {type: string, pattern: '^[0-9]+$'}}",
        None,
        "{op: add, path: /spec/template/spec/extra, value: 1}",
    )
}

fn cluster_with(variable: &str) -> String {
    cluster("shop", &format!("    variables:\n    - {variable}"))
}

fn all_output(run: Run) -> String {
    run.stdout + &run.stderr
}

/// The same run must give the secret away when it is asked to, or it would prove nothing.
#[track_caller]
fn assert_masked(session: &Session, command: &str) {
    let masked = all_output(session.run(command));
    assert!(!masked.contains(SECRET), "{command}:\n{masked}");
    assert_has(&masked, &["(sensitive "]);
    let shown = all_output(session.run(&format!("{command} --show-sensitive")));
    assert_has(&shown, &[SECRET]);
}

#[test]
fn a_refused_value_is_masked_in_every_command_and_format() {
    let session = Session::new()
        .with("class.yaml", class())
        .with(
            "cluster.yaml",
            cluster_with("name: pin\n      value: hunter"),
        )
        .with("old/cluster.yaml", cluster("shop", ""))
        .with("cases/class.yaml", class())
        .with(
            "cases/a/cluster.yaml",
            cluster_with("{name: pin, value: hunter}"),
        );
    let files = "-f class.yaml -f cluster.yaml";
    for command in [
        "render",
        "render --annotations github",
        "explain",
        "check",
        "check -o json",
        "run-patch azure_json.wasm",
        "plan --from class.yaml --from old",
        "plan --from class.yaml --from old -o markdown --annotations github",
    ] {
        assert_masked(&session, &format!("{command} {files}"));
    }
    assert_masked(&session, "test --module azure_json.wasm");
}

#[test]
fn the_line_that_a_diagnostic_shows_is_masked_by_what_stands_around_it() {
    let long = "hunter".repeat(30);
    let variables = [
        // The message cuts this one off.
        format!("{{name: pin, value: {long}}}"),
        "{name: pinn, value: hunter}".to_owned(),
        "{name: pin, value: hunter, typo: 1}".to_owned(),
        "name: adminPassword\n      value: hunter".to_owned(),
        "name: pin\n      value: hunter: b".to_owned(),
    ];
    let session = Session::new().with("class.yaml", class());
    for variable in variables {
        session.write("cluster.yaml", cluster_with(&variable));
        assert_masked(&session, "render -f .");
    }
}

#[test]
fn what_a_module_prints_is_masked() {
    let session = Session::new();
    for actions in ["eprint", "eprint,reject"] {
        let settings = format!("do: '{actions}', text: 'login with TOKEN=hunter'");
        session.write("class.yaml", class_with_guest(&settings));
        assert_masked(&session, "run-patch test_guest.wasm -f .");
    }
}

#[test]
fn a_plan_hides_a_login_and_shows_a_sudo_rule() {
    let commands = "- swapoff -a\n      - curl -u ops:hunter example.com\n      - 'echo \"ops ALL=(ALL) NOPASSWD: ALL\" > /etc/sudoers.d/ops'\n---\napiVersion: infra";
    let before = "spec:\n      preKubeadmCommands:\n      ";
    let new = edit(
        CLASS,
        &format!("{before}- swapoff -a\n---\napiVersion: infra"),
        &format!("{before}{commands}"),
    );
    let session = Session::new().with("new.yaml", new);
    let plan = "plan --from class.yaml --from cluster.yaml -f new.yaml -o markdown";
    assert_masked(&session, plan);
    assert_has(
        &session.run(plan).ok(),
        &["-u ops:(sensitive 1) example.com", "NOPASSWD: ALL"],
    );
}
