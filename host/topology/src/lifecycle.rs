//! Which lifecycle hooks are due, and how the Cluster records that they have passed.
//!
//! All state is in the Cluster's annotations, the same ones that stock uses, so either controller can take over at any
//! point. That a hook is to come is recorded before the write that makes it due, and the mark is cleared after its
//! call. So a crash can repeat a call, but never lose one.
//!
//! Recent releases of stock mark the hooks that follow a step of the control plane only once its version is written.
//! They would take an earlier mark for the end of the previous step, so under them our own `allowed-step` is that
//! record until the version is written.

use std::collections::BTreeSet;

use capi_hooks::{
    LifecycleHook::{self, *},
    LifecycleRequest, UpgradeStep,
};
use serde_json::{Value, json};

use crate::{
    Backport, Cluster, Current, Group, Release, Steps, UpgradeProgress, Wait, json, keys,
    upgrade::before_upgrade_annotations,
    view::{ClusterObject, MachineOwner, Object},
};

/// A hook that has to pass before the Cluster goes on.
#[derive(Clone, Debug)]
pub struct Due {
    pub hook: LifecycleHook,
    pub request: LifecycleRequest,
    /// A merge patch for the Cluster's annotations, to be applied once the hook has passed.
    pub marks: Value,
}

impl Due {
    /// The hooks that are due, in the order in which they are called. `progress` is what would happen if none blocked.
    pub fn all(cluster: &Cluster, current: &Current, progress: &UpgradeProgress) -> Vec<Self> {
        let object = cluster.object();
        let view = ClusterObject(object);
        if view.infrastructure_ref().is_none() && view.control_plane_ref().is_none() {
            let then_pending = [AfterControlPlaneInitialized];
            return vec![Self::new(BeforeClusterCreate, object, &then_pending)];
        }

        let mut due = Vec::new();
        if let Some(hook) = Self::in_upgrade(cluster, current, &progress.steps) {
            due.push(hook.with_steps(&progress.steps));
        }
        if cluster.is_hook_pending(AfterControlPlaneInitialized)
            && Object(object).is_condition_true("ControlPlaneInitialized")
        {
            due.push(Self::new(AfterControlPlaneInitialized, object, &[]));
        }
        if has_finished_upgrade(cluster, current, progress) {
            let hook = Self::new(AfterClusterUpgrade, object, &[]);
            due.push(hook.with_version(cluster.version()));
        }
        due
    }

    /// The BeforeControlPlaneUpgrade of a step whose version is written, if its marks are missing. It is not called
    /// again.
    pub fn unmarked(
        cluster: &Cluster,
        current: &Current,
        progress: &UpgradeProgress,
    ) -> Option<Self> {
        if cluster.is_hook_pending(AfterControlPlaneUpgrade) {
            return None;
        }
        let version = current.version(&Group::ControlPlane)?;
        // Stock goes by the control plane's status alone, and so loses the marks if it is down until the step ends.
        let is_upgrading =
            !current.provisioning && current.upgrading.contains(&Group::ControlPlane);
        let is_restored = is_upgrading && current.release.has(Backport::HookMarksRestored);
        if !is_restored && !is_allowed_and_unmarked(cluster, version) {
            return None;
        }
        Some(Self::marking_step(cluster, version, &progress.steps))
    }

    /// The BeforeControlPlaneUpgrade whose marks wait for this control plane to be written, if there is one.
    pub fn marked_after_write(
        cluster: &Cluster,
        control_plane: &Value,
        steps: &Steps,
    ) -> Option<Self> {
        let version = MachineOwner(control_plane).control_plane_version()?;
        if !is_allowed_and_unmarked(cluster, version) {
            return None;
        }
        Some(Self::marking_step(cluster, version, steps))
    }

    fn marking_step(cluster: &Cluster, version: &str, steps: &Steps) -> Self {
        let then_pending = hooks_after_step(version, steps);
        Self::new(BeforeControlPlaneUpgrade, cluster.object(), &then_pending)
    }

