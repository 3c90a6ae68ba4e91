//! `host plan --from-ref` on a real repository.

use std::{fs, process::Command};

use crate::session::{CLASS, CLUSTER, Session, assert_has, cluster};

pub(crate) fn git(session: &Session, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.current_dir(session.path()).args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
    ]);
    let output = git.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository() -> Session {
    let session = Session::new()
        .with("fleet/class.yaml", CLASS)
        .with("fleet/shop.yaml", CLUSTER);
    session.write("fleet/blog.yaml", cluster("blog", ""));
    ["init -q", "add .", "commit -qm old"]
        .iter()
        .for_each(|step| drop(git(&session, step)));
    session
}

#[test]
fn the_old_side_is_the_same_paths_at_a_revision_and_the_repository_is_left_alone() {
    let session = repository();
    assert!(
        session
            .run("plan -f fleet --from-ref HEAD --fail-on change,warning")
            .quiet()
            .starts_with("No changes to 2")
    );
    fs::remove_file(session.path().join("fleet/blog.yaml")).unwrap();
    session.write("more/wiki.yaml", cluster("wiki", ""));
    let status = git(&session, "status --short");
    for paths in [
        "-f fleet -f more",
        "-f fleet/class.yaml -f fleet/blog.yaml -f more/wiki.yaml",
    ] {
        assert_has(
            &session
                .run(&format!("plan {paths} --from-ref HEAD"))
                .quiet(),
            &["8 added, 8 removed; 1 Cluster deleted"],
        );
    }
    assert_eq!(git(&session, "status --short"), status);
    session
        .run("plan -f fleet --from-ref nothing")
        .assert_refused(&["--from-ref nothing"]);
    session
        .run("plan -f fleet -f misspelt --from-ref HEAD")
        .assert_refused(&["cannot read misspelt"]);
    session
        .run("plan -f fleet -f .. --from-ref HEAD")
        .assert_refused(&["in the repository"]);
}

#[test]
fn a_committed_module_is_part_of_the_change_and_one_that_is_not_committed_is_a_warning() {
    let session = repository();
    fs::copy(
        session.path().join("test_guest.wasm"),
        session.path().join("azure_json.wasm"),
    )
    .unwrap();
    assert_has(
        &session.run("plan -f fleet --from-ref HEAD").ok(),
        &["16 of 16 machines replaced"],
    );
    ["rm -q --cached -f azure_json.wasm", "commit -qm built"]
        .iter()
        .for_each(|step| drop(git(&session, step)));
    assert_has(
        &session.run("plan -f fleet --from-ref HEAD").stderr,
        &["code: same-module"],
    );
}
