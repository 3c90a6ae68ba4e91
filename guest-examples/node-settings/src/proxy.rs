//! A systemd drop-in that sends containerd's image pulls through a proxy.

use capi_wasm_sdk::{Result, Template, Value, builtins::Network, json};
use serde::Deserialize;

use crate::boot;

const DROP_IN: &str = "/etc/systemd/system/containerd.service.d/http-proxy.conf";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Proxy {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    #[serde(default)]
    no_proxy: Vec<String>,
}

pub(crate) fn schema() -> Value {
    // Without white space, quotes and backslashes, no value can leave its line of the drop-in.
    let word = json!({"type": "string", "pattern": r#"^[^\s"\\]+$"#});
    json!({"type": "object", "description": "The proxy through which containerd pulls images.", "properties": {
        "httpProxy": word, "httpsProxy": word, "noProxy": {"type": "array", "items": word},
    }})
}

pub(crate) fn configure(template: &mut Template) -> Result<()> {
    let proxy = template.variable::<Proxy>("proxy")?;
    let Some(proxy) =
        proxy.filter(|proxy| proxy.http_proxy.is_some() || proxy.https_proxy.is_some())
    else {
        return Ok(());
    };
    let content = drop_in(proxy, template.builtins()?.cluster.network);
    let mut kubeadm = template.edit_kubeadm()?;
    // A proxy's URL may hold a password.
    boot::write_file(&mut kubeadm, DROP_IN, "0600", &content)?;
    boot::run_first(&mut kubeadm, boot::RESTART_CONTAINERD)
}

fn drop_in(proxy: Proxy, network: Network) -> String {
    let domain = format!(
        ".{}",
        network.service_domain.as_deref().unwrap_or("cluster.local")
    );
    let local = vec![
        "localhost".into(),
        "127.0.0.1".into(),
        ".svc".into(),
        domain,
    ];
    let no_proxy = [local, network.pods, network.services, proxy.no_proxy]
        .concat()
        .join(",");

    let mut content = String::from("[Service]\n");
    for (name, value) in [
        ("HTTP_PROXY", proxy.http_proxy),
        ("HTTPS_PROXY", proxy.https_proxy),
        ("NO_PROXY", Some(no_proxy)),
    ] {
        if let Some(value) = value {
            // systemd reads a single % as a specifier.
            content += &format!("Environment=\"{name}={}\"\n", value.replace('%', "%%"));
        }
    }
    content
}
