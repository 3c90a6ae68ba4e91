//! Finds out where a Cluster stands and what its topology should become. It asks, and writes nothing.

use std::sync::Arc;

use capi_hooks::LifecycleHook::{
    AfterControlPlaneInitialized, BeforeClusterCreate, BeforeClusterUpgrade,
};
use capi_management::{
    Collection,
    view::{has_topology, metadata},
};
use capi_topology::{
    Cluster, Controller, Current, Due, Key, Missing, Objects, Planner, Topology, UpgradeProgress,
    class_of, is_deleting, is_paused,
};
use serde_json::Value;

use super::{
    snapshot::{CREATING, HeldByStock, Situation, Snapshot, Work},
    unused::{WORKER_KINDS, control_plane, keep_class_templates, unused},
    waiting,
};
use crate::{
    comparison::Comparison,
    engine::Engine,
    execute::Pass,
    failure::Failure,
    lifecycle::HookCall,
    staging::Staging,
    view::{ClassView, pause_message},
};

/// The stock topology controllers hold deleted objects with these until they have removed their templates.
const STOCK_FINALIZERS: [(&str, &str); 2] = [
    (
        "MachineDeployment",
        "machinedeployment.topology.cluster.x-k8s.io",
    ),
    ("MachineSet", "machineset.topology.cluster.x-k8s.io"),
];

/// Reads from the caches, and once more from the API server if there is anything to write. A write whose answer was
/// lost may be in no cache yet, and deciding without it would repeat it.
///
/// `None` if there is no such Cluster with a topology.
pub(super) fn read(
    pass: &Pass<'_>,
    engine: &Engine,
    subscribe: &dyn Fn(Key),
) -> Result<Option<Snapshot>, Failure> {
    let comparison = Comparison::new(&pass.context.api, &pass.memory.no_op_applies);
    let Some(cached) = read_caches(pass, engine, &comparison, subscribe)? else {
        return Ok(None);
    };
    if !has_writes(&cached) {
        return Ok(Some(cached));
    }
    if let Err(failure) = refresh(pass, &cached) {
        return Ok(Some(failed(pass, engine, cached, failure)));
    }
    let Some(mut fresh) = read_caches(pass, engine, &comparison, subscribe)? else {
        return Ok(None);
    };
    if let Err(failure) = keep_class_templates(pass.context, pass.key, &mut fresh.unused) {
        return Ok(Some(failed(pass, engine, fresh, failure)));
    }
    Ok(Some(fresh))
}

fn read_caches(
    pass: &Pass<'_>,
    engine: &Engine,
    comparison: &Comparison<'_>,
    subscribe: &dyn Fn(Key),
) -> Result<Option<Snapshot>, Failure> {
    let cluster = pass.context.cache.get(pass.key, None)?;
    let Some(stored) = cluster.filter(|cluster| has_topology(cluster)) else {
        return Ok(None);
    };
    subscribe(class_of(&stored));

    let mut reader = Reader {
        pass,
        engine,
        stored: &stored,
        comparison,
        held_by_stock: Vec::new(),
        unused: Vec::new(),
    };
    let situation = match reader.situation() {
        Ok(situation) => situation,
        Err(failure) => failure_of(pass, engine, &stored, failure),
    };
    Ok(Some(Snapshot {
        situation,
        held_by_stock: reader.held_by_stock,
        unused: reader.unused,
        stored,
    }))
}

fn has_writes(snapshot: &Snapshot) -> bool {
    let has_actions = match &snapshot.situation {
        Situation::Planned(work) => !work.plan.actions.is_empty(),
        Situation::Deleting(None) => metadata(&snapshot.stored).has_finalizer(CREATING),
        _ => false,
    };
    has_actions || !snapshot.unused.is_empty()
}

fn failed(pass: &Pass<'_>, engine: &Engine, snapshot: Snapshot, failure: Failure) -> Snapshot {
    Snapshot {
        situation: failure_of(pass, engine, &snapshot.stored, failure),
        unused: Vec::new(),
        ..snapshot
    }
}

fn failure_of(pass: &Pass<'_>, engine: &Engine, cluster: &Value, failure: Failure) -> Situation {
    let staging = waiting::staging_after_failure(pass, engine, cluster);
    Situation::Failed(failure, staging.map(Box::new))
}

/// It collects its findings in fields, so that those from before a failure are still acted on.
struct Reader<'a> {
    pass: &'a Pass<'a>,
    engine: &'a Engine,
    stored: &'a Arc<Value>,
    comparison: &'a Comparison<'a>,
    held_by_stock: HeldByStock,
    unused: Vec<Value>,
}

