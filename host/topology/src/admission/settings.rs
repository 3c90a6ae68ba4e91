//! Checks on the settings that classes and Clusters share.

use serde_json::{Value, json};

use crate::{
    Code,
    api::{HealthCheck, ObjectMeta, Settings},
    diagnostic::Report,
    json::{items, text},
};

const MIN_NODE_STARTUP_SECONDS: i64 = 30;

pub(super) fn check(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let health_check = &settings.health_check;
    check_metadata(&settings.metadata, at, report);
    check_node_startup_timeout(health_check, at, report);
    check_numbers_or_percentages(settings, at, report);
    check_remediation_template(health_check, at, report);
    check_condition_timeouts(health_check, at, report);
    check_expressions(health_check, at, report);
    check_rollout_can_start(settings, at, report);
    check_taints(settings, at, report);
}

fn check_metadata(metadata: &ObjectMeta, at: &str, report: &mut Report<'_>) {
    let labels = json!(metadata.labels);
    let annotations = json!(metadata.annotations);
    for violation in capi_kinds::labels_and_annotations_violations(labels, annotations) {
        report.error(format!("{at}{}", violation.pointer), violation.message);
    }
}

fn check_node_startup_timeout(health_check: &HealthCheck, at: &str, report: &mut Report<'_>) {
    let timeout = health_check.checks.get("nodeStartupTimeoutSeconds");
    let Some(seconds) = timeout.and_then(Value::as_i64) else {
        return;
    };
    if seconds != 0 && seconds < MIN_NODE_STARTUP_SECONDS {
        let pointer = format!("{at}/healthCheck/checks/nodeStartupTimeoutSeconds");
        let message = format!(
            "the node startup timeout must be at least {MIN_NODE_STARTUP_SECONDS} seconds, or 0 to turn it off"
        );
        report.error(pointer, message);
    }
}

/// Checks the fields that are an `IntOrString` in Go, in which a string must be a percentage.
fn check_numbers_or_percentages(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let mut check = |pointer: &str, amount: &Value| {
        if amount.is_string() && !is_percentage(text(amount)) {
            let message = format!("{amount} is neither a number nor a percentage such as \"20%\"");
            report.error(format!("{at}{pointer}"), message);
        }
    };
    for field in ["maxSurge", "maxUnavailable"] {
        let pointer = format!("/rollout/strategy/rollingUpdate/{field}");
        check(&pointer, &rolling_update(settings)[field]);
    }
    let remediation = &settings.health_check.remediation;
    if let Some(amount) = remediation.get("maxInFlight") {
        check("/healthCheck/remediation/maxInFlight", amount);
    }
    if let Some(trigger) = remediation.get("triggerIf") {
        let pointer = "/healthCheck/remediation/triggerIf/unhealthyLessThanOrEqualTo";
        check(pointer, &trigger["unhealthyLessThanOrEqualTo"]);
    }
}

fn is_percentage(text: &str) -> bool {
    text.strip_suffix('%')
        .is_some_and(|number| number.parse::<i64>().is_ok())
}

/// Null if the settings have none.
fn rolling_update(settings: &Settings) -> &Value {
    match &settings.rollout.strategy {
        Some(strategy) => &strategy["rollingUpdate"],
        None => &Value::Null,
    }
}

/// v1beta1 admits an incomplete reference, but the schema of the generated v1beta2 health check refuses it.
fn check_remediation_template(health_check: &HealthCheck, at: &str, report: &mut Report<'_>) {
    let Some(reference) = health_check.remediation.get("templateRef") else {
        return;
    };
    for field in ["apiVersion", "kind", "name"] {
        if reference.get(field).is_none() {
            let pointer = format!("{at}/healthCheck/remediation/templateRef");
            let message = format!("the remediation template's {field} is missing");
            report.add(pointer, Code::FailsLater.error(message));
        }
    }
}

/// v1beta1 admits a negative timeout, but the schema of the generated v1beta2 health check refuses it.
fn check_condition_timeouts(health_check: &HealthCheck, at: &str, report: &mut Report<'_>) {
    for list in ["unhealthyNodeConditions", "unhealthyMachineConditions"] {
        let Some(conditions) = health_check.checks.get(list) else {
            continue;
        };
        for (index, condition) in items(conditions).iter().enumerate() {
            let seconds = condition["timeoutSeconds"].as_i64().unwrap_or(0);
            if seconds < 0 {
                let pointer = format!("{at}/healthCheck/checks/{list}/{index}/timeoutSeconds");
                report.add(
                    pointer,
                    Code::FailsLater.error("a timeout cannot be negative"),
                );
            }
        }
    }
}

fn check_expressions(health_check: &HealthCheck, at: &str, report: &mut Report<'_>) {
    let Some(entries) = health_check.checks.get("unhealthyExpressions") else {
        return;
    };
    for (index, entry) in items(entries).iter().enumerate() {
        if let Err(cause) = capi_schema::check_health_expression(text(&entry["expression"])) {
            let pointer =
                format!("{at}/healthCheck/checks/unhealthyExpressions/{index}/expression");
            report.error(pointer, format!("the expression does not compile: {cause}"));
        }
    }
}

fn check_rollout_can_start(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let rolling_update = rolling_update(settings);
    if rolling_update["maxSurge"] == 0 && rolling_update["maxUnavailable"] == 0 {
        let pointer = format!("{at}/rollout/strategy/rollingUpdate");
        report.error(pointer, "maxSurge and maxUnavailable cannot both be 0");
    }
}

fn check_taints(settings: &Settings, at: &str, report: &mut Report<'_>) {
    let taints = settings.taints.as_deref().unwrap_or_default();
    for (index, taint) in taints.iter().enumerate() {
        let key = text(&taint["key"]);
        let pointer = format!("{at}/taints/{index}/key");
        if is_reserved_taint(key) {
            let message =
                format!("the taint key {key:?} is reserved for Kubernetes or Cluster API");
            report.error(&pointer, message);
        }
        for violation in capi_kinds::label_violations(key, "") {
            let message = format!(
                "a taint key must be valid as a label key: {}",
                violation.message
            );
            report.error(&pointer, message);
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
