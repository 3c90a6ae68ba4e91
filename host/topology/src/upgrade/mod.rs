//! The order of an upgrade: which version each group gets now, and who waits.

pub(crate) mod signals;
mod steps;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use capi_hooks::LifecycleHook::{
    self, AfterClusterUpgrade, AfterControlPlaneUpgrade, BeforeWorkersUpgrade,
};
use serde_json::{Value, json};

pub use self::steps::Steps;
use crate::{
    Class, Cluster, Code, Current, Diagnostic, Group, Topology, WorkerKind, admission, is_paused,
    json, keys,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UpgradeProgress {
    versions: BTreeMap<Group, String>,
    /// These get no change at all for now, so that each rolls once; one that does not exist yet is not created.
    pub waiting: BTreeMap<Group, Wait>,
    /// Upgrading already, or starting to in this pass.
    pub upgrading: BTreeSet<Group>,
    /// The version that the control plane is at or going to, while an upgrade is under way.
    pub step: Option<String>,
    pub steps: Steps,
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
    Lifecycle(LifecycleHook),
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
                write!(
                    f,
                    "the upgrade is blocked by the annotation {}",
                    annotations.join(", ")
                )
            }
            Self::Lifecycle(hook) => write!(f, "the hook {hook} has not passed"),
            Self::Deferred => f.write_str("its upgrade is deferred or held by an annotation"),
            Self::Concurrency => f.write_str("the upgrade concurrency is used up"),
            Self::Refused(reason) => f.write_str(reason),
        }
    }
}

impl UpgradeProgress {
    /// As if no lifecycle hook blocked.
    pub fn compute(topology: &Topology<'_>, current: &Current) -> Result<Self, Diagnostic> {
        Self::at_pace(topology, current, Pace::OneTurn, None)
    }

    pub(crate) fn at_pace(
        topology: &Topology<'_>,
        current: &Current,
        pace: Pace,
        blocked_by: Option<LifecycleHook>,
    ) -> Result<Self, Diagnostic> {
        let (class, cluster, target) = (
            topology.blueprint.class(),
            topology.cluster,
            topology.cluster.version(),
        );
        let mut progress = Self {
            upgrading: current.upgrading.clone(),
            ..Self::default()
        };
        let groups = cluster
            .workers()
            .map(|(group, _)| group)
            .chain([Group::ControlPlane]);
        progress.versions = groups
            .map(|group| {
                (
                    group.clone(),
                    current.version(&group).unwrap_or(target).to_owned(),
                )
            })
            .collect();
        progress.waiting = admission::worker::refused(class, cluster)
            .map(|(group, why)| (group, Wait::Refused(why)))
            .collect();
        let Some(at) = current.version(&Group::ControlPlane) else {
            return Ok(progress);
        };

        let steps = Steps::compute(topology, at, current);
        let steps = steps.map_err(|cause| {
            Code::ImpossibleUpgrade
                .error(cause)
                .at(cluster.key(), "/spec/topology/version")
        })?;
        let workers_go_next = steps.workers_go_to(at);
        let busy = match (
            current.provisioning,
            current.upgrading.contains(&Group::ControlPlane),
        ) {
            (true, _) => Some(Wait::Provisioning),
            (_, true) => Some(Wait::ControlPlane),
            _ => blocked_by
                .filter(|hook| [AfterControlPlaneUpgrade, BeforeWorkersUpgrade].contains(hook))
                .map(Wait::Lifecycle),
        };

        if let Some(next) = steps.control_plane.first() {
            let workers_first =
                (workers_go_next || !current.upgrading.is_empty()).then_some(Wait::Workers);
            let hooks = blocked_by
                .map(Wait::Lifecycle)
                .or_else(|| blocking_hooks(cluster));
            progress.advance(
                Group::ControlPlane,
                next,
                0,
                busy.clone().or(workers_first).or(hooks),
            );
        }
        let wait_to_create = busy
            .clone()
            .or((!steps.control_plane.is_empty()).then_some(Wait::ControlPlane));
        let wait_to_upgrade = busy.or(wait_to_create.clone().filter(|_| !workers_go_next));
        let lead = Lead {
            next: steps.workers.first().map(String::as_str),
            wait_to_create,
            wait_to_upgrade,
            pace,
        };
        for kind in WorkerKind::ALL {
            progress.order_workers(kind, class, cluster, current, &lead);
        }

        let has_started = !progress.upgrading.is_empty()
            || workers_go_next
            || cluster.is_hook_pending(AfterClusterUpgrade);
        progress.step = has_started.then(|| progress.version(&Group::ControlPlane).to_owned());
        Ok(Self { steps, ..progress })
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
        self.stuck.extend(
            self.upgrading
                .iter()
                .filter(of_kind)
                .filter(|group| never_finishes(group))
                .cloned(),
        );
        let [mut busy, mut stuck] =
            [&self.upgrading, &self.stuck].map(|groups| groups.iter().filter(of_kind).count());
        let (limit, mut turn, mut is_held) = (cluster.upgrade_concurrency().unwrap_or(1), 0, false);

        for worker in cluster.spec.topology.workers.of(kind) {
            let (group, annotations) = (
                Group::Worker(kind, worker.name.clone()),
                &worker.settings.metadata.annotations,
            );
            is_held |= annotations.contains_key(keys::HOLD_UPGRADE_SEQUENCE);
            if self.waiting.contains_key(&group) {
                continue;
            }
            let Some(at) = current.version(&group) else {
                self.waiting
                    .extend(lead.wait_to_create.clone().map(|wait| (group, wait)));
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
    let (Group::Worker(kind @ WorkerKind::Deployment, _), Some(worker), Some(existing)) = (
        group,
        cluster.topology_of(group),
        current.objects.get(&group.main()),
    ) else {
        return false;
    };
    let settings = class
        .spec
        .worker_class(*kind, &worker.class)
        .map(|class| worker.settings.over(&class.settings));
    let is_on_delete =
        settings.is_some_and(|settings| json!(settings.rollout.strategy)["type"] == "OnDelete");
    (is_on_delete || is_paused(existing)) && existing["spec"]["replicas"] != 0
}

pub(crate) fn before_upgrade_annotations(cluster: &Value) -> Vec<String> {
    let annotations = json::strings(&cluster["metadata"]["annotations"]).into_keys();
    annotations
        .filter(|key| key.starts_with(keys::BEFORE_UPGRADE_PREFIX))
        .collect()
}

/// They block only the start of an upgrade.
fn blocking_hooks(cluster: &Cluster) -> Option<Wait> {
    let hooks = before_upgrade_annotations(cluster.object());
    (!hooks.is_empty() && !cluster.is_hook_pending(AfterClusterUpgrade))
        .then_some(Wait::Hooks(hooks))
}
