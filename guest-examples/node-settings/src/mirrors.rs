//! Registry mirrors, as containerd's `hosts.toml` files.

use std::collections::{BTreeMap, BTreeSet};

use capi_wasm_sdk::{Editor, Result, Template, Value, ensure, json};
use serde::Deserialize;

use crate::boot;

/// It becomes a folder's name, so it has no slash and does not start with a dot.
const REGISTRY: &str = "^(_default|[a-z0-9][a-z0-9.-]*(:[0-9]+)?)$";
/// It has no login, and nothing that could end a TOML string.
const URL: &str = r"^https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?(/[A-Za-z0-9._~/-]*)?$";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mirror {
    registry: String,
    url: String,
    #[serde(default)]
    override_path: bool,
    credentials_from: Option<SecretReference>,
}

#[derive(Deserialize)]
struct SecretReference {
    name: String,
}

pub(crate) fn schema() -> Value {
    let mirror = json!({"type": "object", "required": ["registry", "url"], "properties": {
        "registry": {
            "type": "string", "maxLength": 253, "pattern": REGISTRY, "example": "docker.io",
            "description": "The registry as images name it, or _default for all that have no mirror of their own.",
        },
        "url": {
            "type": "string", "maxLength": 512, "pattern": URL, "example": "https://mirror.example.com",
            "description": "The mirror's address.",
        },
        "overridePath": {"type": "boolean", "description": "Whether the URL is the API's root, with its /v2."},
        "credentialsFrom": {
            "type": "object", "required": ["name"],
            "properties": {"name": {"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"}},
            "description": "A Secret in the Cluster's namespace, with the keys username and password.",
        },
    }});
    json!({
        "type": "array", "maxItems": 50, "items": mirror,
        "description": "Mirrors that containerd tries in this order, before the registry itself.",
    })
}

pub(crate) fn configure(template: &mut Template) -> Result<()> {
    let mirrors: Vec<Mirror> = template.variable("registryMirrors")?.unwrap_or_default();
    check(&mirrors)?;
    let mut kubeadm = template.edit_kubeadm()?;
    let mut files: BTreeMap<&str, String> = BTreeMap::new();
    for (number, mirror) in mirrors.iter().enumerate() {
        *files.entry(&mirror.registry).or_default() += &host_table(mirror, number);
        if let Some(secret) = &mirror.credentials_from {
            fetch_login(&mut kubeadm, secret, number)?;
        }
    }
    for (registry, content) in files {
        let path = format!("/etc/containerd/certs.d/{registry}/hosts.toml");
        // The file may come to hold a login.
        boot::write_file(&mut kubeadm, &path, "0600", &content)?;
    }
    Ok(())
}

fn check(mirrors: &[Mirror]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for Mirror {
        registry,
        url,
        credentials_from,
        ..
    } in mirrors
    {
        // containerd would refuse the whole file for a repeated table.
        ensure!(
            seen.insert((registry, url)),
            "registryMirrors has {url} twice for {registry}"
        );
        ensure!(
            credentials_from.is_none() || url.starts_with("https://"),
            "registryMirrors would send a login to {url} unencrypted; use https"
        );
    }
    Ok(())
}

/// `number` ties the table to the login that the machine fills in.
fn host_table(mirror: &Mirror, number: usize) -> String {
    let url = &mirror.url;
    let mut table = format!("[host.\"{url}\"]\n  capabilities = [\"pull\", \"resolve\"]\n");
    if mirror.override_path {
        table += "  override_path = true\n";
    }
    if mirror.credentials_from.is_some() {
        table +=
            &format!("[host.\"{url}\".header]\n  Authorization = \"Basic @login-{number}@\"\n");
    }
    table
}

/// The bootstrap provider reads the Secret, so its values are in no Cluster, template or plan.
fn fetch_login(kubeadm: &mut Editor<'_>, secret: &SecretReference, number: usize) -> Result<()> {
    for key in ["username", "password"] {
        let file = json!({
            "path": format!("/etc/node-settings/logins/{number}/{key}"),
            "owner": "root:root",
            "permissions": "0600",
            "contentFrom": {"secret": {"name": secret.name, "key": key}},
        });
        kubeadm.upsert("/files", "path", file)?;
    }
    boot::run_script_first(
        kubeadm,
        "mirror-logins.sh",
        include_str!("mirror-logins.sh"),
    )
}
