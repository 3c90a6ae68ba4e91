//! The Kubernetes versions that an upgrade still has to go through. Cluster API calls this the upgrade plan.

use std::cmp::Ordering;

use capi_hooks::{LifecycleHook, UpgradeStep};

use crate::{
    Class, Current, Topology, lifecycle,
    version::{self, Version},
};

/// A control plane cannot skip a minor version.
const MAX_CONTROL_PLANE_STEP: u64 = 1;
/// Kubernetes' skew policy: a kubelet may be this many minor versions behind.
const MAX_WORKER_SKEW: u64 = 3;

/// The versions that are not yet written to a spec, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    pub control_plane: Vec<String>,
    /// Unless an extension says otherwise, workers skip every step that the skew policy lets them.
    pub workers: Vec<String>,
    /// The lowest version in any worker's spec.
    pub(crate) oldest_worker: Option<String>,
}

impl Steps {
    /// `control_plane_version` is the version in the control plane's spec.
    pub(super) fn compute(
        topology: &Topology<'_>,
        control_plane_version: &str,
        current: &Current,
    ) -> Result<Self, String> {
        let class = topology.blueprint.class();
        let target = topology.cluster.version();
        let from = version::parse(control_plane_version)?;
        let to = version::parse(target)?;

        let mut steps = Self::default();
        // This stays `None` if the workers have nothing left to do.
        let mut workers_from = None;
        if let Some(oldest) = oldest_worker(current, &from)? {
            steps.oldest_worker = Some(format!("v{oldest}"));
            if oldest != to {
                workers_from = Some(oldest);
            }
        }
        if from == to && workers_from.is_none() {
            return Ok(steps);
        }

        if let Some(handler) = class.spec.upgrade_plan_extension() {
            steps.ask_extension(topology, handler, control_plane_version)?;
            if let Err(fault) = steps.check(&from, workers_from.as_ref(), &to) {
                return Err(format!("the upgrade plan of {handler} is invalid: {fault}"));
            }
        } else if from != to {
            steps.control_plane = steps_from_class(class, &from, &to, target)?;
        }
        if steps.workers.is_empty()
            && let Some(oldest) = workers_from
        {
            steps.workers = steps.fewest_worker_steps(control_plane_version, &oldest, target)?;
        }
        Ok(steps)
    }

    /// Whether the workers' next step is this version, so that the control plane must wait there for them.
    pub(crate) fn workers_go_to(&self, version: &str) -> bool {
        self.workers
            .first()
            .is_some_and(|next| version::parse(next) == version::parse(version))
    }

    /// Takes the steps from the class's GenerateUpgradePlan handler.
    fn ask_extension(
        &mut self,
        topology: &Topology<'_>,
        handler: &str,
        control_plane_version: &str,
    ) -> Result<(), String> {
        let mut request = lifecycle::request(topology.cluster.object());
        let versions = &mut request.versions;
        versions.insert(
            "fromControlPlaneKubernetesVersion",
            control_plane_version.to_owned(),
        );
        if let Some(oldest) = &self.oldest_worker {
            versions.insert("fromWorkersKubernetesVersion", oldest.clone());
        }
        versions.insert("toKubernetesVersion", topology.cluster.version().to_owned());

        let answer = topology
            .extensions
            .call_lifecycle(LifecycleHook::GenerateUpgradePlan, handler, &request)
            .map_err(|failure| format!("cannot get the steps of this upgrade: {failure}"))?;
        self.control_plane = versions_of(answer.control_plane_upgrades);
        self.workers = versions_of(answer.workers_upgrades);
        Ok(())
    }

