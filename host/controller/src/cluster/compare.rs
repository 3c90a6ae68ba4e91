//! Dry runs, each made once: a settled Cluster costs the API server nothing.

use std::{cell::RefCell, collections::HashMap};

use capi_topology::{Comparer, Current, Difference, ReadError, json::text};
use serde_json::Value;

use crate::{dry_run::DryRun, object::digest, term::Term};

/// For each of a Cluster's objects, by uid: the last question to which the answer was "no change".
#[derive(Default)]
pub(crate) struct Settled(HashMap<String, u64>);

pub(super) struct Comparison<'a> {
    dry_run: DryRun,
    settled: RefCell<&'a mut Settled>,
    /// For this pass only, which may plan twice.
    differences: RefCell<HashMap<u64, Difference>>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(term: &Term, settled: &'a mut Settled) -> Self {
        let dry_run = DryRun { api: term.api.clone(), runtime: term.runtime.clone() };
        Self { dry_run, settled: RefCell::new(settled), differences: RefCell::default() }
    }

    /// Notes that applying `desired` to `object` changes nothing, as is so when it has just been applied.
    pub(super) fn settle(&self, object: &Value, desired: &Value) {
        self.settled.borrow_mut().0.insert(uid(object).to_owned(), question(object, desired));
    }

    pub(super) fn keep_only(&self, current: &Current) {
        self.settled.borrow_mut().0.retain(|known, _| current.objects.values().any(|object| uid(object) == known));
    }
}

impl Comparer for Comparison<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let question = question(current, desired);
        if self.settled.borrow().0.get(uid(current)) == Some(&question) {
            return Ok(None);
        }
        if let Some(known) = self.differences.borrow().get(&question) {
            return Ok(Some(known.clone()));
        }
        let effect = self.dry_run.effect(current, desired)?;
        // Owners and owned fields are put right in place: a difference without content rotates nothing.
        let in_ownership = effect.moves_ownership.then_some(Difference { before: Value::Null, after: Value::Null });
        let difference = effect.difference.or(in_ownership);
        match &difference {
            Some(difference) => drop(self.differences.borrow_mut().insert(question, difference.clone())),
            None => self.settle(current, desired),
        }
        Ok(difference)
    }
}

/// All that an apply's outcome depends on. Status and revision change far more often, and play no part.
fn question(current: &Value, desired: &Value) -> u64 {
    let metadata = ["uid", "labels", "annotations", "ownerReferences", "managedFields"];
    digest((metadata.map(|field| &current["metadata"][field]), &current["spec"], desired))
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}
