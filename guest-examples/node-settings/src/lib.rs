//! Merges the settings that most fleets need on their nodes into whatever the kubeadm templates hold.

mod boot;
mod mirrors;
mod proxy;
mod trust;
mod users;

use std::collections::BTreeMap;

use capi_wasm_sdk::{Description, Module, Request, Result, Role, Settings, Template, Value, json};

/// Flags by component, then by name.
type ExtraArgs = BTreeMap<String, BTreeMap<String, String>>;

struct NodeSettings;

impl Module for NodeSettings {
    fn describe(_: &Settings) -> Result<Description> {
        let text = json!({"type": "string", "minLength": 1});
        let file = json!({"type": "object", "required": ["path", "content"], "properties": {
            "path": {"type": "string", "pattern": "^/"},
            "content": text,
            "owner": text,
            "permissions": {"type": "string", "pattern": "^[0-7]{3,4}$"},
        }});
        let flags = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let components = json!({"apiServer": flags, "controllerManager": flags, "scheduler": flags, "kubelet": flags});
        let ntp_servers = json!({"type": "array", "items": text, "description": "NTP servers to add. Any turns NTP on."});
        let files = json!({"type": "array", "items": file, "description": "Files to add. Each replaces the one with its path."});
        let extra_args = json!({"type": "object", "properties": components, "description": "Flags to set, by component and name."});
        Ok(Description::new("node-settings", env!("CARGO_PKG_VERSION"))
            .kubeadm_kinds()
            .optional_variable("users", users::schema())
            .optional_variable("trustedCAs", trust::schema())
            .optional_variable("registryMirrors", mirrors::schema())
            .optional_variable("proxy", proxy::schema())
            .optional_variable("ntpServers", ntp_servers)
            .optional_variable("files", files)
            .optional_variable("extraArgs", extra_args))
    }

    fn generate(request: &mut Request) -> Result<()> {
        for template in &mut request.templates {
            proxy::configure(template)?;
            users::configure(template)?;
            trust::configure(template)?;
            mirrors::configure(template)?;
            add_ntp_servers(template)?;
            add_files(template)?;
            set_flags(template)?;
        }
        Ok(())
    }
}

fn add_ntp_servers(template: &mut Template) -> Result<()> {
    let servers: Vec<String> = template.variable("ntpServers")?.unwrap_or_default();
    if servers.is_empty() {
        return Ok(());
    }
    let mut kubeadm = template.edit_kubeadm()?;
    kubeadm.set("/ntp/enabled", true)?;
    kubeadm.append_missing("/ntp/servers", servers)
}

fn add_files(template: &mut Template) -> Result<()> {
    let files: Vec<Value> = template.variable("files")?.unwrap_or_default();
    let mut kubeadm = template.edit_kubeadm()?;
    files
        .iter()
        .try_for_each(|file| kubeadm.upsert("/files", "path", file))
}

fn set_flags(template: &mut Template) -> Result<()> {
    const INIT: &str = "/initConfiguration/nodeRegistration/kubeletExtraArgs";
    const JOIN: &str = "/joinConfiguration/nodeRegistration/kubeletExtraArgs";

    let extra_args: ExtraArgs = template.variable("extraArgs")?.unwrap_or_default();
    let is_control_plane = template.role() == Role::ControlPlane;
    let mut kubeadm = template.edit_kubeadm()?;
    for (component, flags) in &extra_args {
        let paths = match (component.as_str(), is_control_plane) {
            // The first control plane machine runs `kubeadm init`, and the others join it.
            ("kubelet", true) => vec![INIT.to_owned(), JOIN.to_owned()],
            ("kubelet", false) => vec![JOIN.to_owned()],
            (_, true) => vec![format!("/clusterConfiguration/{component}/extraArgs")],
            (_, false) => vec![],
        };
        for path in &paths {
            flags
                .iter()
                .try_for_each(|(name, value)| kubeadm.set_arg(path, name, value))?;
        }
    }
    Ok(())
}

capi_wasm_sdk::export!(NodeSettings);

#[cfg(test)]
mod tests;
