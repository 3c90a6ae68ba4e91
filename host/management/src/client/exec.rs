//! A kubeconfig's exec plugin.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

/// Credentials are renewed this long before they run out, or halfway if they are shorter.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// The plugin is not run if the kubeconfig also has a token or a password.
pub(super) fn is_needed(user: &AuthInfo) -> bool {
    user.exec.is_some()
        && user.token.is_none()
        && user.token_file.is_none()
        && user.username.is_none()
}

/// Replaces the user's plugin by the credentials that it gives. Returns the time at which to run it again.
pub(super) fn log_in(user: &mut AuthInfo) -> Result<Option<Timestamp>, String> {
    let Some(plugin) = user.exec.take() else {
        return Ok(None);
    };
    let Some(program) = &plugin.command else {
        return Err("its exec plugin has no command".to_owned());
    };
    let credential = run(program, &plugin)?;
    let field = |name: &str| {
        let text = credential["status"][name].as_str();
        text.filter(|text| !text.is_empty())
    };

    let token = field("token");
    let identity = field("clientCertificateData").zip(field("clientKeyData"));
    if token.is_none() && identity.is_none() {
        return Err(format!(
            "its exec plugin {program} printed no ExecCredential with a token or a certificate"
        ));
    }
    user.token = token.map(Into::into);
    if let Some((certificate, key)) = identity {
        user.client_certificate_data = Some(STANDARD.encode(certificate));
        user.client_key_data = Some(STANDARD.encode(key).into());
    }

    let Some(expiry) = field("expirationTimestamp") else {
        return Ok(None);
    };
    let expiry: Timestamp = expiry.parse().map_err(|error| {
        format!("its exec plugin {program} gave a bad expirationTimestamp: {error}")
    })?;
    let lifetime = expiry.duration_since(Timestamp::now());
    Ok(Some(expiry - MARGIN.min(lifetime / 2)))
}

/// Gives the ExecCredential that the plugin prints, or null if it prints something else.
fn run(program: &str, plugin: &ExecConfig) -> Result<Value, String> {
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut exec_info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if plugin.provide_cluster_info {
        exec_info["spec"]["cluster"] = json!(plugin.cluster);
    }

    let mut command = Command::new(program);
    command.args(plugin.args.as_deref().unwrap_or_default());
    for variable in plugin.env.as_deref().unwrap_or_default() {
        if let Some(name) = variable.get("name")
            && let Some(value) = variable.get("value")
        {
            command.env(name, value);
        }
    }
    command.env("KUBERNETES_EXEC_INFO", exec_info.to_string());
    command.stderr(Stdio::inherit());
    if is_interactive {
        command.stdin(Stdio::inherit());
    } else {
        command.stdin(Stdio::null());
    }

    let output = command.output().map_err(|error| {
        let message = format!("cannot run its exec plugin {program}: {error}");
        match &plugin.install_hint {
            Some(hint) => format!("{message}; {hint}"),
            None => message,
        }
    })?;
    if !output.status.success() {
        let status = output.status;
        return Err(format!("its exec plugin {program} failed ({status})"));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    Ok(capi_yaml::value(&printed).unwrap_or_default())
}
