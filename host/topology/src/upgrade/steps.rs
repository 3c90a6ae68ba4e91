//! The versions that an upgrade still has to go through.

use std::cmp::Ordering;

use capi_hooks::{LifecycleHook, UpgradeStep};

use crate::{
    Class, Current, Topology, lifecycle,
    version::{self, Version},
};

/// Kubernetes' skew policy: a kubelet may be this many minor versions behind.
const MAX_WORKER_SKEW: u64 = 3;

/// Those that are not yet written to a spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    pub control_plane: Vec<String>,
    /// Unless an extension says otherwise, workers skip every step that the skew policy lets them.
    pub workers: Vec<String>,
    pub(crate) oldest_worker: Option<String>,
}

impl Steps {
    /// `at` is the version in the control plane's spec.
    pub(super) fn compute(
        topology: &Topology<'_>,
        at: &str,
        current: &Current,
    ) -> Result<Self, String> {
        let (class, target) = (topology.blueprint.class(), topology.cluster.version());
        let (from, to) = (version::parse(at)?, version::parse(target)?);
        let oldest = oldest_worker(current, &from)?;
        let mut steps = Self {
            oldest_worker: oldest.as_ref().map(|oldest| format!("v{oldest}")),
            ..Self::default()
        };
        let behind = oldest.filter(|oldest| *oldest != to);
        if from == to && behind.is_none() {
            return Ok(steps);
        }

        match class.spec.upgrade_plan_extension() {
            Some(handler) => {
                steps.ask(topology, handler, at)?;
                let faults = steps.check(&from, behind.as_ref(), &to);
                faults.map_err(|fault| {
                    format!("the upgrade plan of {handler} is invalid: {fault}")
                })?;
            }
            None if from != to => steps.control_plane = listed_steps(class, &from, &to, target)?,
            None => {}
        }
        if let Some(oldest) = behind.filter(|_| steps.workers.is_empty()) {
            steps.workers = steps.fewest_worker_steps(at, &oldest, target)?;
        }
        Ok(steps)
    }

    /// Whether the control plane must wait at `at` for its workers.
    pub(crate) fn workers_go_to(&self, at: &str) -> bool {
        self.workers
            .first()
            .is_some_and(|next| version::parse(next) == version::parse(at))
    }

    fn ask(&mut self, topology: &Topology<'_>, handler: &str, at: &str) -> Result<(), String> {
        let mut request = lifecycle::request(topology.cluster.object());
        request
            .versions
            .insert("fromControlPlaneKubernetesVersion", at.to_owned());
        request.versions.extend(
            self.oldest_worker
                .clone()
                .map(|oldest| ("fromWorkersKubernetesVersion", oldest)),
        );
        request
            .versions
            .insert("toKubernetesVersion", topology.cluster.version().to_owned());
        let answer = topology.extensions.call_lifecycle(
            LifecycleHook::GenerateUpgradePlan,
            handler,
            &request,
        );
        let answer =
            answer.map_err(|failure| format!("cannot get the steps of this upgrade: {failure}"))?;
        let versions =
            |steps: Vec<UpgradeStep>| steps.into_iter().map(|step| step.version).collect();
        (self.control_plane, self.workers) = (
            versions(answer.control_plane_upgrades),
            versions(answer.workers_upgrades),
        );
        Ok(())
    }

    fn check(&self, from: &Version, behind: Option<&Version>, to: &Version) -> Result<(), String> {
        check_path("the control plane", &self.control_plane, from, to, 1)?;
        if self.workers.is_empty() {
            return Ok(());
        }
        check_path(
            "the workers",
            &self.workers,
            behind.unwrap_or(to),
            to,
            MAX_WORKER_SKEW,
        )?;
        let is_stop = |step: &&String| {
            self.control_plane.contains(step) || version::parse(step).as_ref() == Ok(from)
        };
        match self
            .workers
            .iter()
            .find(|step| !is_stop(step) && !self.control_plane.is_empty())
        {
            Some(step) => Err(format!(
                "the workers stop at {step}, and the control plane does not"
            )),
            None => Ok(()),
        }
    }

    /// The control plane's last version in every third minor version, and then the target.
    fn fewest_worker_steps(
        &self,
        at: &str,
        oldest: &Version,
        target: &str,
    ) -> Result<Vec<String>, String> {
        let to = version::parse(target)?;
        if !version::is_after(&to, oldest) {
            return Err(format!("workers cannot go back from v{oldest} to {target}"));
        }
        let last_of = |minor| {
            let mut stops = self
                .control_plane
                .iter()
                .map(String::as_str)
                .rev()
                .chain([at]);
            stops.find(|stop| version::parse(stop).is_ok_and(|stop| stop.minor == minor))
        };
        let minors = (oldest.minor..to.minor)
            .step_by(MAX_WORKER_SKEW as usize)
            .skip(1);
        let steps: Option<Vec<&str>> = minors.map(last_of).chain([Some(target)]).collect();
        let steps = steps
            .ok_or_else(|| format!("workers at v{oldest} are too far behind to reach {target}"))?;
        Ok(steps.into_iter().map(str::to_owned).collect())
    }
}

/// Of versions that differ only in a build tag, the control plane's is the newer.
fn oldest_worker(current: &Current, control_plane: &Version) -> Result<Option<Version>, String> {
    let versions: Vec<Version> = current
        .worker_versions()
        .map(version::parse)
        .collect::<Result<_, _>>()?;
    Ok(versions
        .into_iter()
        .reduce(|oldest, next| match version::compare(&next, &oldest) {
            Some(Ordering::Less) => next,
            None if next != *control_plane => next,
            _ => oldest,
        }))
}

/// Each step rises, by `stride` minor versions at most, and the last arrives.
fn check_path(
    who: &str,
    steps: &[String],
    from: &Version,
    to: &Version,
    stride: u64,
) -> Result<(), String> {
    if from == to && !steps.is_empty() {
        return Err(format!("it has steps for {who}, already at v{to}"));
    }
    let mut at = from.clone();
    for step in steps {
        let next = version::parse(step)?;
        if !version::is_after(&next, &at) || next.minor.saturating_sub(at.minor) > stride {
            return Err(format!("{who} cannot go from v{at} to {step} in one step"));
        }
        at = next;
    }
    if at == *to {
        Ok(())
    } else {
        Err(format!("{who} would end at v{at}, and not at v{to}"))
    }
}

/// The newest of the class's versions in each minor version on the way, and then the target.
fn listed_steps(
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
    let newest_of = |minor| {
        class
            .spec
            .kubernetes_versions
            .iter()
            .rfind(|known| version::parse(known).is_ok_and(|v| v.minor == minor))
    };
    let steps = (from.minor.saturating_add(1)..to.minor).map(|minor| newest_of(minor).cloned());
    let steps: Option<Vec<String>> = steps.chain([Some(target.to_owned())]).collect();
    steps.ok_or_else(|| {
        format!("the control plane cannot skip a minor version from v{from} to {target}")
    })
}
