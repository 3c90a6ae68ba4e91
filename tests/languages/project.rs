//! A project made by `host new` in an empty folder outside the checkout, and the steps that its author takes.

use std::{path::PathBuf, process::Command};

use capi_hooks::{GeneratePatchesResponse, Status};
use capi_testkit::{Registry, Scratch, Serve, succeed};
use serde_json::{Value, json};

pub(crate) const HOST: &str = env!("CARGO_BIN_EXE_host");

/// The JSON patches in a successful GeneratePatches answer, each with its item's uid.
#[track_caller]
pub(crate) fn patches(answer: Value) -> Vec<(String, Value)> {
    let answer: GeneratePatchesResponse = serde_json::from_value(answer).unwrap();
    assert_eq!(answer.status, Status::Success, "{}", answer.message);
    answer
        .items
        .into_iter()
        .map(|item| (item.uid, serde_json::from_slice(&item.patch).unwrap()))
        .collect()
}

pub(crate) struct Project(Scratch);

impl Project {
    /// `language` may go on with other flags.
    pub(crate) fn new(language: &str) -> Self {
        let (scratch, flags) = (Scratch::default(), language.split(' '));
        succeed(
            capi_testkit::host(HOST)
                .args(["new", "say-hello", "--lang"])
                .args(flags)
                .current_dir(scratch.path()),
        );
        Self(scratch)
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.0.path().join("say-hello")
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder());
        command
    }

    pub(crate) fn host(&self) -> Command {
        let mut command = capi_testkit::host(HOST);
        command.current_dir(self.folder());
        command
    }

    /// Builds, tests and pushes the module as it was generated, then calls it from the registry through `serve`.
    pub(crate) fn build_test_push_and_serve(&self) {
        succeed(&mut self.command("make"));
        succeed(self.host().arg("test"));

        let registry = Registry::start();
        let repository = format!("oci://{}/say-hello", registry.host());
        let stanza = succeed(self.host().args(["push", "say_hello.wasm", &repository]));
        let reference = stanza
            .lines()
            .find_map(|line| line.trim().strip_prefix("module: "))
            .unwrap()
            .trim_matches('"');
        let serve = Serve::start(
            self.host()
                .args(["serve", "--allow-registry", registry.host()]),
        );

        let discovered = serve.discover(&json!({"module": reference}));
        assert_eq!(
            discovered["variables"][0]["schema"]["openAPIV3Schema"]["default"], "Welcome",
            "{discovered}"
        );

        let request = capi_testkit::fleet_request(reference, 100);
        let patches = patches(serve.call("generatepatches/generate", &request));
        assert_eq!(patches.len(), 101);
        for (uid, patch) in patches {
            assert_eq!(
                patch[0]["value"],
                json!({"path": "/etc/motd", "content": "fleet: Grüß dich"}),
                "{uid}"
            );
        }
        let verdict = serve.call("validatetopology/validate", &request);
        assert_eq!(verdict["status"], "Success", "{verdict}");
    }
}
