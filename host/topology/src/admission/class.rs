//! Checks on a ClusterClass. Those on its variables, patches and naming templates are made as each is compiled.

use super::settings;
use crate::{api::ClassSpec, diagnostic::Report, version};

pub(crate) fn check(spec: &ClassSpec, report: &mut Report<'_>) {
    for (pointer, reference) in spec.template_refs() {
        if reference
            .kind
            .strip_suffix("Template")
            .is_none_or(str::is_empty)
        {
            report.error(
                format!("{pointer}/kind"),
                format!(
                    "{:?} is not a template: its kind must end in \"Template\"",
                    reference.kind
                ),
            );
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
        let mut fail =
            |message: String| report.error(format!("/spec/kubernetesVersions/{index}"), message);
        let Ok(this) = version::parse(written).map_err(&mut fail) else {
            continue;
        };
        if let Some(previous) = previous.replace(this.clone()) {
            if !version::is_after(&this, &previous) {
                fail(format!(
                    "kubernetesVersions must ascend, but {written} follows v{previous}"
                ));
            } else if !matches!(this.minor.checked_sub(previous.minor), Some(0 | 1)) {
                fail(format!(
                    "kubernetesVersions skips a minor version between v{previous} and {written}"
                ));
            }
        }
    }
}
