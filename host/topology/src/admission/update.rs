//! What Cluster API refuses in a change, given what was there before.

use capi_hooks::LifecycleHook;
use serde_json::Value;

use super::worker_version::{self, WorkerVersions};
use crate::{
    Class, Cluster, Code, Current, Diagnostics, Group, Key, Release, WorkerKind,
    api::TemplateRef,
    diagnostic::some_of,
    keys, lifecycle,
    version::{self, Version},
    view::{ClusterObject, Object},
};

/// The kinds of a class's templates cannot change, because existing Clusters were made from them. Only a worker's
/// bootstrap template can.
pub fn check_class_update(old: &Class, new: &Class) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    let mut report = diagnostics.about(&new.key, Code::ForbiddenChange);
    let mut check = |at: &str, old: Option<&TemplateRef>, new: Option<&TemplateRef>| {
        let field = new.map_or("templateRef", TemplateRef::field);
        let old = group_kind(old);
        let new = group_kind(new);
        if old != new {
            let message = format!(
                "a template's kind cannot change from {old} to {new}: Clusters are made of the old one"
            );
            report.error(format!("/spec{at}/{field}/kind"), message);
        }
    };
    check(
        "/infrastructure",
        Some(&old.spec.infrastructure.template_ref),
        Some(&new.spec.infrastructure.template_ref),
    );
    check(
        "/controlPlane",
        Some(&old.spec.control_plane.template_ref),
        Some(&new.spec.control_plane.template_ref),
    );
    check(
        "/controlPlane/machineInfrastructure",
        old.spec.machine_template(),
        new.spec.machine_template(),
    );
    for (kind, pointer, new_worker) in new.spec.workers.iter() {
        if let Some(old_worker) = old.spec.worker_class(kind, &new_worker.class) {
            check(
                &format!("{pointer}/infrastructure"),
                Some(&old_worker.infrastructure.template_ref),
                Some(&new_worker.infrastructure.template_ref),
            );
        }
    }
    diagnostics
}

fn group_kind(reference: Option<&TemplateRef>) -> String {
    match reference {
        Some(reference) => format!("{}.{}", reference.kind, reference.group()),
        None => "none".to_owned(),
    }
}

/// A Cluster cannot lose its references or its topology, and cannot gain a topology.
pub fn check_cluster_links(old: &Value, new: &Value) -> Diagnostics {
    let key = Key::of(new);
    let mut diagnostics = Diagnostics::default();
    let mut report = diagnostics.about(&key, Code::ForbiddenChange);
    for field in ["infrastructureRef", "controlPlaneRef", "topology"] {
        if old["spec"][field].is_object() && !new["spec"][field].is_object() {
            report.error(
                format!("/spec/{field}"),
                format!("a Cluster's {field} cannot be removed"),
            );
        }
    }
    let gains_topology = ClusterObject(new).has_topology() && !ClusterObject(old).has_topology();
    if gains_topology && !Object(new).has_annotation(keys::UNSAFE_UPDATE_CLASS) {
        let error = Code::ForbiddenChange
            .error("a Cluster that exists without a topology cannot be given one");
        let help = format!(
            "to do it all the same, set the annotation {}",
            keys::UNSAFE_UPDATE_CLASS
        );
        report.add("/spec/topology", error.help(help));
    }
    diagnostics
}

/// Checks a change of the Kubernetes version, of the topology or of a worker. `old` is the stored Cluster.
pub fn check_cluster_update(
    old: &Value,
    new: &Cluster,
    class: &Class,
    current: &Current,
) -> Diagnostics {
    if new.annotation(keys::UNSAFE_UPDATE_VERSION).is_some() {
        return Diagnostics::default();
    }
    let Ok(from) = version::parse(ClusterObject(old).topology_version()) else {
        return Diagnostics::default();
    };
    let mut worker_versions = WorkerVersions::default();
    if class.release >= Release::V1_15 {
        worker_versions = WorkerVersions::of(old);
    }
    let unfinished = groups_not_at(&from, &worker_versions, current);

    let mut diagnostics = Diagnostics::default();
    let mut report = diagnostics.about(new.key(), Code::ForbiddenChange);
    if let Some(message) = version_refusal(&from, new, class, &worker_versions, &unfinished) {
        report.error("/spec/topology/version", message);
    }
    let has_pending_hook = lifecycle::is_hook_pending(old, LifecycleHook::AfterClusterUpgrade);
    let update = worker_version::Update {
        old: &worker_versions,
        new,
        current,
        is_upgrading: has_pending_hook || !unfinished.is_empty(),
    };
    update.check(&mut report);
    diagnostics.of_cluster(new.key())
}

/// Why the version cannot change like this now, if it cannot. A version that cannot be parsed is reported elsewhere.
fn version_refusal(
    from: &Version,
    new: &Cluster,
    class: &Class,
    worker_versions: &WorkerVersions,
    unfinished: &[String],
) -> Option<String> {
    let to = version::parse(new.version()).ok()?;
    if *from == to {
        return None;
    }
    if (to.major, to.minor, to.patch) < (from.major, from.minor, from.patch) {
        return Some(format!(
            "the version cannot be decreased: v{from} to v{to} is a downgrade"
        ));
    }
    let is_chained =
        !class.spec.kubernetes_versions.is_empty() || class.spec.upgrade_plan_extension().is_some();
    if !is_chained && (to.major, to.minor) > (from.major, from.minor.saturating_add(1)) {
        return Some(format!(
            "the version cannot skip a minor version: v{from} to v{to}; upgrade one at a time"
        ));
    }
    let left_behind = worker_versions.left_behind_by(&to);
    if !left_behind.is_empty() {
        return Some(format!(
            "v{to} is too far ahead of the workers' own versions: {}",
            some_of(&left_behind)
        ));
    }
    if new.is_hook_pending(LifecycleHook::AfterClusterUpgrade) {
        return Some(
            "the version cannot change while the AfterClusterUpgrade hook is pending".into(),
        );
    }

    if unfinished.is_empty() {
        return None;
    }
    let groups = some_of(unfinished);
    Some(format!(
        "the version cannot change until these have reached v{from}: {groups}"
    ))
}

/// The names of the groups that have another version in their spec, or whose machines have not reached it. A worker
/// with a version of its own is held to that one.
fn groups_not_at(
    version: &Version,
    worker_versions: &WorkerVersions,
    current: &Current,
) -> Vec<String> {
    let mut groups = vec![&Group::ControlPlane];
    for kind in WorkerKind::ALL {
        groups.extend(current.workers(kind));
    }
    let mut names = Vec::new();
    for group in groups {
        let own = worker_versions
            .get(group)
            .and_then(|own| version::parse(own).ok());
        let version = own.as_ref().unwrap_or(version);
        let has_other_version = current
            .version(group)
            .is_some_and(|in_spec| version::parse(in_spec).as_ref() != Ok(version));
        if has_other_version || current.is_busy(group) {
            names.push(group.to_string());
        }
    }
    names
}
