//! Checks on a Cluster, alone and against its class.

use std::net::IpAddr;

use serde_json::Value;

use super::settings;
use crate::{
    Class, Cluster, Code, WorkerKind,
    api::{Settings, WorkerTopology},
    diagnostic::{Report, some_of, suggestion},
    json::{self, items, text},
    keys, version,
};

/// Without its class, as far as that goes.
pub(crate) fn check(cluster: &Cluster, class: Option<&Class>, report: &mut Report<'_>) {
    for violation in capi_kinds::label_violations("name", &cluster.key().name) {
        report.error(
            "/metadata/name",
            format!(
                "a Cluster's name must be valid as a label value: {}",
                violation.message
            ),
        );
    }
    check_network(&cluster.object()["spec"]["clusterNetwork"], report);
    check_version(&cluster.spec.topology.version, class, report);
    if cluster.upgrade_concurrency().is_none() {
        let pointer = json::child("/metadata/annotations", keys::UPGRADE_CONCURRENCY);
        report.error(
            pointer,
            "the upgrade concurrency must be a whole number, 1 or more",
        );
    }

    let (at, control_plane) = (
        "/spec/topology/controlPlane",
        &cluster.spec.topology.control_plane.settings,
    );
    settings::check(control_plane, at, report);
    if let Some(class) = class {
        check_health_check_exists(
            control_plane,
            &class.spec.control_plane.settings,
            at,
            report,
        );
        if control_plane.health_check.is_defined() && class.spec.machine_template().is_none() {
            let message =
                "the class's control plane has no machineInfrastructure, so no machines to check";
            report.error(format!("{at}/healthCheck"), message);
        }
    }

    for (kind, pointer, worker) in cluster.spec.topology.workers.iter() {
        let at = format!("/spec/topology{pointer}");
        settings::check(&worker.settings, &at, report);
        // v1beta1 admits any name, though it becomes a part of objects' names.
        if !worker
            .name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
        {
            let message = format!(
                "the name {:?} may hold only lower-case letters, digits, '-' and '.'",
                worker.name
            );
            report.add(format!("{at}/name"), Code::FailsLater.error(message));
        }
        let from_class =
            class.and_then(|class| settings_of_class(kind, worker, class, &at, report));
        from_class.iter().for_each(|settings| {
            check_health_check_exists(&worker.settings, settings, &at, report)
        });
        let is_autoscaled = |settings: &Settings| {
            [keys::AUTOSCALER_MIN, keys::AUTOSCALER_MAX]
                .iter()
                .any(|key| settings.metadata.annotations.contains_key(*key))
        };
        if kind == WorkerKind::Deployment
            && worker.replicas.is_some()
            && from_class
                .into_iter()
                .chain([&worker.settings])
                .any(is_autoscaled)
        {
            let message = format!(
                "{:?} cannot set replicas: it or its class has autoscaler annotations",
                worker.name
            );
            report.error(format!("{at}/replicas"), message);
        }
    }
}

fn settings_of_class<'a>(
    kind: WorkerKind,
    worker: &WorkerTopology,
    class: &'a Class,
    at: &str,
    report: &mut Report<'_>,
) -> Option<&'a Settings> {
    let found = class.spec.worker_class(kind, &worker.class);
    if found.is_none() {
        let help = suggestion(
            &worker.class,
            class
                .spec
                .workers
                .of(kind)
                .iter()
                .map(|known| known.class.as_str()),
        );
        let message = format!(
            "{} has no {} class {:?}, which {:?} uses",
            class.key,
            kind.kind(),
            worker.class,
            worker.name
        );
        report.add(
            format!("{at}/class"),
            Code::InvalidCluster.error(message).help(help),
        );
    }
    found.map(|worker_class| &worker_class.settings)
}

fn check_health_check_exists(own: &Settings, class: &Settings, at: &str, report: &mut Report<'_>) {
    if own.health_check.enabled == Some(true)
        && !own.health_check.is_defined()
        && !class.health_check.is_defined()
    {
        let message =
            "the health check is enabled, but neither the Cluster nor its class defines one";
        report.error(format!("{at}/healthCheck/enabled"), message);
    }
}

fn check_network(network: &Value, report: &mut Report<'_>) {
    for range in ["pods", "services"] {
        for (index, block) in items(&network[range]["cidrBlocks"]).iter().enumerate() {
            if !is_cidr(text(block)) {
                report.error(
                    format!("/spec/clusterNetwork/{range}/cidrBlocks/{index}"),
                    format!("{block} is not a CIDR block"),
                );
            }
        }
    }
}

fn is_cidr(block: &str) -> bool {
    let Some((address, bits)) = block.split_once('/') else {
        return false;
    };
    let (Ok(address), Ok(length)) = (address.parse::<IpAddr>(), bits.parse::<u8>()) else {
        return false;
    };
    !bits.starts_with('+') && length <= if address.is_ipv4() { 32 } else { 128 }
}

fn check_version(written: &str, class: Option<&Class>, report: &mut Report<'_>) {
    const POINTER: &str = "/spec/topology/version";
    // 1.13 admits some other suffixes, but then refuses every update to the Cluster, its own controller's included.
    let is_valid = version::Version::parse(written.strip_prefix('v').unwrap_or(written)).is_ok();
    if !is_valid {
        report.error(
            POINTER,
            format!("the version {written:?} is not a semantic version such as v1.33.1"),
        );
    } else if let Some(class) = class
        && let allowed @ [_, ..] = class.kubernetes_versions()
        && !allowed.iter().any(|version| version == written)
    {
        let error = Code::InvalidCluster.error(format!(
            "{written} is not among the kubernetesVersions of {}",
            class.key
        ));
        report.add(POINTER, error.help(format!("it has {}", some_of(allowed))));
    }
}
