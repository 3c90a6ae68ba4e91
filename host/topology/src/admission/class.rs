//! Checks on a ClusterClass. Those on its variables, patches and naming templates are made as each is compiled.

use super::settings;
use crate::{api::ClassSpec, diagnostic::Report, version};

pub(crate) fn check(spec: &ClassSpec, report: &mut Report<'_>) {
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
