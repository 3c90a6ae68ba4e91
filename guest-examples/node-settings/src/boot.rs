//! Files and commands that a machine needs before kubeadm runs.

use capi_wasm_sdk::{Editor, Result, Value, json};

/// containerd reads its environment and the system's CAs only when it starts.
pub(crate) const RESTART_CONTAINERD: &str =
    "systemctl daemon-reload && systemctl restart containerd";

pub(crate) fn write_file(
    kubeadm: &mut Editor<'_>,
    path: &str,
    permissions: &str,
    content: &str,
) -> Result<()> {
    let file =
        json!({"path": path, "owner": "root:root", "permissions": permissions, "content": content});
    kubeadm.upsert("/files", "path", file)
}

/// The command goes ahead of the template's own, since those may pull images.
pub(crate) fn run_first(kubeadm: &mut Editor<'_>, command: &str) -> Result<()> {
    let mut commands = kubeadm
        .get("/preKubeadmCommands")?
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    if !commands.iter().any(|other| other == command) {
        commands.insert(0, command.into());
    }
    kubeadm.set("/preKubeadmCommands", commands)
}

/// Puts a shell script on the machine, and runs it ahead of the commands that are there so far.
pub(crate) fn run_script_first(kubeadm: &mut Editor<'_>, name: &str, script: &str) -> Result<()> {
    let path = format!("/etc/node-settings/{name}");
    write_file(kubeadm, &path, "0644", script)?;
    run_first(kubeadm, &format!("sh {path}"))
}
