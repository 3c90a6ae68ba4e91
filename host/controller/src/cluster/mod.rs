//! Reconciles one Cluster: read, decide, execute.

mod books;
mod decide;
mod read;
mod report;
mod staging;
mod unused;

use std::sync::Arc;

use capi_topology::{Cluster, Current, Key, Plan, class_of};
use serde_json::Value;

use crate::{
    Failure,
    effect::Outcome,
    execute::Job,
    lifecycle::{Block, Round},
};

/// Held by a Cluster while its infrastructure cluster or control plane may exist without a reference, because then
/// nothing else would delete them with it. `capi-topology` owns it, so the apply that completes the references drops
/// it.
const CREATING: &str = "capi-wasm/creating";

/// Deleted workers that a finalizer of the stock topology controllers holds back, each with that finalizer.
type HeldByStock = Vec<(Arc<Value>, &'static str)>;

/// All that a decision rests on.
struct Seen {
    stored: Arc<Value>,
    situation: Situation,
    held_by_stock: HeldByStock,
    /// What the topology made and nothing uses.
    unused: Vec<Value>,
}

enum Situation {
    Paused(String),
    /// Its class has changed while paused.
    ClassPaused(Key),
    /// Nothing else is planned until the hook has answered.
    HookDue(Box<Round>),
    Creating(Block),
    Deleting(Option<Block>),
    Failed(Failure),
    Planned(Box<Work>),
}

struct Work {
    cluster: Cluster,
    current: Current,
    plan: Plan,
    block: Option<Block>,
    staging: Option<staging::Staging>,
}

/// `follow` is told the Cluster's class before that is read, so that no change to it can be missed.
pub(crate) fn reconcile(job: &Job<'_>, follow: &dyn Fn(Key)) -> Result<Outcome, Failure> {
    let Some(seen) = read::read(job, &|cluster| follow(class_of(cluster)))? else {
        return job.execute(None, decide::release(&read::held_by_stock(job)?));
    };
    let (cluster, effects) = (
        &*seen.stored,
        decide::decide(&seen, job.term.options.release),
    );
    job.execute(Some(cluster), effects)
        .or_else(|failure| job.execute(Some(cluster), report::failure(cluster, &failure)))
}
