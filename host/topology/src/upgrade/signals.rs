//! What tells whether a group's machines have reached the version in its spec.

use std::sync::Arc;

use capi_kinds::Release;
use serde_json::Value;

use crate::{
    WorkerKind,
    json::{items, text},
    version,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// A control plane that has not yet reported a version.
    Provisioning,
    Upgrading,
    AtRest,
    /// A pool of which only its Nodes can tell.
    Silent,
}

pub(crate) fn of_control_plane(object: &Value, release: Release) -> Result<Standing, String> {
    let mut reported: Vec<&str> = listed_versions(object)
        .filter(|_| release >= Release::V1_14)
        .collect();
    if reported.is_empty() {
        reported.push(text(&object["status"]["version"]));
    }
    if reported[0].is_empty() {
        return Ok(Standing::Provisioning);
    }
    let wanted = version::parse(text(&object["spec"]["version"]))?;
    let reported: Vec<_> = reported
        .into_iter()
        .map(version::parse)
        .collect::<Result<_, _>>()?;
    Ok(
        if reported.iter().any(|at| version::is_after(&wanted, at)) {
            Standing::Upgrading
        } else {
            Standing::AtRest
        },
    )
}

/// For a pool, stock asks the Nodes. Its Machines, and since 1.14 its status, carry the same kubelet versions.
pub(crate) fn of_worker(
    kind: WorkerKind,
    worker: &Value,
    machines: &[Arc<Value>],
    release: Release,
) -> Standing {
    let Some(wanted) = worker["spec"]["template"]["spec"]["version"].as_str() else {
        return Standing::AtRest;
    };
    let specs = machines
        .iter()
        .filter_map(|machine| machine["spec"]["version"].as_str());
    let kubelets = machines
        .iter()
        .filter_map(|machine| machine["status"]["nodeInfo"]["kubeletVersion"].as_str());
    let kubelets = kubelets.filter(|version| !version.is_empty());
    let reported: Vec<&str> = match kind {
        WorkerKind::Deployment => specs
            .chain(kubelets.filter(|_| release >= Release::V1_14))
            .collect(),
        WorkerKind::Pool if machines.is_empty() => listed_versions(worker).collect(),
        WorkerKind::Pool => kubelets.collect(),
    };
    match reported.iter().any(|version| *version != wanted) {
        true => Standing::Upgrading,
        false if reported.is_empty() && !node_names(worker).is_empty() => Standing::Silent,
        false => Standing::AtRest,
    }
}

pub(crate) fn node_names(pool: &Value) -> Vec<&str> {
    items(&pool["status"]["nodeRefs"])
        .iter()
        .map(|node| text(&node["name"]))
        .collect()
}

fn listed_versions(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["status"]["versions"])
        .iter()
        .map(|entry| text(&entry["version"]))
}
