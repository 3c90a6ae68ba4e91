//! Checks on the settings that classes and Clusters share.

use serde_json::{Value, json};

use crate::{
    Code,
    api::{ObjectMeta, Settings},
    diagnostic::Report,
    json::{items, text},
};

const MIN_NODE_STARTUP_SECONDS: i64 = 30;

pub(super) fn check(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let ObjectMeta {
        labels,
        annotations,
    } = &settings.metadata;
    for violation in
        capi_kinds::labels_and_annotations_violations(json!(labels), json!(annotations))
    {
        report.error(format!("{at}{}", violation.pointer), violation.message);
    }

    let health = &settings.health_check;
    let startup = health
        .checks
        .get("nodeStartupTimeoutSeconds")
        .and_then(Value::as_i64);
    if startup.is_some_and(|seconds| seconds != 0 && seconds < MIN_NODE_STARTUP_SECONDS) {
        let message = format!(
            "the node startup timeout must be at least {MIN_NODE_STARTUP_SECONDS} seconds, or 0 to turn it off"
        );
        report.error(
            format!("{at}/healthCheck/checks/nodeStartupTimeoutSeconds"),
            message,
        );
    }

    let rolling = |key: &str| {
        settings
            .rollout
            .strategy
            .as_ref()?
            .get("rollingUpdate")?
            .get(key)
    };
    let (surge, unavailable) = (rolling("maxSurge"), rolling("maxUnavailable"));
    let trigger = health
        .remediation
        .get("triggerIf")
        .and_then(|trigger| trigger.get("unhealthyLessThanOrEqualTo"));
    let amounts = [
        ("/rollout/strategy/rollingUpdate/maxSurge", surge),
        (
            "/rollout/strategy/rollingUpdate/maxUnavailable",
            unavailable,
        ),
        (
            "/healthCheck/remediation/maxInFlight",
            health.remediation.get("maxInFlight"),
        ),
        (
            "/healthCheck/remediation/triggerIf/unhealthyLessThanOrEqualTo",
            trigger,
        ),
    ];
    for (pointer, amount) in amounts {
        let is_percentage = |text: &str| {
            text.strip_suffix('%')
                .is_some_and(|number| number.parse::<i64>().is_ok())
        };
        if let Some(amount) =
            amount.filter(|amount| amount.as_str().is_some_and(|text| !is_percentage(text)))
        {
            let message = format!("{amount} is neither a number nor a percentage such as \"20%\"");
            report.error(format!("{at}{pointer}"), message);
        }
    }
    check_converted(settings, at, report);
    if [surge, unavailable] == [Some(&json!(0)); 2] {
        report.error(
            format!("{at}/rollout/strategy/rollingUpdate"),
            "maxSurge and maxUnavailable cannot both be 0",
        );
    }

    for (index, taint) in settings.taints.iter().flatten().enumerate() {
        let (key, pointer) = (text(&taint["key"]), format!("{at}/taints/{index}/key"));
        if is_reserved_taint(key) {
            report.error(
                &pointer,
                format!("the taint key {key:?} is reserved for Kubernetes or Cluster API"),
            );
        }
        for violation in capi_kinds::label_violations(key, "") {
            report.error(
                &pointer,
                format!(
                    "a taint key must be valid as a label key: {}",
                    violation.message
                ),
            );
        }
    }
}

/// v1beta1 admits values that the schemas of the generated v1beta2 objects refuse.
fn check_converted(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let health = &settings.health_check;
    if let Some(reference) = health.remediation.get("templateRef") {
        for field in ["apiVersion", "kind", "name"]
            .into_iter()
            .filter(|field| reference.get(field).is_none())
        {
            let message = format!("the remediation template's {field} is missing");
            report.add(
                format!("{at}/healthCheck/remediation/templateRef"),
                Code::FailsLater.error(message),
            );
        }
    }
    for list in ["unhealthyNodeConditions", "unhealthyMachineConditions"] {
        for (index, condition) in health
            .checks
            .get(list)
            .into_iter()
            .flat_map(items)
            .enumerate()
        {
            if condition["timeoutSeconds"]
                .as_i64()
                .is_some_and(i64::is_negative)
            {
                let pointer = format!("{at}/healthCheck/checks/{list}/{index}/timeoutSeconds");
                report.add(
                    pointer,
                    Code::FailsLater.error("a timeout cannot be negative"),
                );
            }
        }
    }
}

fn is_reserved_taint(key: &str) -> bool {
    match key.split_once('/') {
        Some(("node.cluster.x-k8s.io", name)) => {
            matches!(name, "uninitialized" | "outdated-revision")
        }
        Some(("node.kubernetes.io", name)) => name != "out-of-service",
        Some(("node-role.kubernetes.io", name)) => name == "master",
        Some((prefix, _)) => prefix == "node.cloudprovider.kubernetes.io",
        None => false,
    }
}
