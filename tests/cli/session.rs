//! A folder with the Azure example in it, and the program run there.

use std::{
    ffi::OsString,
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
};

use capi_testkit::{Scratch, host, module, path_with};
use serde_json::Value;

pub(crate) const CLASS: &str = include_str!("../../examples/azure/class.yaml");
pub(crate) const CLUSTER: &str = include_str!("../../examples/azure/cluster.yaml");

/// `text` with `from`, which must be there, replaced.
#[track_caller]
pub(crate) fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} to replace");
    text.replace(from, to)
}

/// The example's Cluster under another name, with more lines in its topology.
pub(crate) fn cluster(name: &str, topology: &str) -> String {
    format!(
        "---\n{}{topology}\n",
        edit(CLUSTER, "name: shop", &format!("name: {name}"))
    )
}

/// The example's class, with the test guest in place of azure-json.
pub(crate) fn class_with_guest(settings: &str) -> String {
    edit(
        CLASS,
        "settings:\n        module: azure_json.wasm",
        &format!("settings: {{module: test_guest.wasm, {settings}}}"),
    )
}

pub(crate) struct Session(Scratch);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Session {
    pub(crate) fn empty() -> Self {
        Self(Scratch::default())
    }

    pub(crate) fn new() -> Self {
        let session = Self::empty()
            .with("class.yaml", CLASS)
            .with("cluster.yaml", CLUSTER);
        ["azure_json", "test_guest"]
            .iter()
            .fold(session, |session, name| {
                session.with(&format!("{name}.wasm"), fs::read(module(name)).unwrap())
            })
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Arguments are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        static PATH: LazyLock<OsString> = LazyLock::new(|| path_with("kustomize"));
        let mut command = host(env!("CARGO_BIN_EXE_host"));
        command
            .env("PATH", &*PATH)
            .current_dir(self.path())
            .args(arguments.split_whitespace());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Run {
        self.run_with_stdin(arguments, "")
    }

    pub(crate) fn run_with_stdin(&self, arguments: &str, stdin: &str) -> Run {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "wanted {phrase:?} in:\n{text}");
    }
}

impl Run {
    /// Its stdout, if it succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Its stdout, if it succeeded without a warning.
    #[track_caller]
    pub(crate) fn quiet(self) -> String {
        assert_eq!(self.stderr, "");
        self.ok()
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, phrases: &[&str]) {
        assert_eq!(
            (self.code, self.stdout.as_str()),
            (1, ""),
            "{}",
            self.stderr
        );
        assert_has(&self.stderr, phrases);
    }
}