    /// BeforeClusterDelete, for a Cluster that is being deleted, unless it has passed already.
    pub fn before_deletion(cluster: &Value) -> Option<Self> {
        if Object(cluster).has_annotation(keys::OK_TO_DELETE) {
            return None;
        }
        Some(Self {
            hook: BeforeClusterDelete,
            request: request(cluster),
            marks: json!({keys::OK_TO_DELETE: ""}),
        })
    }

    /// The hook that starts an upgrade, or that comes before or after one of its steps.
    fn in_upgrade(cluster: &Cluster, current: &Current, steps: &Steps) -> Option<Self> {
        let object = cluster.object();
        let version = current.version(&Group::ControlPlane)?;
        let next_version = steps.control_plane.first().map(String::as_str);
        if current.provisioning || current.upgrading.contains(&Group::ControlPlane) {
            return None;
        }

        if cluster.is_hook_pending(AfterControlPlaneUpgrade) {
            // BeforeControlPlaneUpgrade has allowed this step, but the control plane has not been written yet.
            if next_version.is_some() && next_version == cluster.annotation(keys::UPGRADE_STEP) {
                return None;
            }
            return Some(Self::new(AfterControlPlaneUpgrade, object, &[]).with_version(version));
        }
        if cluster.is_hook_pending(BeforeWorkersUpgrade) {
            let oldest = steps.oldest_worker.as_deref().unwrap_or_default();
            return Some(
                Self::new(BeforeWorkersUpgrade, object, &[]).with_versions(oldest, version),
            );
        }
        let are_workers_upgrading = steps.workers_go_to(version) || !current.upgrading.is_empty();
        if are_workers_upgrading {
            return None;
        }
        if cluster.is_hook_pending(AfterWorkersUpgrade) {
            return Some(Self::new(AfterWorkersUpgrade, object, &[]).with_version(version));
        }

        let next_version = next_version?;
        let has_started = cluster.is_hook_pending(AfterClusterUpgrade);
        if has_started {
            if is_allowed(cluster, next_version) {
                return None;
            }
            let due =
                Self::before_control_plane_step(cluster, next_version, steps, current.release);
            return Some(due.with_versions(version, next_version));
        }
        if !before_upgrade_annotations(object).is_empty() {
            return None;
        }
        let start = Self::new(BeforeClusterUpgrade, object, &[AfterClusterUpgrade]);
        Some(start.with_versions(version, cluster.version()))
    }

    fn before_control_plane_step(
        cluster: &Cluster,
        to: &str,
        steps: &Steps,
        release: Release,
    ) -> Self {
        if release.has(Backport::HookMarksRestored) {
            let mut due = Self::new(BeforeControlPlaneUpgrade, cluster.object(), &[]);
            due.marks[keys::ALLOWED_STEP] = step_name(cluster, to).into();
            return due;
        }
        let mut due = Self::marking_step(cluster, to, steps);
        // AfterControlPlaneUpgrade is pending from now on. This annotation keeps it from being called before the step.
        due.marks[keys::UPGRADE_STEP] = to.into();
        due
    }

    /// Once `hook` has passed it is no longer pending, and those in `then_pending` are. Any hook of an upgrade also ends
    /// the step that was allowed before it.
    fn new(hook: LifecycleHook, cluster: &Value, then_pending: &[LifecycleHook]) -> Self {
        let mut pending: BTreeSet<&str> = pending_hooks(cluster).collect();
        pending.remove(hook_name(hook));
        for &next in then_pending {
            pending.insert(hook_name(next));
        }
        // In a merge patch, null removes the annotation.
        let annotation = if pending.is_empty() {
            Value::Null
        } else {
            Value::from(Vec::from_iter(pending).join(","))
        };
        let mut marks = json!({keys::PENDING_HOOKS: annotation});
        if hook != AfterControlPlaneInitialized {
            marks[keys::ALLOWED_STEP] = Value::Null;
        }
        Self {
            hook,
            request: request(cluster),
            marks,
        }
    }

