//! The order of an upgrade: which version each group gets now, and who waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use crate::{
    Class, Cluster, Current, Diagnostic, Group, WorkerKind, admission, json, keys,
    version::{self, Version},
};

pub const AFTER_CLUSTER_UPGRADE: &str = "AfterClusterUpgrade";
/// Kubernetes' skew policy: a kubelet may be this many minor versions behind.
const MAX_WORKER_SKEW: u64 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    versions: BTreeMap<Group, String>,
    /// These get no change at all for now, so that each rolls once; one that does not exist yet is not created.
    pub waiting: BTreeMap<Group, Wait>,
    /// Upgrading already, or starting to in this pass.
    pub upgrading: BTreeSet<Group>,
    /// The version that the control plane is at or going to, while an upgrade is under way.
    pub step: Option<String>,
    /// Whether the control plane needs more than one step.
    pub is_chained: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Provisioning,
    /// For the control plane's upgrade or, for the control plane itself, its previous one.
    ControlPlane,
    Workers,
    /// The before-upgrade annotations on the Cluster.
    Hooks(Vec<String>),
    /// By its own annotation, or by a hold on an earlier worker.
    Deferred,
    Concurrency,
    /// Its own webhook would refuse it, for this reason.
    Refused(&'static str),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provisioning => f.write_str("the control plane is still provisioning"),
            Self::ControlPlane => f.write_str("the control plane has not finished upgrading"),
            Self::Workers => f.write_str("workers must finish upgrading first"),
            Self::Hooks(annotations) => {
                write!(f, "the upgrade is blocked by the annotation {}", annotations.join(", "))
            }
            Self::Deferred => f.write_str("its upgrade is deferred or held by an annotation"),
            Self::Concurrency => f.write_str("the upgrade concurrency is used up"),
            Self::Refused(reason) => f.write_str(reason),
        }
    }
}

impl Progress {
    pub fn compute(class: &Class, cluster: &Cluster, current: &Current) -> Result<Self, Diagnostic> {
        let target = cluster.version();
        let mut progress = Self { upgrading: current.upgrading.clone(), ..Self::default() };
        let groups = cluster.workers().map(|(group, _)| group).chain([Group::ControlPlane]);
        progress.versions =
            groups.map(|group| (group.clone(), current.version(&group).unwrap_or(target).to_owned())).collect();
        progress.waiting =
            admission::worker::refused(class, cluster).map(|(group, why)| (group, Wait::Refused(why))).collect();
        let Some(at) = current.version(&Group::ControlPlane) else { return Ok(progress) };

        let steps = Steps::compute(class, target, at, current);
        let steps = steps.map_err(|cause| Diagnostic::error(cause).at(cluster.key(), "/spec/topology/version"))?;
        progress.is_chained = steps.control_plane.len() > 1;
        let workers_go_next = steps.workers.as_deref().is_some_and(|next| version::parse(next) == version::parse(at));
        let busy = match (current.provisioning, current.upgrading.contains(&Group::ControlPlane)) {
            (true, _) => Some(Wait::Provisioning),
            (_, true) => Some(Wait::ControlPlane),
            _ => None,
        };

        if let Some(next) = steps.control_plane.first() {
            let workers_first = (workers_go_next || !current.upgrading.is_empty()).then_some(Wait::Workers);
            progress.advance(
                Group::ControlPlane,
                next,
                busy.clone().or(workers_first).or_else(|| blocking_hooks(cluster)),
            );
        }
        let unsettled = busy.clone().or((!steps.control_plane.is_empty()).then_some(Wait::ControlPlane));
        let not_their_turn = busy.or(unsettled.clone().filter(|_| !workers_go_next));
        for kind in WorkerKind::ALL {
            progress.order_workers(kind, cluster, current, steps.workers.as_deref(), &unsettled, &not_their_turn);
        }

        let has_started =
            !progress.upgrading.is_empty() || workers_go_next || cluster.is_hook_pending(AFTER_CLUSTER_UPGRADE);
        progress.step = has_started.then(|| progress.version(&Group::ControlPlane).to_owned());
        Ok(progress)
    }

