//! The order of an upgrade: which version each group gets now, and who waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::{Value, json};

use crate::{
    Class, Cluster, Code, Current, Diagnostic, Group, WorkerKind, admission, is_paused, json, keys,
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
    /// Those that get a new version, each with the number of turns for which it waits first.
    pub(crate) turns: BTreeMap<Group, usize>,
    /// Upgrading, and never to finish unless someone acts.
    pub(crate) stuck: BTreeSet<Group>,
}

/// How many of the workers' turns one step takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    OneTurn,
    /// A forecast need not wait for machines, and a topology for each turn would make it quadratic.
    AllTurns,
}

/// Where the control plane stands, as its workers see it.
struct Lead<'a> {
    next: Option<&'a str>,
    wait_to_create: Option<Wait>,
    wait_to_upgrade: Option<Wait>,
    pace: Pace,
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
        Self::at_pace(class, cluster, current, Pace::OneTurn)
    }

    pub(crate) fn at_pace(class: &Class, cluster: &Cluster, current: &Current, pace: Pace) -> Result<Self, Diagnostic> {
        let target = cluster.version();
        let mut progress = Self { upgrading: current.upgrading.clone(), ..Self::default() };
        let groups = cluster.workers().map(|(group, _)| group).chain([Group::ControlPlane]);
        progress.versions =
            groups.map(|group| (group.clone(), current.version(&group).unwrap_or(target).to_owned())).collect();
        progress.waiting =
            admission::worker::refused(class, cluster).map(|(group, why)| (group, Wait::Refused(why))).collect();
        let Some(at) = current.version(&Group::ControlPlane) else { return Ok(progress) };

        let steps = Steps::compute(class, target, at, current);
        let steps =
            steps.map_err(|cause| Code::ImpossibleUpgrade.error(cause).at(cluster.key(), "/spec/topology/version"))?;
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
                0,
                busy.clone().or(workers_first).or_else(|| blocking_hooks(cluster)),
            );
        }
        let wait_to_create = busy.clone().or((!steps.control_plane.is_empty()).then_some(Wait::ControlPlane));
        let wait_to_upgrade = busy.or(wait_to_create.clone().filter(|_| !workers_go_next));
        let lead = Lead { next: steps.workers.as_deref(), wait_to_create, wait_to_upgrade, pace };
        for kind in WorkerKind::ALL {
            progress.order_workers(kind, class, cluster, current, &lead);
        }

        let has_started =
            !progress.upgrading.is_empty() || workers_go_next || cluster.is_hook_pending(AFTER_CLUSTER_UPGRADE);
        progress.step = has_started.then(|| progress.version(&Group::ControlPlane).to_owned());
        Ok(progress)
    }

    fn order_workers(
        &mut self,
        kind: WorkerKind,
        class: &Class,
        cluster: &Cluster,
        current: &Current,
        lead: &Lead<'_>,
    ) {
        let of_kind = |group: &&Group| matches!(group, Group::Worker(of, _) if *of == kind);
        let never_finishes = |group: &Group| keeps_old_machines(group, class, cluster, current);
        self.stuck.extend(self.upgrading.iter().filter(of_kind).filter(|group| never_finishes(group)).cloned());
        let [mut busy, mut stuck] = [&self.upgrading, &self.stuck].map(|groups| groups.iter().filter(of_kind).count());
        let (limit, mut turn, mut is_held) = (cluster.upgrade_concurrency().unwrap_or(1), 0, false);

        for worker in cluster.spec.topology.workers.of(kind) {
            let (group, annotations) =
                (Group::Worker(kind, worker.name.clone()), &worker.settings.metadata.annotations);
            is_held |= annotations.contains_key(keys::HOLD_UPGRADE_SEQUENCE);
            if self.waiting.contains_key(&group) {
                continue;
            }
            let Some(at) = current.version(&group) else {
                self.waiting.extend(lead.wait_to_create.clone().map(|wait| (group, wait)));
                continue;
            };
            if at == cluster.version() {
                continue;
            }
            if lead.pace == Pace::AllTurns && busy >= limit && stuck < limit {
                (turn, busy) = (turn + 1, stuck);
            }
            let next = lead.next.unwrap_or(cluster.version());
            let wait = (is_held || annotations.contains_key(keys::DEFER_UPGRADE))
                .then_some(Wait::Deferred)
                .or(lead.wait_to_upgrade.clone())
                .or((at == next).then_some(Wait::ControlPlane))
                .or((busy >= limit).then_some(Wait::Concurrency));
            if wait.is_none() {
                busy += usize::from(!self.upgrading.contains(&group));
                stuck += usize::from(never_finishes(&group) && self.stuck.insert(group.clone()));
            }
            self.advance(group, next, turn, wait);
        }
    }

    fn advance(&mut self, group: Group, next: &str, turn: usize, wait: Option<Wait>) {
        if let Some(wait) = wait {
            self.waiting.insert(group, wait);
        } else {
            self.versions.insert(group.clone(), next.to_owned());
            self.turns.insert(group.clone(), turn);
            self.upgrading.insert(group);
        }
    }

    pub(crate) fn version(&self, group: &Group) -> &str {
        &self.versions[group]
    }
}

/// Whether a deployment has machines, and is paused or is to replace them only when they are deleted.
fn keeps_old_machines(group: &Group, class: &Class, cluster: &Cluster, current: &Current) -> bool {
    let (Group::Worker(kind @ WorkerKind::Deployment, _), Some(worker), Some(existing)) =
        (group, cluster.topology_of(group), current.objects.get(&group.main()))
    else {
        return false;
    };
    let settings = class.spec.worker_class(*kind, &worker.class).map(|class| worker.settings.over(&class.settings));
    let is_on_delete = settings.is_some_and(|settings| json!(settings.rollout.strategy)["type"] == "OnDelete");
    (is_on_delete || is_paused(existing)) && existing["spec"]["replicas"] != 0
}

pub(crate) fn before_upgrade_annotations(cluster: &Value) -> Vec<String> {
    let annotations = json::strings(&cluster["metadata"]["annotations"]).into_keys();
    annotations.filter(|key| key.starts_with(keys::BEFORE_UPGRADE_PREFIX)).collect()
}

/// They block only the start of an upgrade.
fn blocking_hooks(cluster: &Cluster) -> Option<Wait> {
    let hooks = before_upgrade_annotations(cluster.object());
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
