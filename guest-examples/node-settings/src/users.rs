//! Users who log in with SSH keys.

use capi_wasm_sdk::{Result, Template, Value, json};
use serde::Deserialize;

const SUDO_RULE: &str = "ALL=(ALL) NOPASSWD:ALL";
/// Cluster API writes a key into cloud-init's YAML without quotes, and cloud-init reads that as a Jinja template. So a
/// key's comment must have no line break, no colon before a space and no opening brace.
const PUBLIC_KEY: &str =
    r"^\s*(ssh|ecdsa|sk)-[a-z0-9@.-]+ [A-Za-z0-9+/]+=*( ([^:{\r\n]|:+[^\s:{])*)?\s*$";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    name: String,
    #[serde(default)]
    ssh_authorized_keys: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
    shell: Option<String>,
    sudo: Option<bool>,
}

pub(crate) fn schema() -> Value {
    let name = json!({"type": "string", "maxLength": 32, "pattern": "^[a-z_][a-z0-9_.-]*$"});
    let key = json!({"type": "string", "maxLength": 2048, "pattern": PUBLIC_KEY, "example": "ssh-ed25519 AAAA ops@example.com"});
    let user = json!({"type": "object", "required": ["name"], "properties": {
        "name": name,
        "sshAuthorizedKeys": {
            "type": "array", "maxItems": 100, "items": key,
            "description": "Public keys, each as a line of a .pub file.",
        },
        "groups": {"type": "array", "items": name, "description": "Further groups of the user."},
        "shell": {"type": "string", "pattern": "^(/[A-Za-z0-9_.-]+)+$", "description": "The login shell."},
        "sudo": {"type": "boolean", "description": "Whether the user may run any command as root, without a password."},
    }});
    json!({
        "type": "array", "maxItems": 100, "items": user,
        "description": "Users to create. One that the template already has keeps its other keys and groups.",
    })
}

pub(crate) fn configure(template: &mut Template) -> Result<()> {
    let users: Vec<User> = template.variable("users")?.unwrap_or_default();
    let mut kubeadm = template.edit_kubeadm()?;
    for user in users {
        let present = kubeadm.get("/users")?.and_then(Value::as_array);
        let present = present.map_or(&[][..], Vec::as_slice);
        let found = present.iter().position(|other| other["name"] == user.name);
        let entry = format!("/users/{}", found.unwrap_or(present.len()));
        if found.is_none() {
            kubeadm.append("/users", [json!({"name": user.name})])?;
        }

        let keys = user.ssh_authorized_keys.iter().map(|key| key.trim());
        kubeadm.append_missing(&format!("{entry}/sshAuthorizedKeys"), keys)?;
        if !user.groups.is_empty() {
            let path = format!("{entry}/groups");
            let present = kubeadm.get(&path)?.and_then(Value::as_str);
            let groups = joined_groups(present.unwrap_or_default(), &user.groups);
            kubeadm.set(&path, groups)?;
        }
        if let Some(shell) = &user.shell {
            kubeadm.set(&format!("{entry}/shell"), shell)?;
        }
        match user.sudo {
            Some(true) => kubeadm.set(&format!("{entry}/sudo"), SUDO_RULE)?,
            Some(false) => kubeadm.remove(&format!("{entry}/sudo"))?,
            None => {}
        }
    }
    Ok(())
}

/// A comma and a space, because Cluster API splits the text at exactly that for Ignition.
fn joined_groups(present: &str, added: &[String]) -> String {
    let mut groups = Vec::new();
    for group in present.split(',').chain(added.iter().map(String::as_str)) {
        let group = group.trim();
        if !group.is_empty() && !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups.join(", ")
}
