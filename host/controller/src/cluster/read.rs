//! Finds out where a Cluster stands and what its topology should become. It asks, and writes nothing.

use std::sync::Arc;

use capi_hooks::LifecycleHook::{
    self, AfterControlPlaneInitialized, BeforeClusterCreate, BeforeClusterDelete,
};
use capi_management::{Collection, DryRun};
use capi_topology::{
    Cluster, Controller, Current, Due, Missing, Objects, Planner, Progress, Topology, class_of,
    is_deleting, is_paused, json::text,
};
use serde_json::Value;

use super::{
    CREATING, HeldByStock, Seen, Situation, Work, staging,
    unused::{WORKER_KINDS, control_plane, unused},
};
use crate::{
    Failure,
    controller::Term,
    execute::Job,
    lifecycle::{self, Round},
    object::{has_finalizer, pause},
    settled::Comparison,
};

/// The stock topology controllers hold deleted objects with these until they have removed their templates.
const STOCK_FINALIZERS: [(&str, &str); 2] = [
    (
        "MachineDeployment",
        "machinedeployment.topology.cluster.x-k8s.io",
    ),
    ("MachineSet", "machineset.topology.cluster.x-k8s.io"),
];

/// From the caches, and once more from the API server if there is anything to write: a write whose answer was lost
/// may be in no cache yet, and deciding without it would repeat it. `None` if there is no such Cluster with a topology.
pub(super) fn read(job: &Job<'_>, follow: &dyn Fn(&Value)) -> Result<Option<Seen>, Failure> {
    let comparison = Comparison {
        dry_run: DryRun(job.term.api.clone()),
        settled: &job.memory.settled,
        differences: Default::default(),
    };
    let look = || {
        let managed = job
            .term
            .cache
            .get(job.key, None)?
            .filter(|cluster| cluster["spec"]["topology"].is_object());
        Ok::<_, Failure>(managed.map(|stored| {
            follow(&stored);
            let (mut held_by_stock, mut unused) = Default::default();
            let situation = situation(job, &stored, &comparison, &mut held_by_stock, &mut unused);
            Seen {
                situation: situation.unwrap_or_else(Situation::Failed),
                stored,
                held_by_stock,
                unused,
            }
        }))
    };
    let Some(seen) = look()? else { return Ok(None) };
    let has_actions = match &seen.situation {
        Situation::Planned(work) => !work.plan.actions.is_empty(),
        Situation::Deleting(None) => has_finalizer(&seen.stored, CREATING),
        _ => false,
    };
    if !has_actions && seen.unused.is_empty() {
        return Ok(Some(seen));
    }
    match refresh(job, &seen) {
        Ok(()) => look(),
        Err(failure) => Ok(Some(Seen {
            situation: Situation::Failed(failure),
            unused: Vec::new(),
            ..seen
        })),
    }
}

