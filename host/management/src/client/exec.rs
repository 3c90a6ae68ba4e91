//! A kubeconfig's exec plugin.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecInteractiveMode};
use serde_json::{Value, json};

/// Credentials are renewed this long before they run out, or halfway if they are shorter.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// A token or password in the kubeconfig comes first.
pub(super) fn is_needed(user: &AuthInfo) -> bool {
    user.exec.is_some()
        && user.token.is_none()
        && user.token_file.is_none()
        && user.username.is_none()
}

/// Puts what the plugin gives in the plugin's place, and returns when to ask again.
pub(super) fn log_in(user: &mut AuthInfo) -> Result<Option<Timestamp>, String> {
    let Some(plugin) = user.exec.take() else {
        return Ok(None);
    };
    let program = plugin
        .command
        .as_deref()
        .ok_or("its exec plugin has no command")?;
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut question = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if plugin.provide_cluster_info {
        question["spec"]["cluster"] = json!(plugin.cluster);
    }
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(
            plugin
                .env
                .iter()
                .flatten()
                .filter_map(|entry| entry.get("name").zip(entry.get("value"))),
        )
        .env("KUBERNETES_EXEC_INFO", question.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stderr(Stdio::inherit())
        .output();
    let hint = plugin
        .install_hint
        .map(|hint| format!("; {hint}"))
        .unwrap_or_default();
    let output =
        output.map_err(|error| format!("cannot run its exec plugin {program}: {error}{hint}"))?;
    if !output.status.success() {
        return Err(format!(
            "its exec plugin {program} failed ({})",
            output.status
        ));
    }

    let answer: Value =
        capi_yaml::value(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
    let field = |name: &str| {
        answer["status"][name]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let identity = field("clientCertificateData").zip(field("clientKeyData"));
    if identity.is_none() && field("token").is_none() {
        return Err(format!(
            "its exec plugin {program} printed no ExecCredential with a token or a certificate"
        ));
    }
    user.token = field("token").map(Into::into);
    if let Some((certificate, key)) = identity {
        user.client_certificate_data = Some(STANDARD.encode(certificate));
        user.client_key_data = Some(STANDARD.encode(key).into());
    }
    let expiry = field("expirationTimestamp")
        .map(str::parse::<Timestamp>)
        .transpose();
    let expiry = expiry.map_err(|error| {
        format!("its exec plugin {program} gave a bad expirationTimestamp: {error}")
    })?;
    Ok(expiry.map(|expiry| expiry - MARGIN.min(expiry.duration_since(Timestamp::now()) / 2)))
}
