//! Reconciles one Cluster: decide from the caches, confirm against the API server, write, report.

mod bookkeeping;
mod compare;
mod execute;
mod report;
mod sweep;

use std::sync::Arc;

use capi_topology::{
    Cluster, Controller, Current, Group, Key, Missing, Objects, Plan, Planner, Progress, Topology, WorkerKind,
    class_of, keys,
};
use serde_json::Value;

pub(crate) use self::compare::Settled;
use self::{compare::Comparison, report::State};
use crate::{
    api::Collection,
    lifecycle,
    object::{is_deleting, pause},
    queue::Outcome,
    term::{Failure, Term},
};

struct Pass<'a> {
    term: &'a Term,
    /// The Cluster as this pass last read it.
    stored: Arc<Value>,
    key: Key,
    comparison: Comparison<'a>,
}

enum Decision {
    /// Nothing but the condition may be written.
    Leave(State),
    Dismantle,
    Carry(Box<Work>),
}

struct Work {
    cluster: Cluster,
    current: Current,
    plan: Plan,
}

/// `follow` is told the Cluster's class before that is read, so that no change to it can be missed.
pub(crate) fn reconcile(
    term: &Term,
    key: &Key,
    settled: &mut Settled,
    follow: &dyn Fn(Key),
) -> Result<Outcome, Failure> {
    let Some(stored) = managed(term, key)? else {
        sweep::release_stock_finalizers(term, key)?;
        return Ok(Outcome::Gone);
    };
    follow(class_of(&stored));
    let mut pass = Pass { term, stored, key: key.clone(), comparison: Comparison::new(term, settled) };
    match pass.run() {
        // What was written wakes the Cluster again, and that pass reports.
        Ok(None) => Ok(Outcome::Changed),
        Ok(Some(state)) => pass.report(&state).map(|()| Outcome::Settled),
        Err(failure) => pass.report(&State::Failed(failure.0.clone())).and(Err(failure)),
    }
}

fn managed(term: &Term, key: &Key) -> Result<Option<Arc<Value>>, Failure> {
    Ok(term.cache.get(key, None)?.filter(|cluster| cluster["spec"]["topology"].is_object()))
}

impl Pass<'_> {
    /// `None` if it changed the topology.
    fn run(&mut self) -> Result<Option<State>, Failure> {
        if let Some(cause) = pause(&self.stored) {
            return Ok(Some(State::Paused(cause)));
        }
        self.check_for_lifecycle_hooks()?;
        sweep::release_stock_finalizers(self.term, &self.key)?;

        let mut decision = self.decide()?;
        if let Decision::Carry(work) = &decision
            && !work.plan.actions.is_empty()
        {
            // A write whose answer was lost may be in no cache yet, and planning without it would repeat it.
            self.refresh(work.current.objects.get(&Group::ControlPlane.main()).map(Arc::as_ref))?;
            let Some(stored) = managed(self.term, &self.key)? else { return Ok(None) };
            self.stored = stored;
            decision = self.decide()?;
        }
        match decision {
            Decision::Leave(state) => Ok(Some(state)),
            Decision::Dismantle => self.dismantle().map(|()| Some(State::Deleting)),
            Decision::Carry(work) => {
                let executed = self.execute(&work);
                let swept = self.sweep(Some(&work));
                if executed? | self.keep_books(&work)? {
                    return swept.map(|()| None);
                }
                self.comparison.keep_only(&work.current);
                self.report_upgrade_plan(&work)?;
                swept.and(State::of(&work)).map(Some)
            }
        }
    }

    fn check_for_lifecycle_hooks(&self) -> Result<(), Failure> {
        let Term { api, cache, runtime, .. } = self.term;
        let configs = cache.mentioning(lifecycle::extension_configs(), "requestHook")?;
        let objection = runtime.block_on(lifecycle::objection(api, &configs, Some(&self.key.namespace)))?;
        objection.map_or(Ok(()), |why| Err(Failure(why)))
    }

    /// Writes nothing.
    fn decide(&self) -> Result<Decision, Failure> {
        let Self { term, stored, comparison, .. } = self;
        if let Some(cause) = pause(stored) {
            return Ok(Decision::Leave(State::Paused(cause)));
        }
        if is_deleting(stored) {
            return Ok(Decision::Dismantle);
        }

        let class_key = class_of(stored);
        let class = term.cache.get(&class_key, None)?.ok_or_else(|| Failure(format!("{class_key} does not exist")))?;
        if pause(&class).is_some() && class["status"]["observedGeneration"] != class["metadata"]["generation"] {
            return Ok(Decision::Leave(State::ClassPaused(class_key)));
        }
        let blueprint = term.classes.get(&class, term).blueprint?;
        let cluster = Cluster::admit(Value::clone(stored), None, blueprint.class())?;
        let current = Current::read(&blueprint, &cluster, &term.cache, Missing::Fail)?;
        if Progress::compute(blueprint.class(), &cluster, &current)?.is_chained {
            return Err(Failure(format!(
                "reaching {} takes a chained upgrade, which this controller does not run; \
                 the stock topology controller can take over",
                cluster.version()
            )));
        }
        let topology = Topology { blueprint: &blueprint, cluster: &cluster, extensions: &term.router };
        let plan = Planner::new(topology, Controller::Host, &term.cache, comparison).plan(&current)?;
        Ok(Decision::Carry(Box::new(Work { cluster, current, plan })))
    }

    /// Reads afresh every object that holds references to others.
    fn refresh(&self, control_plane: Option<&Value>) -> Result<(), Failure> {
        for object in [Some(&*self.stored), control_plane].into_iter().flatten() {
            self.term.cache.refresh(&Key::of(object), &Collection::of(object).version)?;
        }
        for kind in WorkerKind::ALL {
            self.term.cache.refresh_members(keys::API_VERSION, kind.kind(), &self.key)?;
        }
        Ok(())
    }
}