    fn with_version(mut self, version: &str) -> Self {
        let versions = &mut self.request.versions;
        versions.insert("kubernetesVersion", version.to_owned());
        self
    }

    fn with_versions(mut self, from: &str, to: &str) -> Self {
        let versions = &mut self.request.versions;
        versions.insert("fromKubernetesVersion", from.to_owned());
        versions.insert("toKubernetesVersion", to.to_owned());
        self
    }

    fn with_steps(mut self, steps: &Steps) -> Self {
        self.request.control_plane_upgrades = upgrade_steps(&steps.control_plane);
        self.request.workers_upgrades = upgrade_steps(&steps.workers);
        self
    }
}

/// It names the upgrade too, so that one which stock has left behind says nothing about the next upgrade.
fn step_name(cluster: &Cluster, version: &str) -> String {
    format!("{version} towards {}", cluster.version())
}

fn is_allowed(cluster: &Cluster, version: &str) -> bool {
    cluster.annotation(keys::ALLOWED_STEP) == Some(&step_name(cluster, version))
}

/// Whether we allowed the step to a version, and nobody has marked the hooks that follow it.
///
/// Stock leaves our annotation behind if it takes over. Either controller writes `upgrade-step` after the marks, and
/// keeps it until the upgrade has ended.
fn is_allowed_and_unmarked(cluster: &Cluster, version: &str) -> bool {
    cluster.is_hook_pending(AfterClusterUpgrade)
        && is_allowed(cluster, version)
        && cluster.annotation(keys::UPGRADE_STEP) != Some(version)
}

/// The hooks that follow the control plane's step to a version.
fn hooks_after_step(version: &str, steps: &Steps) -> Vec<LifecycleHook> {
    let mut hooks = vec![AfterControlPlaneUpgrade];
    if steps.workers_go_to(version) {
        hooks.extend([BeforeWorkersUpgrade, AfterWorkersUpgrade]);
    }
    hooks
}

/// Whether AfterClusterUpgrade is all that remains of an upgrade.
fn has_finished_upgrade(cluster: &Cluster, current: &Current, progress: &UpgradeProgress) -> bool {
    // A worker that its webhook refuses does not wait for the upgrade, so it does not hold up the hook.
    let mut waits = progress.waiting.values();
    let is_any_waiting = waits.any(|wait| !matches!(wait, Wait::Refused(_)));
    cluster.is_hook_pending(AfterClusterUpgrade)
        && !cluster.is_hook_pending(AfterControlPlaneUpgrade)
        && !cluster.is_hook_pending(AfterWorkersUpgrade)
        && !current.provisioning
        && progress.upgrading.is_empty()
        && !is_any_waiting
}

fn upgrade_steps(versions: &[String]) -> Vec<UpgradeStep> {
    let versions = versions.iter().cloned();
    versions.map(|version| UpgradeStep { version }).collect()
}

pub(crate) fn is_hook_pending(cluster: &Value, hook: LifecycleHook) -> bool {
    pending_hooks(cluster).any(|pending| pending == hook_name(hook))
}

fn pending_hooks(cluster: &Value) -> impl Iterator<Item = &str> {
    let annotation = Object(cluster).annotation(keys::PENDING_HOOKS);
    let hooks = annotation.unwrap_or_default().split(',');
    hooks.filter(|hook| !hook.is_empty())
}

fn hook_name(hook: LifecycleHook) -> &'static str {
    hook.into()
}

/// A request that holds the Cluster, without the parts that stock leaves out because of their size.
pub(crate) fn request(cluster: &Value) -> LifecycleRequest {
    let mut cluster = cluster.clone();
    json::remove(&mut cluster, &["status"]);
    json::remove(&mut cluster, &["metadata", "managedFields"]);
    for annotation in [keys::LAST_APPLIED, keys::CONVERSION_DATA] {
        json::remove(&mut cluster, &["metadata", "annotations", annotation]);
    }
    LifecycleRequest {
        cluster,
        ..LifecycleRequest::default()
    }
}
