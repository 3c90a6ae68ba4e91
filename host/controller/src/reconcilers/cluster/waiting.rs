//! The controller's last step of a staged rollout: it observes its own plan, and drops the writes that must wait.

use std::sync::Arc;

use capi_management::Collection;
use capi_rollout::{Change, Planned, Policy, Upgrade};
use capi_topology::{Crd, Current, Key, Objects, Plan, ReadError, class_of, is_deleting};
use serde_json::Value;

use crate::{context::Context, engine::Engine, execute::Pass, failure::Failure, staging::Staging};

/// For a pass that has failed. If even this much cannot be read, the record stays behind, which holds its wave.
pub(super) fn staging_after_failure(
    pass: &Pass<'_>,
    engine: &Engine,
    cluster: &Value,
) -> Option<Staging> {
    if is_deleting(cluster) {
        return None;
    }
    let cache = &pass.context.cache;
    let class = cache.get(&class_of(cluster), None).ok()??;
    let _asks_for_stages = Policy::of_cluster(cluster, &class)?;
    let revision = engine.classes.get(&class, cache).revision.ok()?;
    Staging::new(cluster, &class, revision).ok()?
}

/// Takes out of `plan` whatever the stored record has not released, and gives what it has observed.
pub(super) fn hold_back(
    pass: &Pass<'_>,
    staging: &Staging,
    cluster: &Value,
    current: &Current,
    plan: &mut Plan,
) -> Result<Planned, Failure> {
    let now = staging.observation.now;
    let revision = &staging.observation.class_revision;
    let objects = MachineObjects(pass.context);
    let digests = plan.digests(current);
    let upgrade = current.upgrade_to_start(cluster);
    let planned = Planned {
        modules: plan.desired.modules.clone(),
        change: Change {
            upgrade: upgrade.map(|version| Upgrade::new(version, &digests, cluster, revision)),
            groups: plan.changes(current, &digests, &objects, pass.key, now)?,
        },
        versions: Planned::versions_of(current),
        has_writes: !plan.actions.is_empty(),
        is_upgrading: !plan.progress.upgrading.is_empty() || !plan.progress.waiting.is_empty(),
        groups: current.group_statuses(&objects, pass.key, now)?,
        ..Planned::default()
    };

    let held = staging.clearance().held_groups(&planned.change);
    plan.hold_back(&held, |object| pass.context.api.last_applied(object))?;
    Ok(planned)
}

/// Machines and MachineSets come from the cache. A Machine's bootstrap config and infrastructure machine come from
/// the API server: only a change to a control plane needs them, and a watch would keep those of every worker too.
struct MachineObjects<'a>(&'a Context);

impl Objects for MachineObjects<'_> {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let collection = Collection::holding(key, version, self)?;
        let object = self.0.api.get(&collection, &key.name)?;
        Ok(object.map(Arc::new))
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        self.0.cache.of_cluster(kind, cluster)
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        self.0.cache.crd(group, kind)
    }
}
