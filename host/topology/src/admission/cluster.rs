//! Checks on a Cluster, alone and against its class.

use std::net::IpAddr;

use serde_json::Value;

use super::{features, settings, worker_version};
use crate::{
    Class, Cluster, Code, Diagnostic, WorkerKind,
    api::{Settings, WorkerTopology},
    diagnostic::{Report, some_of, suggestion},
    json::{self, items, text},
    keys, version,
};

/// If there is no class, only the checks that need none are made.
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
    if let Some(class) = class {
        features::check_release(cluster.object(), class.release, report);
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

    check_control_plane(&cluster.spec.topology.control_plane.settings, class, report);
    for (kind, pointer, worker) in cluster.spec.topology.workers.iter() {
        let at = format!("/spec/topology{pointer}");
        check_worker(kind, worker, class, &at, report);
        if let Some(message) = worker_version::refusal(worker, cluster, class) {
            report.error(format!("{at}/version"), message);
        }
    }
}

fn check_control_plane(own: &Settings, class: Option<&Class>, report: &mut Report<'_>) {
    let at = "/spec/topology/controlPlane";
    settings::check(own, at, report);
    let Some(class) = class else {
        return;
    };
    check_health_check_exists(own, &class.spec.control_plane.settings, at, report);
    if own.health_check.is_defined() && class.spec.machine_template().is_none() {
        let message =
            "the class's control plane has no machineInfrastructure, so no machines to check";
        report.error(format!("{at}/healthCheck"), message);
    }
}

fn check_worker(
    kind: WorkerKind,
    worker: &WorkerTopology,
    class: Option<&Class>,
    at: &str,
    report: &mut Report<'_>,
) {
    let name = &worker.name;
    settings::check(&worker.settings, at, report);
    // v1beta1 admits any name, though it becomes a part of objects' names.
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    if !name.chars().all(is_allowed) {
        let message =
            format!("the name {name:?} may hold only lower-case letters, digits, '-' and '.'");
        report.add(format!("{at}/name"), Code::FailsLater.error(message));
    }

    let mut is_autoscaled = has_autoscaler_annotation(&worker.settings);
    if let Some(class) = class {
        if let Some(worker_class) = class.spec.worker_class(kind, &worker.class) {
            check_health_check_exists(&worker.settings, &worker_class.settings, at, report);
            is_autoscaled |= has_autoscaler_annotation(&worker_class.settings);
        } else {
            report.add(
                format!("{at}/class"),
                unknown_worker_class(kind, worker, class),
            );
        }
    }
    if kind == WorkerKind::Deployment && worker.replicas.is_some() && is_autoscaled {
        let message =
            format!("{name:?} cannot set replicas: it or its class has autoscaler annotations");
        report.error(format!("{at}/replicas"), message);
    }
}

fn has_autoscaler_annotation(settings: &Settings) -> bool {
    let annotations = &settings.metadata.annotations;
    annotations.contains_key(keys::AUTOSCALER_MIN) || annotations.contains_key(keys::AUTOSCALER_MAX)
}

fn unknown_worker_class(kind: WorkerKind, worker: &WorkerTopology, class: &Class) -> Diagnostic {
    let message = format!(
        "{} has no {} class {:?}, which {:?} uses",
        class.key,
        kind.kind(),
        worker.class,
        worker.name
    );
    let help = suggestion(&worker.class, class.worker_classes(kind));
    Code::InvalidCluster.error(message).help(help)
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
    let Ok(address) = address.parse::<IpAddr>() else {
        return false;
    };
    let Ok(length) = bits.parse::<u8>() else {
        return false;
    };
    let max_length = if address.is_ipv4() { 32 } else { 128 };
    // Rust reads a number with a plus sign, and Go does not here.
    !bits.starts_with('+') && length <= max_length
}

fn check_version(written: &str, class: Option<&Class>, report: &mut Report<'_>) {
    const POINTER: &str = "/spec/topology/version";
    // 1.13 admits some other suffixes, but then refuses every update to the Cluster, its own controller's included.
    let bare = written.strip_prefix('v').unwrap_or(written);
    if version::Version::parse(bare).is_err() {
        let message = format!("the version {written:?} is not a semantic version such as v1.33.1");
        report.error(POINTER, message);
        return;
    }
    let Some(class) = class else {
        return;
    };
    let allowed = class.kubernetes_versions();
    if !allowed.is_empty() && !allowed.iter().any(|version| version == written) {
        let message = format!(
            "{written} is not among the kubernetesVersions of {}",
            class.key
        );
        let help = format!("it has {}", some_of(allowed));
        report.add(POINTER, Code::InvalidCluster.error(message).help(help));
    }
}
