//! Checks on a worker's own `version`, which Cluster API 1.15 admits and its topology controller then ignores.

use std::{cmp::Ordering, collections::BTreeMap};

use serde_json::Value;

use crate::{
    Class, Cluster, Code, Current, Diagnostic, Group,
    api::{self, ClusterSpec, WorkerTopology},
    diagnostic::Report,
    keys,
    version::{self, Version},
};

/// A kubelet may be this many minor versions behind the API server.
const MAX_SKEW: u64 = 3;

/// The workers that have a version of their own.
#[derive(Default, PartialEq, Eq)]
pub(super) struct WorkerVersions(BTreeMap<Group, String>);

impl WorkerVersions {
    pub(super) fn of(cluster: &Value) -> Self {
        let spec: ClusterSpec = api::spec_of(cluster).unwrap_or_default();
        let mut versions = BTreeMap::new();
        for (kind, _, worker) in spec.topology.workers.iter() {
            if let Some(version) = &worker.version {
                versions.insert(Group::Worker(kind, worker.name.clone()), version.clone());
            }
        }
        Self(versions)
    }

    pub(super) fn get(&self, group: &Group) -> Option<&str> {
        self.0.get(group).map(String::as_str)
    }

    /// The names of the workers that would be too far behind a control plane of this version.
    pub(super) fn left_behind_by(&self, control_plane: &Version) -> Vec<String> {
        let mut names = Vec::new();
        for (group, own) in &self.0 {
            if version::parse(own).is_ok_and(|own| !is_within_skew(&own, control_plane)) {
                names.push(group.to_string());
            }
        }
        names
    }
}

fn is_within_skew(worker: &Version, control_plane: &Version) -> bool {
    let lag = control_plane.minor.checked_sub(worker.minor);
    worker.major == control_plane.major && lag.is_some_and(|lag| lag <= MAX_SKEW)
}

fn is_below(a: &Version, b: &Version) -> bool {
    version::compare(a, b) == Some(Ordering::Less)
}

/// Why a worker's version is refused in any Cluster, new or not.
pub(super) fn refusal(
    worker: &WorkerTopology,
    cluster: &Cluster,
    class: Option<&Class>,
) -> Option<String> {
    let written = worker.version.as_ref()?;
    let Some(Ok(own)) = written.strip_prefix('v').map(Version::parse) else {
        return Some(format!(
            "the version {written:?} is not a semantic version such as v1.33.1"
        ));
    };
    let topology = version::parse(cluster.version()).ok()?;
    if is_below(&topology, &own) {
        return Some(format!("{written} is above the topology's v{topology}"));
    }
    if !is_within_skew(&own, &topology) {
        return Some(format!(
            "{written} is more than {MAX_SKEW} minor versions behind the topology's v{topology}"
        ));
    }
    for annotation in [keys::DEFER_UPGRADE, keys::HOLD_UPGRADE_SEQUENCE] {
        if worker
            .settings
            .metadata
            .annotations
            .contains_key(annotation)
        {
            return Some(format!(
                "a worker with a version of its own cannot have the annotation {annotation}"
            ));
        }
    }
    let class = class?;
    let allowed = class.kubernetes_versions();
    if !allowed.is_empty() && !allowed.contains(written) {
        return Some(format!(
            "{written} is not among the kubernetesVersions of {}",
            class.key
        ));
    }
    None
}

/// An update of a Cluster, as far as the versions of its workers go.
pub(super) struct Update<'a> {
    pub(super) old: &'a WorkerVersions,
    pub(super) new: &'a Cluster,
    pub(super) current: &'a Current,
    /// Whether the Cluster has yet to finish its last upgrade.
    pub(super) is_upgrading: bool,
}

impl Update<'_> {
    pub(super) fn check(&self, report: &mut Report<'_>) {
        for (group, worker) in self.new.workers() {
            let refusal = match (self.old.get(&group), worker.version.as_deref()) {
                (old, Some(new)) if old != Some(new) => self.refusal_to_set(&group, old, new),
                (Some(old), None) => self.refusal_to_remove(&group, old),
                _ => None,
            };
            if let Some(message) = refusal {
                report.error(format!("{}/version", self.new.pointer_to(&group)), message);
            }
        }
    }

    fn refusal_to_set(&self, group: &Group, old: Option<&str>, new: &str) -> Option<String> {
        if self.is_upgrading {
            return Some(
                "a worker's version cannot change until the last upgrade has finished".to_owned(),
            );
        }
        let new = version::parse(new).ok()?;
        let floor = old.or(self.current.version(group));
        if let Some(Ok(floor)) = floor.map(version::parse)
            && is_below(&new, &floor)
        {
            return Some(format!(
                "the version of the {group} cannot be lowered from v{floor} to v{new}"
            ));
        }
        let control_plane = version::parse(self.current.version(&Group::ControlPlane)?).ok()?;
        if is_below(&control_plane, &new) || !is_within_skew(&new, &control_plane) {
            return Some(format!(
                "v{new} is above the control plane's v{control_plane}, or more than {MAX_SKEW} minor versions behind it"
            ));
        }
        None
    }

    fn refusal_to_remove(&self, group: &Group, old: &str) -> Option<String> {
        let target = self.new.version();
        let running = self.current.version(group).unwrap_or(old);
        if old == target && running == target && !self.current.is_busy(group) {
            return None;
        }
        Some(format!(
            "the version of the {group} can be removed only once it is the topology's {target}, and its machines run that"
        ))
    }
}

/// Warns of each worker that gets another version than its own.
pub(crate) fn warnings(cluster: &Cluster) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (group, worker) in cluster.workers() {
        if worker
            .version
            .as_ref()
            .is_none_or(|own| own == cluster.version())
        {
            continue;
        }
        let message =
            "Cluster API 1.15 ignores a worker's own version, and gives it the topology's version";
        let help = format!(
            "to hold a worker back, use the annotation {}",
            keys::DEFER_UPGRADE
        );
        let pointer = format!("{}/version", cluster.pointer_to(&group));
        let warning = Code::IgnoredVersion.warning(message).help(help);
        warnings.push(warning.in_group(&group).at(cluster.key(), pointer));
    }
    warnings
}
