//! Finds out where a Cluster stands and what its topology should become. It asks, and writes nothing.

use std::sync::Arc;

use capi_management::{Collection, DryRun};
use capi_topology::{
    Cluster, Controller, Current, Missing, Objects, Planner, Progress, Topology, class_of, is_deleting, is_paused,
    json::text,
};
use serde_json::Value;

use super::{
    CREATING, Seen, Situation, Work,
    unused::{WORKER_KINDS, control_plane, unused},
};
use crate::{
    Failure,
    controller::Term,
    execute::Job,
    lifecycle,
    object::{has_finalizer, pause},
    settled::Comparison,
};

/// The stock topology controllers hold deleted objects with these until they have removed their templates.
const STOCK_FINALIZERS: [(&str, &str); 2] = [
    ("MachineDeployment", "machinedeployment.topology.cluster.x-k8s.io"),
    ("MachineSet", "machineset.topology.cluster.x-k8s.io"),
];

/// From the caches, and once more from the API server if there is anything to write: a write whose answer was lost
/// may be in no cache yet, and deciding without it would repeat it.
pub(super) fn read(job: &Job<'_>, follow: &dyn Fn(&Value)) -> Result<Seen, Failure> {
    let comparison =
        Comparison { dry_run: DryRun(job.term.api.clone()), settled: job.settled, differences: Default::default() };
    let look = || {
        let stored = job.term.cache.get(job.key, None)?.unwrap_or_default();
        let mut seen = Seen { stored, situation: Situation::Unmanaged, held_by_stock: Vec::new(), unused: Vec::new() };
        if seen.stored["spec"]["topology"].is_object() {
            follow(&seen.stored);
            seen.situation = situation(job, &mut seen, &comparison).unwrap_or_else(Situation::Failed);
        } else {
            seen.held_by_stock = held_by_stock(job)?;
        }
        Ok(seen)
    };
    let seen: Seen = look()?;
    let has_actions = match &seen.situation {
        Situation::Planned(work) => !work.plan.actions.is_empty(),
        Situation::Deleting => has_finalizer(&seen.stored, CREATING),
        _ => false,
    };
    if !has_actions && seen.unused.is_empty() {
        return Ok(seen);
    }
    match refresh(job, &seen) {
        Ok(()) => look(),
        Err(failure) => Ok(Seen { situation: Situation::Failed(failure), unused: Vec::new(), ..seen }),
    }
}

fn situation(job: &Job<'_>, seen: &mut Seen, comparison: &Comparison<'_>) -> Result<Situation, Failure> {
    let (Term { cache, classes, configs, extensions, .. }, stored) = (job.term, &seen.stored);
    if let Some(cause) = pause(stored) {
        return Ok(Situation::Paused(cause));
    }
    let with_handlers = cache.mentioning(Collection::extension_configs(), "requestHook")?;
    lifecycle::refuse_handlers(with_handlers, configs, Some(&job.key.namespace))?;
    seen.held_by_stock = held_by_stock(job)?;
    if is_deleting(stored) {
        // Cluster API deletes what a Cluster refers to, and the garbage collector what it owns.
        if has_finalizer(stored, CREATING) {
            seen.unused = unused(job.term, stored, None)?;
        }
        return Ok(Situation::Deleting);
    }

    let key = class_of(stored);
    let Some(class) = cache.get(&key, None)? else { return Err(Failure::NoClass(Box::new(key))) };
    if is_paused(&class) && class["status"]["observedGeneration"] != class["metadata"]["generation"] {
        return Ok(Situation::ClassPaused(key));
    }
    let blueprint = classes.get(&class, job.term).blueprint?;
    let cluster = Cluster::admit(Value::clone(stored), None, blueprint.class())?;
    let current = Current::read(&blueprint, &cluster, cache, Missing::Fail)?;
    if Progress::compute(blueprint.class(), &cluster, &current)?.is_chained {
        return Err(Failure::Chained(cluster.version().to_owned()));
    }
    job.settled.keep_only(&current);
    let topology = Topology { blueprint: &blueprint, cluster: &cluster, extensions: &**extensions };
    let plan = Planner::new(topology, Controller::Host, cache, comparison).plan(&current)?;
    seen.unused = unused(job.term, stored, Some(&plan.desired))?;
    Ok(Situation::Planned(Box::new(Work { cluster, current, plan })))
}

fn held_by_stock(job: &Job<'_>) -> Result<Vec<(Arc<Value>, &'static str)>, Failure> {
    let mut held = Vec::new();
    for (kind, finalizer) in STOCK_FINALIZERS {
        let workers = job.term.cache.of_cluster(kind, job.key)?.into_iter();
        held.extend(workers.filter(|it| is_deleting(it) && pause(it).is_none()).map(|worker| (worker, finalizer)));
    }
    Ok(held)
}

/// Reads afresh every object that holds references to others and, for a deleted Cluster, what nothing refers to.
fn refresh(job: &Job<'_>, seen: &Seen) -> Result<(), Failure> {
    let (cache, namespace) = (&job.term.cache, Some(&*job.key.namespace));
    let desired = if let Situation::Planned(work) = &seen.situation { Some(&*work.plan.desired) } else { None };
    for holder in control_plane(job.term, &seen.stored, desired)?.iter().chain([&seen.stored]) {
        cache.refresh(holder)?;
    }
    for kind in WORKER_KINDS {
        cache.refresh_members(Collection::core(kind, namespace), job.key)?;
    }
    let Some(class) = cache.get(&class_of(&seen.stored), None)?.filter(|_| desired.is_none()) else { return Ok(()) };
    for part in ["infrastructure", "controlPlane"] {
        let template = &class["spec"][part]["templateRef"];
        let kind = text(&template["kind"]).trim_end_matches("Template");
        match cache.refresh_members(Collection::new(text(&template["apiVersion"]), kind, namespace), job.key) {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
