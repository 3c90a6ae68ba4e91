//! Dry runs, where an object does not show the answer by itself, and each made once: a settled Cluster costs the
//! API server nothing.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use capi_management::{
    DryRun,
    managers::{Managers, digest},
};
use capi_topology::{Comparer, Current, Difference, ReadError, json::text};
use serde_json::Value;

/// For each of a Cluster's objects, by uid: the last question to which the answer was "no change".
#[derive(Default)]
pub(crate) struct Settled(RefCell<HashMap<String, u64>>);

impl Settled {
    /// Notes that applying `desired` to `object` changes nothing, as is so when it has just been applied.
    pub(crate) fn note(&self, object: &Value, desired: &Value) {
        self.0
            .borrow_mut()
            .insert(uid(object).to_owned(), question(object, desired));
    }

    pub(crate) fn keep_only(&self, current: &Current) {
        let present: HashSet<&str> = current.objects.values().map(|object| uid(object)).collect();
        self.0
            .borrow_mut()
            .retain(|known, _| present.contains(known.as_str()));
    }
}

pub(crate) struct Comparison<'a> {
    pub(crate) dry_run: DryRun,
    pub(crate) settled: &'a Settled,
    /// For this job only, which may plan twice.
    pub(crate) differences: RefCell<HashMap<u64, Difference>>,
}

impl Comparer for Comparison<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let question = question(current, desired);
        if self.settled.0.borrow().get(uid(current)) == Some(&question)
            || Managers::show_applied(current, desired)
        {
            return Ok(None);
        }
        if let Some(known) = self.differences.borrow().get(&question) {
            return Ok(Some(known.clone()));
        }
        let (difference, moves_ownership) = self.dry_run.preview(current, desired)?;
        // Owners and owned fields are put right in place: a difference without content rotates nothing.
        let difference = difference.or(moves_ownership.then_some(Difference {
            before: Value::Null,
            after: Value::Null,
        }));
        match &difference {
            Some(difference) => drop(
                self.differences
                    .borrow_mut()
                    .insert(question, difference.clone()),
            ),
            None => self.settled.note(current, desired),
        }
        Ok(difference)
    }
}

/// All that an apply's outcome depends on. Status and revision change far more often, and play no part.
fn question(current: &Value, desired: &Value) -> u64 {
    let metadata = [
        "uid",
        "labels",
        "annotations",
        "ownerReferences",
        "managedFields",
    ];
    digest((
        metadata.map(|field| &current["metadata"][field]),
        &current["spec"],
        desired,
    ))
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}
