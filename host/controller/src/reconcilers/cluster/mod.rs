//! Reconciles one Cluster: read a snapshot, decide on effects, execute them.

mod cluster_patch;
mod decide;
#[cfg(test)]
mod decide_tests;
mod read;
mod report;
mod snapshot;
mod unused;
mod waiting;

use capi_topology::Key;

use crate::{engine::Engine, execute::Pass, failure::Failure, job::Outcome};

pub(crate) fn reconcile(
    pass: &Pass<'_>,
    engine: &Engine,
    subscribe: &dyn Fn(Key),
) -> Result<Outcome, Failure> {
    let Some(snapshot) = read::read(pass, engine, subscribe)? else {
        let held = read::held_by_stock(pass)?;
        return pass.execute(None, decide::remove_stock_finalizers(&held));
    };
    let cluster = &*snapshot.stored;
    let effects = decide::decide(&snapshot, engine.options.release);
    let failure = match pass.execute(Some(cluster), effects) {
        Ok(outcome) => return Ok(outcome),
        Err(failure) => failure,
    };
    match pass.execute(Some(cluster), report::failure(cluster, &failure)) {
        Ok(_) => Ok(Outcome::Failed),
        // The first failure is the one to report, and the second is counted as a failed write.
        Err(_) => Err(failure),
    }
}
