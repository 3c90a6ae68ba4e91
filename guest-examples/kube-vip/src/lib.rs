//! Runs kube-vip on a kubeadm control plane, where it announces the control plane's endpoint by ARP.

mod pod;

use capi_wasm_sdk::{
    Context, Description, Module, Request, Result, Role, Settings, Template, Value, ensure, json,
};
use serde::Deserialize;

use crate::pod::Pod;

const VARIABLE: &str = "kubeVip";
const DEFAULT_IMAGE: &str = "ghcr.io/kube-vip/kube-vip:v1.0.4";
const DEFAULT_PORT: u64 = 6443;
const MANIFEST_PATH: &str = "/etc/kubernetes/manifests/kube-vip.yaml";
const SCRIPT_PATH: &str = "/etc/kube-vip/use-kubeconfig.sh";
/// From this version of Kubernetes on, `admin.conf` has no rights until `kubeadm init` has reached the endpoint.
const FIRST_WITH_SUPER_ADMIN: (u64, u64) = (1, 29);

#[derive(Deserialize)]
struct Wanted {
    address: Option<String>,
    port: Option<u64>,
    interface: Option<String>,
    image: Option<String>,
}

struct KubeVip;

impl Module for KubeVip {
    fn describe(_: &Settings) -> Result<Description> {
        Ok(Description::new("kube-vip", env!("CARGO_PKG_VERSION"))
            .optional_variable(VARIABLE, schema()))
    }

    fn generate(request: &mut Request) -> Result<()> {
        let mut endpoint = Value::Null;
        for template in &mut request.templates {
            // The infrastructure cluster comes before the control plane.
            match template.role() {
                Role::InfrastructureCluster => {
                    endpoint = template.spec()?["controlPlaneEndpoint"].clone()
                }
                Role::ControlPlane => configure(template, &endpoint)?,
                _ => {}
            }
        }
        Ok(())
    }
}

fn schema() -> Value {
    json!({"type": "object", "description": "Runs kube-vip on the control plane. An empty object takes every default.", "properties": {
        "address": {
            "type": "string", "maxLength": 253, "pattern": "^[A-Za-z0-9.:-]+$", "example": "192.0.2.10",
            "description": "The virtual IP, or a DNS name for it. By default, the host of the infrastructure cluster's endpoint.",
        },
        "port": {
            "type": "integer", "minimum": 1, "maximum": 65535,
            "description": "The API server's port. By default, kubeadm's bindPort, the endpoint's port, or 6443.",
        },
        "interface": {
            "type": "string", "maxLength": 15, "pattern": "^[A-Za-z0-9_.-]+$",
            "description": "The network interface for the address. By default, that of the default route.",
        },
        "image": {
            "type": "string", "maxLength": 512, "pattern": "^[A-Za-z0-9][A-Za-z0-9_.:/@-]*$",
            "description": format!("The image. By default, {DEFAULT_IMAGE}."),
        },
    }})
}

/// `endpoint` is the infrastructure cluster's `controlPlaneEndpoint`, or null.
fn configure(control_plane: &mut Template, endpoint: &Value) -> Result<()> {
    let Some(wanted) = control_plane.variable::<Wanted>(VARIABLE)? else {
        return Ok(());
    };
    ensure!(
        control_plane.is_kubeadm(),
        "{VARIABLE} needs a kubeadm control plane, and this is a {control_plane}"
    );
    let manifest = pod_for(&wanted, control_plane, endpoint)?.manifest()?;
    let needs_super_admin = version(control_plane)? >= FIRST_WITH_SUPER_ADMIN;

    let mut kubeadm = control_plane.edit_kubeadm()?;
    kubeadm.upsert("/files", "path", file(MANIFEST_PATH, &manifest))?;
    kubeadm.upsert("/files", "path", file(pod::HOSTS_PATH, pod::HOSTS))?;
    if needs_super_admin {
        kubeadm.upsert(
            "/files",
            "path",
            file(SCRIPT_PATH, include_str!("use-kubeconfig.sh")),
        )?;
        kubeadm.append_missing(
            "/preKubeadmCommands",
            [format!("sh {SCRIPT_PATH} super-admin.conf")],
        )?;
        // This comes last, because the address is gone for a moment while the pod restarts.
        kubeadm.append_missing(
            "/postKubeadmCommands",
            [format!("sh {SCRIPT_PATH} admin.conf")],
        )?;
    }
    Ok(())
}

fn pod_for<'a>(
    wanted: &'a Wanted,
    control_plane: &Template,
    endpoint: &'a Value,
) -> Result<Pod<'a>> {
    let host = endpoint["host"].as_str().filter(|host| !host.is_empty());
    let address = wanted.address.as_deref().or(host).with_context(|| {
        format!("the infrastructure cluster has no controlPlaneEndpoint.host; set {VARIABLE}.address, or put this patch after the one that sets the endpoint")
    })?;
    let bind_port = &control_plane.kubeadm()?["initConfiguration"]["localAPIEndpoint"]["bindPort"];
    let ports = [wanted.port, bind_port.as_u64(), endpoint["port"].as_u64()];
    // Templates write 0 for a port that is not set.
    let port = ports.into_iter().flatten().find(|port| *port != 0);
    Ok(Pod {
        address,
        port: port.unwrap_or(DEFAULT_PORT),
        interface: wanted.interface.as_deref(),
        image: wanted.image.as_deref().unwrap_or(DEFAULT_IMAGE),
    })
}

/// The major and minor version of the control plane's machines. In an upgrade the topology's version is ahead of it,
/// and following that would replace the machines twice.
fn version(control_plane: &Template) -> Result<(u64, u64)> {
    let version = control_plane
        .builtins()?
        .control_plane
        .unwrap_or_default()
        .version;
    let mut numbers = version.trim_start_matches('v').split('.');
    let mut next = || numbers.next()?.parse::<u64>().ok();
    next()
        .zip(next())
        .with_context(|| format!("the control plane's version {version:?} is not like v1.33.1"))
}

fn file(path: &str, content: &str) -> Value {
    json!({"path": path, "owner": "root:root", "permissions": "0644", "content": content})
}

capi_wasm_sdk::export!(KubeVip);

#[cfg(test)]
mod tests;
