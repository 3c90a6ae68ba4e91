//! What Cluster API refuses in a change, given what was there before.

use capi_hooks::LifecycleHook;
use serde_json::Value;

use crate::{
    Class, Cluster, Code, Current, Diagnostics, Group, Key, WorkerKind, api::TemplateRef,
    diagnostic::some_of, json::text, keys, version,
};

/// Kinds that existing Clusters were made from cannot change. Only a worker's bootstrap provider can.
pub fn check_class_update(old: &Class, new: &Class) -> Diagnostics {
    let (was, is) = (&old.spec, &new.spec);
    let mut pairs = vec![
        (
            "/infrastructure".to_owned(),
            Some(&was.infrastructure.template_ref),
            Some(&is.infrastructure.template_ref),
        ),
        (
            "/controlPlane".to_owned(),
            Some(&was.control_plane.template_ref),
            Some(&is.control_plane.template_ref),
        ),
        (
            "/controlPlane/machineInfrastructure".to_owned(),
            was.machine_template(),
            is.machine_template(),
        ),
    ];
    for (kind, pointer, worker) in is.workers.iter() {
        if let Some(previous) = was.worker_class(kind, &worker.class) {
            let (was, is) = (
                &previous.infrastructure.template_ref,
                &worker.infrastructure.template_ref,
            );
            pairs.push((format!("{pointer}/infrastructure"), Some(was), Some(is)));
        }
    }

    let group_kind = |reference: Option<&TemplateRef>| {
        reference.map_or("none".into(), |r| format!("{}.{}", r.kind, r.group()))
    };
    let mut diagnostics = Diagnostics::default();
    for (pointer, was, is) in pairs {
        let (was, is) = (group_kind(was), group_kind(is));
        if was != is {
            let message = format!(
                "a template's kind cannot change from {was} to {is}: Clusters are made of the old one"
            );
            diagnostics
                .about(&new.key, Code::ForbiddenChange)
                .error(format!("/spec{pointer}/templateRef/kind"), message);
        }
    }
    diagnostics
}

/// A Cluster keeps its references, and stays with or without a topology.
pub fn check_cluster_links(old: &Value, new: &Value) -> Diagnostics {
    let (key, mut diagnostics) = (Key::of(new), Diagnostics::default());
    let mut report = diagnostics.about(&key, Code::ForbiddenChange);
    for field in ["infrastructureRef", "controlPlaneRef", "topology"] {
        if old["spec"][field].is_object() && !new["spec"][field].is_object() {
            report.error(
                format!("/spec/{field}"),
                format!("a Cluster's {field} cannot be removed"),
            );
        }
    }
    let is_forced = new["metadata"]["annotations"]
        .get(keys::UNSAFE_UPDATE_CLASS)
        .is_some();
    if new["spec"]["topology"].is_object() && !old["spec"]["topology"].is_object() && !is_forced {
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

/// `old` is the stored Cluster.
pub fn check_cluster_update(
    old: &Value,
    new: &Cluster,
    class: &Class,
    current: &Current,
) -> Diagnostics {
    if new.annotation(keys::UNSAFE_UPDATE_VERSION).is_some() {
        return Diagnostics::default();
    }
    let refusal = version_refusal(old, new, class, current)
        .map(|message| Code::ForbiddenChange.error(message));
    Diagnostics::from_iter(refusal.map(|error| error.at(new.key(), "/spec/topology/version")))
        .of_cluster(new.key())
}

fn version_refusal(old: &Value, new: &Cluster, class: &Class, current: &Current) -> Option<String> {
    let (from, to) = (
        version::parse(text(&old["spec"]["topology"]["version"])).ok()?,
        version::parse(new.version()).ok()?,
    );
    if from == to {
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
    if new.is_hook_pending(LifecycleHook::AfterClusterUpgrade) {
        return Some(
            "the version cannot change while the AfterClusterUpgrade hook is pending".into(),
        );
    }

    let is_behind = |group: &Group| {
        current
            .version(group)
            .is_some_and(|at| version::parse(at).ok().as_ref() != Some(&from))
    };
    let workers = WorkerKind::ALL
        .into_iter()
        .flat_map(|kind| current.workers(kind));
    let groups = [&Group::ControlPlane].into_iter().chain(workers);
    let busy: Vec<String> = groups
        .filter(|group| is_behind(group) || current.is_busy(group))
        .map(ToString::to_string)
        .collect();
    (!busy.is_empty()).then(|| {
        format!(
            "the version cannot change until these have reached v{from}: {}",
            some_of(&busy)
        )
    })
}
