//! Checks on a ClusterClass. Those on its variables, patches and naming templates are made as each is compiled.

use super::settings;
use crate::{Code, Release, api::ClassSpec, diagnostic::Report, json::is_hollow, version};

pub(crate) fn check(spec: &ClassSpec, release: Release, report: &mut Report<'_>) {
    for (pointer, reference) in spec.template_refs() {
        let kind = &reference.kind;
        let is_template = kind.ends_with("Template") && kind != "Template";
        if !is_template {
            let message = format!("{kind:?} is not a template: its kind must end in \"Template\"");
            report.error(format!("{pointer}/kind"), message);
        }
    }

    settings::check(&spec.control_plane.settings, "/spec/controlPlane", report);
    if spec.control_plane.settings.health_check.is_defined() && spec.machine_template().is_none() {
        report.error(
            "/spec/controlPlane/healthCheck",
            "a control plane without machineInfrastructure has no machines to check",
        );
    }
    for (_, pointer, worker) in spec.workers.iter() {
        settings::check(&worker.settings, &format!("/spec{pointer}"), report);
    }
    check_versions(&spec.kubernetes_versions, report);
    if release < Release::V1_15 {
        check_rules_of_lists(spec, report);
    }
}

/// Before 1.15, Cluster API takes a variable's schema for that of a whole object, and then cannot type a list's rules.
fn check_rules_of_lists(spec: &ClassSpec, report: &mut Report<'_>) {
    const RULES: &str = "x-kubernetes-validations";
    for (index, variable) in spec.variables.iter().enumerate() {
        let schema = &variable.schema.open_api_v3_schema;
        if schema["type"] != "array" || is_hollow(&schema[RULES]) {
            continue;
        }
        let message = format!(
            "variable {:?}: {RULES} at the top of a list needs --cluster-api 1.15",
            variable.name
        );
        let help = "put the rules on its items, or the list inside an object".to_owned();
        let pointer = format!("/spec/variables/{index}/schema/openAPIV3Schema/{RULES}");
        report.add(pointer, Code::InvalidDefinition.error(message).help(help));
    }
}

fn check_versions(versions: &[String], report: &mut Report<'_>) {
    let mut previous = None;
    for (index, written) in versions.iter().enumerate() {
        let at = format!("/spec/kubernetesVersions/{index}");
        let version = match version::parse(written) {
            Ok(version) => version,
            Err(message) => {
                report.error(at, message);
                continue;
            }
        };
        if let Some(previous) = &previous {
            if !version::is_after(&version, previous) {
                let message =
                    format!("kubernetesVersions must ascend, but {written} follows v{previous}");
                report.error(at, message);
            } else if !matches!(version.minor.checked_sub(previous.minor), Some(0 | 1)) {
                let message = format!(
                    "kubernetesVersions skips a minor version between v{previous} and {written}"
                );
                report.error(at, message);
            }
        }
        previous = Some(version);
    }
}
