//! Runs `kustomize build`, or the same code in kubectl.

use std::{
    io,
    path::Path,
    process::{Command, Output, Stdio},
};

use anyhow::Context;

/// In the order in which they are tried.
const COMMANDS: [[&str; 2]; 2] = [["kustomize", "build"], ["kubectl", "kustomize"]];

/// Unlike a build that fails, this is no fault of the manifests.
#[derive(Debug, thiserror::Error)]
#[error(
    "a kustomization must be built, and neither kustomize nor kubectl is on PATH; install one of them"
)]
pub(crate) struct NoProgram;

/// Plugins, functions and Helm are off, as each needs a flag. kustomize clones any remote base into `scratch`.
pub(super) fn build(folder: &Path, scratch: &Path) -> anyhow::Result<Output> {
    for [program, verb] in COMMANDS {
        let mut command = Command::new(program);
        command
            .args([verb, "--load-restrictor=LoadRestrictionsNone"])
            .arg(folder)
            .env("TMPDIR", scratch)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env_remove("KUSTOMIZE_ENABLE_MANAGEDBY_LABEL")
            .stdin(Stdio::null());
        match command.output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            output => return output.with_context(|| format!("cannot run {program}")),
        }
    }
    Err(NoProgram.into())
}

/// Why the build failed, without the notices of deprecated fields, which start with `#`.
pub(super) fn complaint(output: &Output) -> String {
    let printed = String::from_utf8_lossy(&output.stderr);
    let mut lines = Vec::new();
    for line in printed.lines().filter(|line| !line.starts_with('#')) {
        lines.push(
            line.trim_start_matches("Error: ")
                .trim_start_matches("error: "),
        );
    }
    if lines.is_empty() {
        return format!("kustomize ended with {}", output.status);
    }
    lines.join("\n")
}
