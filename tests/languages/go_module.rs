//! The Go SDK as an ordinary Go module.

use std::{fs, process::Command};

use capi_testkit::{Scratch, succeed};

use crate::project::Project;

const SDK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk");

fn import_path() -> String {
    fs::read_to_string(format!("{SDK}/go/go.mod"))
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .replace("module ", "")
}

#[test]
fn go_get_fetches_both_modules_from_a_repository_by_their_tags() {
    let (repository, project, path) = (Scratch::default(), Project::new("go"), import_path());
    let publish = format!(
        "cp -R '{SDK}' . && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm sdk \
         && git tag sdk/go/v0.1.0 && git tag sdk/go/typed/v0.1.0"
    );
    succeed(
        Command::new("sh")
            .args(["-ec", &publish])
            .current_dir(repository.path()),
    );
    fs::remove_dir_all(project.folder().join("capi-wasm")).unwrap();
    fs::write(
        project.folder().join("go.mod"),
        "module example.com/say-hello\n\ngo 1.24\n",
    )
    .unwrap();
    fs::write(
        project.folder().join("typed.go"),
        format!("package main\n\nimport _ \"{path}/typed\"\n"),
    )
    .unwrap();

    let (address, cache) = (
        path.trim_end_matches("/sdk/go").trim_end_matches(".git"),
        Scratch::default(),
    );
    let mut fetch = project.command("sh");
    fetch.args(["-ec", &format!("go get {path}/typed@v0.1.0 && make")]);
    fetch
        .env("GOPRIVATE", address.split('/').next().unwrap())
        .env("GOMODCACHE", cache.path())
        .env("GOFLAGS", "-modcacherw");
    // Git finds the repository here.
    fetch
        .env("GIT_ALLOW_PROTOCOL", "file:https")
        .env("GIT_CONFIG_COUNT", "2");
    for (index, suffix) in ["", ".git"].into_iter().enumerate() {
        fetch.env(
            format!("GIT_CONFIG_KEY_{index}"),
            format!("url.file://{}.insteadOf", repository.path().display()),
        );
        fetch.env(
            format!("GIT_CONFIG_VALUE_{index}"),
            format!("https://{address}{suffix}"),
        );
    }
    succeed(&mut fetch);
    assert!(
        fs::read_to_string(project.folder().join("go.sum"))
            .unwrap()
            .contains(&format!("{path} v0.1.0"))
    );
    succeed(project.host().arg("test"));
}