/// What it finds before a failure is still acted on.
fn situation(
    job: &Job<'_>,
    stored: &Arc<Value>,
    comparison: &Comparison<'_>,
    held: &mut HeldByStock,
    leftovers: &mut Vec<Value>,
) -> Result<Situation, Failure> {
    let (
        Term {
            cache,
            classes,
            extensions,
            options,
            ..
        },
        answers,
    ) = (job.term, &job.memory.answers);
    if let Some(cause) = pause(stored) {
        return Ok(Situation::Paused(cause));
    }
    *held = held_by_stock(job)?;
    if !options.has_webhook {
        Failure::unguarded(handlers(job, BeforeClusterDelete)?)?;
    }
    if is_deleting(stored) {
        if let Some(due) = Due::before_deletion(stored) {
            return answers.block(&due).map_or_else(
                || round(job, due),
                |block| Ok(Situation::Deleting(Some(block))),
            );
        }
        // Cluster API deletes what a Cluster refers to, and the garbage collector what it owns.
        if has_finalizer(stored, CREATING) {
            *leftovers = unused(job.term, stored, None)?;
        }
        return Ok(Situation::Deleting(None));
    }

    let key = class_of(stored);
    let Some(class) = cache.get(&key, None)? else {
        return Err(Failure::NoClass(Box::new(key)));
    };
    if is_paused(&class) && class["status"]["observedGeneration"] != class["metadata"]["generation"]
    {
        return Ok(Situation::ClassPaused(key));
    }
    let compiled = classes.get(&class, job.term);
    let blueprint = compiled.blueprint?;
    let cluster = Cluster::admit(Value::clone(stored), None, blueprint.class())?;
    let current = Current::read(&blueprint, &cluster, cache, Missing::Fail)?;
    let topology = Topology {
        blueprint: &blueprint,
        cluster: &cluster,
        extensions: &**extensions,
    };

    // Hooks come before patches, which may need what a hook prepares.
    let mut block = None;
    for due in Due::all(&cluster, &current, &Progress::compute(&topology, &current)?) {
        let is_creation = due.hook == BeforeClusterCreate;
        match answers.block(&due) {
            Some(found) if is_creation => return Ok(Situation::Creating(found)),
            Some(found) => block = Some(found),
            // No mark tells of this one: that of the next hook could have come with a copied manifest.
            None if is_creation
                && answers.has_passed(&due)
                && cluster.is_hook_pending(AfterControlPlaneInitialized) => {}
            None => return round(job, due),
        }
    }

    job.memory.settled.keep_only(&current);
    let mut planner = Planner::new(topology, Controller::Host, cache, comparison);
    let mut plan = planner.plan(&current, block.as_ref().map(|block| block.hook))?;
    let staging = staging::read(
        job,
        stored,
        (&class, &compiled.revision?),
        &current,
        &mut plan,
    )?;
    *leftovers = unused(job.term, stored, Some(&plan.desired))?;
    Ok(Situation::Planned(Box::new(Work {
        cluster,
        current,
        plan,
        block,
        staging,
    })))
}

fn round(job: &Job<'_>, due: Due) -> Result<Situation, Failure> {
    Ok(Situation::HookDue(Box::new(Round {
        handlers: handlers(job, due.hook)?,
        due,
    })))
}

fn handlers(job: &Job<'_>, hook: LifecycleHook) -> Result<Vec<String>, Failure> {
    let candidates = job
        .term
        .cache
        .mentioning(Collection::extension_configs(), hook.into())?;
    lifecycle::handlers(
        hook,
        candidates,
        &job.term.configs,
        Some(&job.key.namespace),
    )
}

pub(super) fn held_by_stock(job: &Job<'_>) -> Result<HeldByStock, Failure> {
    let mut held = Vec::new();
    for (kind, finalizer) in STOCK_FINALIZERS {
        let workers = job.term.cache.of_cluster(kind, job.key)?.into_iter();
        held.extend(
            workers
                .filter(|it| is_deleting(it) && pause(it).is_none())
                .map(|worker| (worker, finalizer)),
        );
    }
    Ok(held)
}

/// Reads afresh every object that holds references to others and, for a deleted Cluster, what nothing refers to.
fn refresh(job: &Job<'_>, seen: &Seen) -> Result<(), Failure> {
    let (cache, namespace) = (&job.term.cache, Some(&*job.key.namespace));
    let desired = if let Situation::Planned(work) = &seen.situation {
        Some(&*work.plan.desired)
    } else {
        None
    };
    for holder in control_plane(job.term, &seen.stored, desired)?
        .iter()
        .chain([&seen.stored])
    {
        cache.refresh(holder)?;
    }
    for kind in WORKER_KINDS {
        cache.refresh_members(Collection::core(kind, namespace), job.key)?;
    }
    let Some(class) = cache
        .get(&class_of(&seen.stored), None)?
        .filter(|_| desired.is_none())
    else {
        return Ok(());
    };
    for part in ["infrastructure", "controlPlane"] {
        let template = &class["spec"][part]["templateRef"];
        let kind = text(&template["kind"]).trim_end_matches("Template");
        match cache.refresh_members(
            Collection::new(text(&template["apiVersion"]), kind, namespace),
            job.key,
        ) {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
