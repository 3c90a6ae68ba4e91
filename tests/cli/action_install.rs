//! How the action gets its program on a runner that lacks it, against a release that is served on loopback.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use capi_testkit::{Scratch, succeed};

use crate::{
    action::{Origin, PATH},
    github::{GitHub, State, TOKEN},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const CHECKSUMS: &str = concat!("v", env!("CARGO_PKG_VERSION"), "/checksums.txt");

struct Runner {
    github: GitHub,
    scratch: Scratch,
    /// It has no clusterctl-wasm, and a cargo that only says that it was called.
    path: String,
}

impl Runner {
    /// The archive is named and packed as for a real release. Its program starts the one under test.
    fn new() -> Self {
        let scratch = Scratch::default();
        let program = format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_host"));
        write_script(&scratch, "dist/clusterctl-wasm", &program);
        scratch.write("dist/host", "");
        scratch.write("dist/modules/none", "");
        let dist = scratch.path().join("dist");
        let print_name = [
            "--silent",
            "--no-print-directory",
            "--eval",
            "name: ; @echo $(ARCHIVE)",
            "name",
        ];
        let name = succeed(Command::new("make").current_dir(ROOT).args(print_name));
        succeed(
            Command::new(format!("{ROOT}/scripts/archive"))
                .arg(&dist)
                .arg(name.trim()),
        );
        let file = format!("{}.tar.gz", name.trim());
        let checksums = succeed(
            Command::new("sha256sum")
                .current_dir(&dist)
                .args(["host", &file]),
        );

        let github = GitHub::start();
        let mut state = github.state();
        let archive = fs::read(dist.join(&file)).unwrap();
        state.downloads.insert(format!("{TAG}/{file}"), archive);
        state
            .downloads
            .insert(CHECKSUMS.to_owned(), checksums.into());
        for (name, commit) in [(TAG, "aaa"), ("aaa", "aaa"), ("main", "bbb")] {
            state.commits.insert(name.to_owned(), commit);
        }
        drop(state);

        write_script(&scratch, "tools/cargo", "echo \"cargo $1 was called\" >&2");
        let mut folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        folders.retain(|folder| !folder.join("clusterctl-wasm").exists());
        folders.insert(0, scratch.path().join("tools"));
        let path = env::join_paths(folders).unwrap().into_string().unwrap();
        Self {
            github,
            scratch,
            path,
        }
    }

    fn environment<'a>(&'a self, action_ref: &'a str) -> Vec<(&'a str, &'a str)> {
        self.github.environment(&[
            ("PATH", &self.path),
            ("ACTION_REPOSITORY", "acme/capi-wasm"),
            ("ACTION_REF", action_ref),
        ])
    }

    /// Checks how the installation ends, and what it says.
    #[track_caller]
    fn assert(&self, action_ref: &str, wanted: Ending, phrase: &str) {
        let folder = Scratch::default();
        let output = Command::new(Path::new(ROOT).join("scripts/action-install"))
            .arg(folder.path())
            .current_dir(self.scratch.path())
            .envs(self.environment(action_ref))
            .env("CAPI_WASM_TOKEN", TOKEN)
            .output()
            .unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        let is_unpacked = folder.path().join("clusterctl-wasm").exists();
        let is_built = log.contains("cargo install was called");
        let ending = match (output.status.success(), is_unpacked, is_built) {
            (true, true, false) => Ending::Downloaded,
            (true, false, true) => Ending::Built,
            (false, false, false) => Ending::Failed,
            other => panic!("{other:?}: {log}"),
        };
        assert!(
            ending == wanted && log.contains(phrase),
            "{ending:?}: {log}"
        );
    }
}

#[derive(Debug, PartialEq)]
enum Ending {
    Downloaded,
    Built,
    Failed,
}

fn write_script(scratch: &Scratch, name: &str, command: &str) {
    let path = scratch.write(name, format!("#!/bin/sh\n{command}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_action_plans_with_the_program_of_its_release() {
    let runner = Runner::new();
    let origin = Origin::new();
    let mut inputs = runner.environment(TAG);
    inputs.push(PATH);
    let run = || origin.run("merge", &origin.pull_request(), &inputs);
    run().assert(0, &["1 of 2 Clusters affected"]);

    runner.github.state().downloads.remove(CHECKSUMS);
    run().assert(
        1,
        &["could not install clusterctl-wasm", "cannot be verified"],
    );
}

#[test]
fn it_builds_only_if_no_release_is_of_its_own_commit_and_system() {
    let runner = Runner::new();
    runner.assert("aaa", Ending::Downloaded, "SHA-256");
    runner.assert(
        "main",
        Ending::Built,
        "main is not the commit of the release",
    );
    runner.assert("", Ending::Built, "local copy");

    runner
        .github
        .state()
        .downloads
        .retain(|name, _| name == CHECKSUMS);
    runner.assert(TAG, Ending::Built, "No release");
    runner.github.state().commits.remove(TAG);
    runner.assert("main", Ending::Built, "does not find");
}

#[test]
fn a_release_that_cannot_be_verified_is_neither_used_nor_built() {
    fn damage_archive(state: &mut State) {
        let archive = state
            .downloads
            .iter_mut()
            .find(|(name, _)| *name != CHECKSUMS);
        archive.unwrap().1.push(0);
    }
    let runner = Runner::new();
    damage_archive(&mut runner.github.state());
    runner.assert(TAG, Ending::Failed, "but checksums.txt has");

    runner
        .github
        .state()
        .downloads
        .insert(CHECKSUMS.to_owned(), Vec::new());
    runner.assert(TAG, Ending::Failed, "does not list");

    runner.github.state().refused = Some("GET");
    runner.assert(TAG, Ending::Failed, "with the status 403");
    runner.assert("aaa", Ending::Failed, "It is not known whether");
}
