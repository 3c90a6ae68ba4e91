//! What lies around in people's folders, and what a plan must not leave there.

use std::{
    fs,
    os::unix::{fs::symlink, process::ExitStatusExt},
    process::{Command, Stdio},
};

use capi_testkit::eventually;

use crate::{
    render::RENDER,
    session::{CLASS, CLUSTER, Session},
};

#[test]
fn a_hidden_or_unrelated_dangling_link_is_passed_over_and_one_to_a_manifest_is_not() {
    let session = Session::new()
        .with("all/class.yaml", CLASS)
        .with("all/shop.yaml", CLUSTER);
    let link = |target: &str, name: &str| symlink(target, session.path().join(name)).unwrap();
    link("user@host.1234", "all/.#shop.yaml");
    link("/no/such/build", "all/result");
    link(".", "all/current");
    link("round", "all/round");
    assert_eq!(
        session.run("render -f all").quiet(),
        session.run(RENDER).quiet()
    );
    session.commit();
    session
        .run("plan -f all --from-ref HEAD")
        .says(0, &["No changes"]);
    link("../moved.yaml", "all/blog.yaml");
    session
        .run("render -f all")
        .assert_refused(&["all/blog.yaml"]);
}

#[test]
fn a_link_to_a_folder_that_git_does_not_have_is_not_taken_for_a_stray_one() {
    let session = Session::new()
        .with("all/class.yaml", CLASS)
        .with("private/shop.yaml", CLUSTER);
    session.write(".gitignore", "private");
    symlink("../private", session.path().join("all/clusters")).unwrap();
    session.commit();
    session
        .run("plan -f all --from-ref HEAD")
        .assert_refused(&["cannot read the folder HEAD:all"]);
}

#[test]
fn a_signal_ends_a_plan_and_leaves_no_checkout() {
    let session = Session::new();
    session.commit();
    // Nobody writes to this pipe, so the plan waits with its checkout made.
    assert!(
        Command::new("mkfifo")
            .arg(session.path().join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let temporary = session.path().join(".tmp");
    fs::create_dir(&temporary).unwrap();
    let entries = || Vec::from_iter(fs::read_dir(&temporary).unwrap().flatten());

    let mut plan = session.command("plan -f class.yaml -f pipe --from-ref HEAD");
    let mut child = plan
        .env("TMPDIR", &temporary)
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the checkout is there", || {
        entries()
            .into_iter()
            .find(|it| it.path().join("files").exists())
    });
    let mut kill = Command::new("sh");
    assert!(
        kill.args(["-c", &format!("kill -TERM {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(entries().is_empty());
}

#[test]
fn a_link_that_the_change_points_elsewhere_is_followed_to_its_old_target_on_the_old_side() {
    let session = Session::new()
        .with("old/shop.yaml", CLUSTER)
        .with("new/shop.yaml", CLUSTER.replace("v1.33.1", "v1.34.0"));
    symlink("old", session.path().join("current")).unwrap();
    session.commit();
    session.remove("current");
    symlink("new", session.path().join("current")).unwrap();
    session
        .run("plan -f class.yaml -f current --from-ref HEAD")
        .says(0, &["8 of 8 machines replaced"]);
}
