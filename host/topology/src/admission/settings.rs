//! Checks on the settings that classes and Clusters share.

use serde_json::{Value, json};

use crate::{
    api::Settings,
    diagnostic::Report,
    json::{items, text},
};

const MIN_NODE_STARTUP_SECONDS: i64 = 30;

pub(super) fn check(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let metadata = &settings.metadata;
    if !metadata.labels.is_empty() || !metadata.annotations.is_empty() {
        let object =
            json!({"metadata": {"name": "any", "labels": metadata.labels, "annotations": metadata.annotations}});
        for violation in capi_kinds::metadata_violations(&object) {
            report.error(format!("{at}{}", violation.pointer), violation.message);
        }
    }

    let health = &settings.health_check;
    let startup = health.checks.get("nodeStartupTimeoutSeconds").and_then(Value::as_i64);
    if startup.is_some_and(|seconds| seconds != 0 && seconds < MIN_NODE_STARTUP_SECONDS) {
        let message = format!(
            "the node startup timeout must be at least {MIN_NODE_STARTUP_SECONDS} seconds, or 0 to turn it off"
        );
        report.error(format!("{at}/healthCheck/checks/nodeStartupTimeoutSeconds"), message);
    }

    let rolling = &settings.rollout.strategy.as_ref().unwrap_or_default()["rollingUpdate"];
    let remediation = |key| health.remediation.get(key).unwrap_or_default();
    let amounts = [
        ("/rollout/strategy/rollingUpdate/maxSurge", &rolling["maxSurge"]),
        ("/rollout/strategy/rollingUpdate/maxUnavailable", &rolling["maxUnavailable"]),
        ("/healthCheck/remediation/maxInFlight", remediation("maxInFlight")),
        (
            "/healthCheck/remediation/triggerIf/unhealthyLessThanOrEqualTo",
            &remediation("triggerIf")["unhealthyLessThanOrEqualTo"],
        ),
    ];
    for (pointer, amount) in amounts {
        let is_percentage = |text: &str| text.strip_suffix('%').is_some_and(|number| number.parse::<i64>().is_ok());
        if amount.as_str().is_some_and(|text| !is_percentage(text)) {
            report.error(
                format!("{at}{pointer}"),
                format!("{amount} is neither a number nor a percentage such as \"20%\""),
            );
        }
    }
    check_converted(settings, at, report);
    if rolling["maxSurge"] == 0 && rolling["maxUnavailable"] == 0 {
        report.error(format!("{at}/rollout/strategy/rollingUpdate"), "maxSurge and maxUnavailable cannot both be 0");
    }

    for (index, taint) in items(settings.taints.as_ref().unwrap_or_default()).iter().enumerate() {
        let (key, pointer) = (text(&taint["key"]), format!("{at}/taints/{index}/key"));
        if is_reserved_taint(key) {
            report.error(&pointer, format!("the taint key {key:?} is reserved for Kubernetes or Cluster API"));
        }
        for violation in capi_kinds::metadata_violations(&json!({"metadata": {"name": "any", "labels": {key: ""}}})) {
            report.error(&pointer, format!("a taint key must be valid as a label key: {}", violation.message));
        }
    }
}

/// v1beta1 admits values that the schemas of the generated v1beta2 objects refuse.
fn check_converted(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let health = &settings.health_check;
    if let Some(reference) = health.remediation.get("templateRef") {
        for field in ["apiVersion", "kind", "name"].into_iter().filter(|field| reference.get(field).is_none()) {
            let message = format!("the remediation template's {field} is missing");
            report.error(format!("{at}/healthCheck/remediation/templateRef"), message);
        }
    }
    for list in ["unhealthyNodeConditions", "unhealthyMachineConditions"] {
        for (index, condition) in items(health.checks.get(list).unwrap_or_default()).iter().enumerate() {
            if condition["timeoutSeconds"].as_i64().is_some_and(i64::is_negative) {
                let pointer = format!("{at}/healthCheck/checks/{list}/{index}/timeoutSeconds");
                report.error(pointer, "a timeout cannot be negative");
            }
        }
    }
}

fn is_reserved_taint(key: &str) -> bool {
    match key.split_once('/') {
        Some(("node.cluster.x-k8s.io", name)) => matches!(name, "uninitialized" | "outdated-revision"),
        Some(("node.kubernetes.io", name)) => name != "out-of-service",
        Some(("node-role.kubernetes.io", name)) => name == "master",
        Some((prefix, _)) => prefix == "node.cloudprovider.kubernetes.io",
        None => false,
    }
}