impl Reader<'_> {
    fn situation(&mut self) -> Result<Situation, Failure> {
        let context = self.pass.context;
        if let Some(cause) = pause_message(self.stored) {
            return Ok(Situation::Paused(cause));
        }
        self.held_by_stock = held_by_stock(self.pass)?;
        if is_deleting(self.stored) {
            return self.deletion();
        }

        let key = class_of(self.stored);
        let Some(class) = context.cache.get(&key, None)? else {
            return Err(Failure::NoClass(Box::new(key)));
        };
        if is_paused(&class) && !ClassView(&class).is_reconciled() {
            return Ok(Situation::ClassPaused(key));
        }
        self.plan(&class)
    }

    fn deletion(&mut self) -> Result<Situation, Failure> {
        if let Some(due) = Due::before_deletion(self.stored) {
            return match self.pass.memory.hook_answers.block(&due) {
                Some(block) => Ok(Situation::Deleting(Some(block))),
                None => self.hook_due(due),
            };
        }
        // Cluster API deletes what a Cluster refers to, and the garbage collector what it owns.
        if metadata(self.stored).has_finalizer(CREATING) {
            self.unused = unused(self.pass.context, self.stored, None)?;
        }
        Ok(Situation::Deleting(None))
    }

    fn plan(&mut self, class: &Value) -> Result<Situation, Failure> {
        let pass = self.pass;
        let cache = &pass.context.cache;
        let compiled = self.engine.classes.get(class, cache);
        let blueprint = compiled.blueprint?;
        let cluster = Cluster::admit(Value::clone(self.stored), None, blueprint.class())?;
        let current = Current::read(&blueprint, &cluster, cache, Missing::Fail)?;
        let topology = Topology {
            blueprint: &blueprint,
            cluster: &cluster,
            extensions: &*self.engine.extensions,
        };

        let mut staging = Staging::new(self.stored, class, compiled.revision?)?;
        let clearance = staging.as_ref().map(Staging::clearance);
        let may_upgrade = clearance.is_none_or(|it| it.may_upgrade_to(cluster.version()));

        // Hooks come before patches, which may need what a hook prepares.
        let answers = &pass.memory.hook_answers;
        let mut block = None;
        let mut blocked_by = None;
        let progress = UpgradeProgress::compute(&topology, &current)?;
        if let Some(due) = Due::unmarked(&cluster, &current, &progress) {
            let call = HookCall {
                due,
                handlers: Vec::new(),
                extensions: self.engine.extensions.clone(),
            };
            return Ok(Situation::HookDue(Box::new(call)));
        }
        for due in Due::all(&cluster, &current, &progress) {
            // Other extensions hear of an upgrade only once it has its turn.
            if due.hook == BeforeClusterUpgrade && !may_upgrade {
                blocked_by = Some(due.hook);
                continue;
            }
            let is_creation = due.hook == BeforeClusterCreate;
            // BeforeClusterCreate has no annotation of its own, and pending-hooks may have been copied with the
            // manifest, so also require a call that passed.
            let is_created = is_creation
                && answers.has_passed(&due)
                && cluster.is_hook_pending(AfterControlPlaneInitialized);
            match answers.block(&due) {
                Some(found) if is_creation => return Ok(Situation::Creating(found)),
                Some(found) => block = Some(found),
                None if is_created => {}
                None => return self.hook_due(due),
            }
        }

        pass.memory.no_op_applies.keep_only(&current);
        let mut planner = Planner::new(topology, Controller::Host, cache, self.comparison);
        let blocked_by = blocked_by.or(block.as_ref().map(|block| block.hook));
        let mut plan = planner.plan(&current, blocked_by)?;
        if let Some(staging) = &mut staging {
            let planned = waiting::hold_back(pass, staging, self.stored, &current, &mut plan)?;
            staging.observation.planned = Some(planned);
        }
        self.unused = unused(pass.context, self.stored, Some(&plan.desired))?;
        Ok(Situation::Planned(Box::new(Work {
            cluster,
            current,
            plan,
            block,
            staging,
        })))
    }

    fn hook_due(&self, due: Due) -> Result<Situation, Failure> {
        let call = HookCall::new(
            due,
            &self.pass.key.namespace,
            self.pass.context,
            self.engine,
        )?;
        Ok(Situation::HookDue(Box::new(call)))
    }
}

pub(super) fn held_by_stock(pass: &Pass<'_>) -> Result<HeldByStock, Failure> {
    let mut held = Vec::new();
    for (kind, finalizer) in STOCK_FINALIZERS {
        for worker in pass.context.cache.of_cluster(kind, pass.key)? {
            if is_deleting(&worker) && pause_message(&worker).is_none() {
                held.push((worker, finalizer));
            }
        }
    }
    Ok(held)
}

/// Reads afresh every object that holds references to others and, for a deleted Cluster, what nothing refers to.
fn refresh(pass: &Pass<'_>, snapshot: &Snapshot) -> Result<(), Failure> {
    let cache = &pass.context.cache;
    let namespace = Some(pass.key.namespace.as_str());
    let desired = match &snapshot.situation {
        Situation::Planned(work) => Some(&*work.plan.desired),
        _ => None,
    };
    if let Some(control_plane) = control_plane(pass.context, &snapshot.stored, desired)? {
        cache.refresh(&control_plane)?;
    }
    cache.refresh(&snapshot.stored)?;
    for kind in WORKER_KINDS {
        cache.refresh_members(Collection::core(kind, namespace), pass.key)?;
    }
    if desired.is_some() {
        return Ok(());
    }

    let Some(class) = cache.get(&class_of(&snapshot.stored), None)? else {
        return Ok(());
    };
    let class = ClassView(&class);
    for template in [
        class.infrastructure_template(),
        class.control_plane_template(),
    ] {
        let kind = template.kind.trim_end_matches("Template");
        let collection = Collection::new(template.api_version, kind, namespace);
        if let Err(error) = cache.refresh_members(collection, pass.key)
            && !error.is_not_found()
        {
            return Err(error.into());
        }
    }
    Ok(())
}
