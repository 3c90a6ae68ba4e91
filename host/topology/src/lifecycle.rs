//! Which lifecycle hooks are due, and how their passing is written down.
//!
//! The Cluster's annotations hold all the state, in stock's terms, so that either controller can take over at any point.
//! A mark is set before the write that it announces and cleared after its call, so a crash can only repeat a call.

use std::collections::BTreeSet;

use capi_hooks::{
    LifecycleHook::{self, *},
    LifecycleRequest, UpgradeStep,
};
use serde_json::{Value, json};

use crate::{
    Cluster, Current, Group, Steps, UpgradeProgress, Wait,
    json::{self, items, text},
    keys,
    upgrade::before_upgrade_annotations,
};

/// A hook that has to pass before the Cluster goes on.
#[derive(Clone, Debug)]
pub struct Due {
    pub hook: LifecycleHook,
    pub request: LifecycleRequest,
    /// What to merge into the Cluster's annotations once it has.
    pub marks: Value,
}

impl Due {
    /// In the order in which they are called. `progress` is what would happen if no hook blocked.
    pub fn all(cluster: &Cluster, current: &Current, progress: &UpgradeProgress) -> Vec<Self> {
        let object = cluster.object();
        if ["infrastructureRef", "controlPlaneRef"]
            .iter()
            .all(|reference| object["spec"].get(reference).is_none())
        {
            return vec![Self::new(
                BeforeClusterCreate,
                object,
                &[AfterControlPlaneInitialized],
            )];
        }
        let is_initialized = items(&object["status"]["conditions"])
            .iter()
            .any(|condition| {
                condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True"
            });
        let initialized = (is_initialized && cluster.is_hook_pending(AfterControlPlaneInitialized))
            .then(|| Self::new(AfterControlPlaneInitialized, object, &[]));

        let is_upgraded = cluster.is_hook_pending(AfterClusterUpgrade)
            && !cluster.is_hook_pending(AfterControlPlaneUpgrade)
            && !cluster.is_hook_pending(AfterWorkersUpgrade)
            && !current.provisioning
            && progress.upgrading.is_empty()
            && progress
                .waiting
                .values()
                .all(|wait| matches!(wait, Wait::Refused(_)));
        let upgraded =
            is_upgraded.then(|| Self::new(AfterClusterUpgrade, object, &[]).at(cluster.version()));
        [
            Self::in_upgrade(cluster, current, &progress.steps),
            initialized,
            upgraded,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// For a Cluster that is being deleted.
    pub fn before_deletion(cluster: &Value) -> Option<Self> {
        let marks = json!({keys::OK_TO_DELETE: ""});
        let is_open = cluster["metadata"]["annotations"]
            .get(keys::OK_TO_DELETE)
            .is_none();
        is_open.then(|| Self {
            hook: BeforeClusterDelete,
            request: request(cluster),
            marks,
        })
    }

    fn in_upgrade(cluster: &Cluster, current: &Current, steps: &Steps) -> Option<Self> {
        let (at, next) = (
            current.version(&Group::ControlPlane)?,
            steps.control_plane.first().map(String::as_str),
        );
        let due = |hook, pending: &[LifecycleHook]| {
            Self::new(hook, cluster.object(), pending).with(steps)
        };
        if current.provisioning || current.upgrading.contains(&Group::ControlPlane) {
            return None;
        }
        if cluster.is_hook_pending(AfterControlPlaneUpgrade) {
            let is_yet_to_be_written =
                next.is_some() && next == cluster.annotation(keys::UPGRADE_STEP);
            return (!is_yet_to_be_written).then(|| due(AfterControlPlaneUpgrade, &[]).at(at));
        }
        if cluster.is_hook_pending(BeforeWorkersUpgrade) {
            return Some(
                due(BeforeWorkersUpgrade, &[])
                    .between(steps.oldest_worker.as_deref().unwrap_or_default(), at),
            );
        }
        if steps.workers_go_to(at) || !current.upgrading.is_empty() {
            return None;
        }
        if cluster.is_hook_pending(AfterWorkersUpgrade) {
            return Some(due(AfterWorkersUpgrade, &[]).at(at));
        }
        let next = next?;
        if !cluster.is_hook_pending(AfterClusterUpgrade) {
            let start =
                || due(BeforeClusterUpgrade, &[AfterClusterUpgrade]).between(at, cluster.version());
            return before_upgrade_annotations(cluster.object())
                .is_empty()
                .then(start);
        }
        let mut pending = vec![AfterControlPlaneUpgrade];
        if steps.workers_go_to(next) {
            pending.extend([BeforeWorkersUpgrade, AfterWorkersUpgrade]);
        }
        let mut step = due(BeforeControlPlaneUpgrade, &pending).between(at, next);
        // Tells a step that has been granted from one that has been taken.
        step.marks[keys::UPGRADE_STEP] = next.into();
        Some(step)
    }

    /// Its passing clears its own mark, and marks those that are `pending` from then on.
    fn new(hook: LifecycleHook, cluster: &Value, pending: &[LifecycleHook]) -> Self {
        let mut marks: BTreeSet<&str> = pending_hooks(cluster)
            .filter(|mark| *mark != <&str>::from(hook))
            .collect();
        marks.extend(pending.iter().map(|&hook| -> &str { hook.into() }));
        let marks = (!marks.is_empty()).then(|| Vec::from_iter(marks).join(","));
        Self {
            hook,
            request: request(cluster),
            marks: json!({keys::PENDING_HOOKS: marks}),
        }
    }

    fn at(mut self, version: &str) -> Self {
        self.request
            .versions
            .insert("kubernetesVersion", version.to_owned());
        self
    }

    fn between(mut self, from: &str, to: &str) -> Self {
        self.request.versions.extend([
            ("fromKubernetesVersion", from.into()),
            ("toKubernetesVersion", to.into()),
        ]);
        self
    }

    fn with(mut self, steps: &Steps) -> Self {
        let list = |versions: &[String]| {
            versions
                .iter()
                .cloned()
                .map(|version| UpgradeStep { version })
                .collect()
        };
        self.request.control_plane_upgrades = list(&steps.control_plane);
        self.request.workers_upgrades = list(&steps.workers);
        self
    }
}

pub(crate) fn pending_hooks(cluster: &Value) -> impl Iterator<Item = &str> {
    text(&cluster["metadata"]["annotations"][keys::PENDING_HOOKS])
        .split(',')
        .filter(|hook| !hook.is_empty())
}

/// Without the parts of the Cluster that stock leaves out for their size.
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