    /// Checks the steps that an extension gave. It may leave out those of the workers.
    fn check(
        &self,
        from: &Version,
        workers_from: Option<&Version>,
        to: &Version,
    ) -> Result<(), String> {
        check_path(
            "the control plane",
            &self.control_plane,
            from,
            to,
            MAX_CONTROL_PLANE_STEP,
        )?;
        if self.workers.is_empty() {
            return Ok(());
        }
        let workers_from = workers_from.unwrap_or(to);
        check_path(
            "the workers",
            &self.workers,
            workers_from,
            to,
            MAX_WORKER_SKEW,
        )?;
        if self.control_plane.is_empty() {
            return Ok(());
        }
        for step in &self.workers {
            let control_plane_stops_there =
                self.control_plane.contains(step) || version::parse(step).as_ref() == Ok(from);
            if !control_plane_stops_there {
                return Err(format!(
                    "the workers stop at {step}, and the control plane does not"
                ));
            }
        }
        Ok(())
    }

    /// The workers stop at the control plane's last version in every third minor version, and then at the target.
    fn fewest_worker_steps(
        &self,
        control_plane_version: &str,
        oldest: &Version,
        target: &str,
    ) -> Result<Vec<String>, String> {
        let to = version::parse(target)?;
        if !version::is_after(&to, oldest) {
            return Err(format!("workers cannot go back from v{oldest} to {target}"));
        }
        let mut control_plane_stops = vec![control_plane_version.to_owned()];
        control_plane_stops.extend_from_slice(&self.control_plane);

        let mut steps = Vec::new();
        let first_minor = oldest.minor.saturating_add(MAX_WORKER_SKEW);
        for minor in (first_minor..to.minor).step_by(MAX_WORKER_SKEW as usize) {
            let Some(step) = last_in_minor(&control_plane_stops, minor) else {
                return Err(format!(
                    "workers at v{oldest} are too far behind to reach {target}"
                ));
            };
            steps.push(step.clone());
        }
        steps.push(target.to_owned());
        Ok(steps)
    }
}

fn versions_of(steps: Vec<UpgradeStep>) -> Vec<String> {
    steps.into_iter().map(|step| step.version).collect()
}

/// The lowest version in any worker's spec.
fn oldest_worker(current: &Current, control_plane: &Version) -> Result<Option<Version>, String> {
    let mut oldest: Option<Version> = None;
    for version in current.worker_versions() {
        let version = version::parse(version)?;
        let is_older = match &oldest {
            None => true,
            Some(oldest) => match version::compare(&version, oldest) {
                Some(order) => order == Ordering::Less,
                // The two differ only in build tags that have no order. The control plane's must be the newer.
                None => version != *control_plane,
            },
        };
        if is_older {
            oldest = Some(version);
        }
    }
    Ok(oldest)
}

/// Checks that each step goes up, by at most `max_minors` minor versions, and that the last one is `to`.
fn check_path(
    who: &str,
    steps: &[String],
    from: &Version,
    to: &Version,
    max_minors: u64,
) -> Result<(), String> {
    if from == to && !steps.is_empty() {
        return Err(format!("it has steps for {who}, already at v{to}"));
    }
    let mut at = from.clone();
    for step in steps {
        let next = version::parse(step)?;
        if !version::is_after(&next, &at) || next.minor.saturating_sub(at.minor) > max_minors {
            return Err(format!("{who} cannot go from v{at} to {step} in one step"));
        }
        at = next;
    }
    if at != *to {
        return Err(format!("{who} would end at v{at}, and not at v{to}"));
    }
    Ok(())
}

/// The newest of the class's versions in each minor version on the way, and then the target.
fn steps_from_class(
    class: &Class,
    from: &Version,
    to: &Version,
    target: &str,
) -> Result<Vec<String>, String> {
    if !version::is_after(to, from) {
        return Err(format!(
            "the control plane cannot go back from v{from} to {target}"
        ));
    }
    let mut steps = Vec::new();
    for minor in from.minor.saturating_add(1)..to.minor {
        let Some(step) = last_in_minor(&class.spec.kubernetes_versions, minor) else {
            return Err(format!(
                "the control plane cannot skip a minor version from v{from} to {target}"
            ));
        };
        steps.push(step.clone());
    }
    steps.push(target.to_owned());
    Ok(steps)
}

fn last_in_minor(versions: &[String], minor: u64) -> Option<&String> {
    versions
        .iter()
        .rfind(|version| version::parse(version).is_ok_and(|parsed| parsed.minor == minor))
}