    fn order_workers(
        &mut self,
        kind: WorkerKind,
        cluster: &Cluster,
        current: &Current,
        next: Option<&str>,
        wait_to_create: &Option<Wait>,
        wait_to_upgrade: &Option<Wait>,
    ) {
        let mut is_held = false;
        for worker in cluster.spec.topology.workers.of(kind) {
            let (group, annotations) =
                (Group::Worker(kind, worker.name.clone()), &worker.settings.metadata.annotations);
            is_held |= annotations.contains_key(keys::HOLD_UPGRADE_SEQUENCE);
            if self.waiting.contains_key(&group) {
                continue;
            }
            let Some(at) = current.version(&group) else {
                self.waiting.extend(wait_to_create.clone().map(|wait| (group, wait)));
                continue;
            };
            if at == cluster.version() {
                continue;
            }
            let next = next.unwrap_or(cluster.version());
            let upgrading =
                self.upgrading.iter().filter(|group| matches!(group, Group::Worker(of, _) if *of == kind)).count();
            let wait = (is_held || annotations.contains_key(keys::DEFER_UPGRADE))
                .then_some(Wait::Deferred)
                .or(wait_to_upgrade.clone())
                .or((at == next).then_some(Wait::ControlPlane))
                .or((upgrading >= cluster.upgrade_concurrency().unwrap_or(1)).then_some(Wait::Concurrency));
            self.advance(group, next, wait);
        }
    }

    fn advance(&mut self, group: Group, next: &str, wait: Option<Wait>) {
        if let Some(wait) = wait {
            self.waiting.insert(group, wait);
        } else {
            self.versions.insert(group.clone(), next.to_owned());
            self.upgrading.insert(group);
        }
    }

    pub(crate) fn version(&self, group: &Group) -> &str {
        &self.versions[group]
    }
}

/// They block only the start of an upgrade.
fn blocking_hooks(cluster: &Cluster) -> Option<Wait> {
    let annotations = json::strings(&cluster.object()["metadata"]["annotations"]).into_keys();
    let hooks: Vec<String> = annotations.filter(|key| key.starts_with(keys::BEFORE_UPGRADE_PREFIX)).collect();
    (!hooks.is_empty() && !cluster.is_hook_pending(AFTER_CLUSTER_UPGRADE)).then_some(Wait::Hooks(hooks))
}

/// The versions still to go through.
struct Steps {
    control_plane: Vec<String>,
    /// The next for workers, who skip every step that the skew policy lets them.
    workers: Option<String>,
}

impl Steps {
    fn compute(class: &Class, target: &str, control_plane: &str, current: &Current) -> Result<Self, String> {
        let workers = WorkerKind::ALL
            .into_iter()
            .flat_map(|kind| current.workers(kind))
            .filter_map(|group| current.version(group));
        let mut behind: Vec<&str> = workers.filter(|at| *at != target).collect();
        if control_plane == target && behind.is_empty() {
            return Ok(Self { control_plane: Vec::new(), workers: None });
        }
        if let Some(extension) = class.spec.upgrade_plan_extension() {
            return Err(format!(
                "the steps of this upgrade come from the extension {extension}, which is not supported"
            ));
        }

        let (from, to) = (version::parse(control_plane)?, version::parse(target)?);
        let steps = if from == to { Vec::new() } else { control_plane_steps(class, &from, &to, target)? };
        behind.dedup();
        let oldest = behind.into_iter().map(version::parse).collect::<Result<Vec<_>, _>>()?.into_iter().min();
        let workers = match oldest {
            Some(oldest) if !version::is_after(&to, &oldest) => {
                return Err(format!("workers cannot go back from v{oldest} to {target}"));
            }
            Some(oldest) if to.minor.saturating_sub(oldest.minor) > MAX_WORKER_SKEW => {
                let is_last_allowed =
                    |step: &&str| version::parse(step).is_ok_and(|step| step.minor == oldest.minor + MAX_WORKER_SKEW);
                let stop = steps.iter().map(String::as_str).rev().chain([control_plane]).find(is_last_allowed);
                Some(
                    stop.ok_or_else(|| format!("workers at v{oldest} are too far behind to reach {target}"))?
                        .to_owned(),
                )
            }
            other => other.map(|_| target.to_owned()),
        };
        Ok(Self { control_plane: steps, workers })
    }
}

/// The newest of the class's versions in each minor version on the way, and then the target.
fn control_plane_steps(class: &Class, from: &Version, to: &Version, target: &str) -> Result<Vec<String>, String> {
    if !version::is_after(to, from) {
        return Err(format!("the control plane cannot go back from v{from} to {target}"));
    }
    let newest_of = |minor| {
        class.spec.kubernetes_versions.iter().rfind(|known| version::parse(known).is_ok_and(|v| v.minor == minor))
    };
    let steps = (from.minor.saturating_add(1)..to.minor).map(|minor| newest_of(minor).cloned());
    let steps: Option<Vec<String>> = steps.chain([Some(target.to_owned())]).collect();
    steps.ok_or_else(|| format!("the control plane cannot skip a minor version from v{from} to {target}"))
}
