//! Moves one Cluster's record on, by what stock's last call wanted and by how far the machines have got.
//!
//! Until stock has shown that it has looked at the present class and Cluster, the record stays as it is. The scheduler
//! then finds it out of date, and opens no wave past it.

use capi_management::{Collection, view::has_topology};
use capi_rollout::{CallSummary, Health, HoldPatch, Planned, Policy, Wake};
use capi_topology::{Current, Key, Objects, WorkerKind, class_of, is_deleting, is_paused, keys};
use serde_json::Value;

use crate::{
    effect::{Effect, RESYNC},
    execute::Pass,
    failure::Failure,
    job::Outcome,
    staging::{self, Staging},
    view::{ClassView, ClusterView},
};

/// A watch wakes the job when what it waits for has happened.
const NOT_YET: Outcome = Outcome::Settled(RESYNC);

pub(super) fn reconcile(
    pass: &Pass<'_>,
    subscribe: &dyn Fn(Key),
    revision_of: impl Fn(&Value) -> Result<String, Failure>,
) -> Result<Outcome, Failure> {
    let cache = &pass.context.cache;
    let Some(cluster) = cache.get(pass.key, None)?.filter(|it| has_topology(it)) else {
        return Ok(Outcome::Gone);
    };
    subscribe(class_of(&cluster));
    let Some(class) = cache.get(&class_of(&cluster), None)? else {
        return Ok(NOT_YET);
    };
    if is_deleting(&cluster) || is_paused(&cluster) {
        return Ok(NOT_YET);
    }
    let patch = HoldPatch::of(&class);
    if patch == HoldPatch::Missing || Policy::of_cluster(&cluster, &class).is_none() {
        return forget(pass, &cluster, patch);
    }

    let Some(mut staging) = Staging::new(&cluster, &class, revision_of(&class)?)? else {
        return Ok(NOT_YET);
    };
    let revision = &staging.observation.class_revision;
    let wake = Wake::of(&cluster).filter(|wake| wake.class_revision == *revision);
    if wake.is_none() {
        if ClassView(&class).is_reconciled() {
            pass.execute(
                Some(&cluster),
                vec![staging::wake(&cluster, revision, None)],
            )?;
        }
        return Ok(NOT_YET);
    }
    if !staging.member.is_spec_reconciled() {
        return Ok(NOT_YET);
    }
    // No call comes if an earlier patch fails, so only stock's condition tells of that.
    if !matches!(staging.member.health(), Health::ReconcileFailed { .. }) {
        let Some(call) = CallSummary::of(&cluster).filter(|call| call.wake == wake) else {
            return Ok(NOT_YET);
        };
        let Some(planned) = planned(pass, &cluster, &staging, call)? else {
            return Ok(NOT_YET);
        };
        staging.observation.planned = Some(planned);
    }

    let mut effects = staging.effects(&cluster);
    effects.push(Effect::StartOverIfChanged);
    effects.push(Effect::ComeBack(
        staging.time_left().unwrap_or(RESYNC).min(RESYNC),
    ));
    pass.execute(Some(&cluster), effects)
}

/// The summary of the last call stays for as long as calls come, because it spares them every read.
fn forget(pass: &Pass<'_>, cluster: &Value, patch: HoldPatch) -> Result<Outcome, Failure> {
    let mut effects = staging::remove_record(cluster);
    if patch != HoldPatch::Last {
        effects.push(staging::remove_annotations(
            cluster,
            &[keys::ROLLOUT_CALL, keys::ROLLOUT_FAILURE],
        ));
    }
    effects.push(Effect::ComeBack(RESYNC));
    pass.execute(Some(cluster), effects)
}

/// `None` while the cache lacks an object that another refers to.
fn planned(
    pass: &Pass<'_>,
    cluster: &Value,
    staging: &Staging,
    call: CallSummary,
) -> Result<Option<Planned>, Failure> {
    let cache = &pass.context.cache;
    let record = staging.member.record.as_ref();
    // The call may know of a write that our watches have yet to report. The groups would then look as if they had
    // finished, when they have not begun.
    let is_new_call = pass.memory.refreshed_for.borrow().as_ref() != Some(&call);
    if is_new_call && record.is_some_and(|record| record.progress().is_some()) {
        refresh_groups(pass, cluster)?;
        pass.memory.refreshed_for.replace(Some(call.clone()));
    }

    let Some(current) = Current::by_references(cluster, cache)? else {
        return Ok(None);
    };
    let mut planned = call.planned(cluster, &current);
    planned.groups = current.group_statuses(cache, pass.key, staging.observation.now)?;
    // No call shows modules. Those that `host controller` has recorded hold good until the class changes.
    if let Some(record) = record {
        planned.modules = record.modules_under(&staging.observation.class_revision);
    }
    Ok(Some(planned))
}

fn refresh_groups(pass: &Pass<'_>, cluster: &Value) -> Result<(), Failure> {
    let cache = &pass.context.cache;
    if let Some(key) = ClusterView(cluster).control_plane_ref()
        && let Some(control_plane) = cache.get(&key, None)?
    {
        cache.refresh(&control_plane)?;
    }
    for kind in WorkerKind::ALL {
        let workers = Collection::core(kind.kind(), Some(&pass.key.namespace));
        cache.refresh_members(workers, pass.key)?;
    }
    Ok(())
}
