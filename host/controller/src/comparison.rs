//! Finds out whether an apply would change an object, with as few dry runs as possible.
//!
//! No dry run is made if the object's field set shows the answer, or if the same question was answered before. A
//! Cluster that needs no change therefore costs the API server nothing.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use capi_management::{
    Api, DryRun,
    managers::{Managers, digest},
    view::metadata,
};
use capi_topology::{Comparer, Current, Difference, ReadError};
use serde_json::Value;

/// Remembers the last apply that is known to change nothing, for each of a Cluster's objects. It maps the object's uid
/// to the [`digest_of_apply`].
#[derive(Default)]
pub(crate) struct NoOpApplies(RefCell<HashMap<String, u64>>);

impl NoOpApplies {
    /// Notes that applying `desired` to `object` changes nothing, as is so when it has just been applied.
    pub(crate) fn insert(&self, object: &Value, desired: &Value) {
        let apply = digest_of_apply(object, desired);
        self.0.borrow_mut().insert(uid(object).to_owned(), apply);
    }

    fn contains(&self, object: &Value, apply: u64) -> bool {
        self.0.borrow().get(uid(object)) == Some(&apply)
    }

    /// Forgets the objects that the Cluster no longer has.
    pub(crate) fn keep_only(&self, current: &Current) {
        let present: HashSet<&str> = current.objects.values().map(|object| uid(object)).collect();
        self.0
            .borrow_mut()
            .retain(|known, _| present.contains(known.as_str()));
    }
}

pub(crate) struct Comparison<'a> {
    dry_run: DryRun,
    no_op_applies: &'a NoOpApplies,
    /// These are kept for one pass, because a pass that has something to write plans twice.
    differences: RefCell<HashMap<u64, Difference>>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(api: &Api, no_op_applies: &'a NoOpApplies) -> Self {
        Self {
            dry_run: DryRun(api.clone()),
            no_op_applies,
            differences: RefCell::default(),
        }
    }
}

impl Comparer for Comparison<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        let apply = digest_of_apply(current, desired);
        if self.no_op_applies.contains(current, apply) || Managers::show_applied(current, desired) {
            return Ok(None);
        }
        if let Some(known) = self.differences.borrow().get(&apply) {
            return Ok(Some(known.clone()));
        }

        let (in_content, changes_ownership) = self.dry_run.preview(current, desired)?;
        let difference = match in_content {
            Some(difference) => difference,
            // An empty difference makes the planner update the object in place, and rotate no template.
            None if changes_ownership => Difference {
                before: Value::Null,
                after: Value::Null,
            },
            None => {
                self.no_op_applies.insert(current, desired);
                return Ok(None);
            }
        };
        self.differences
            .borrow_mut()
            .insert(apply, difference.clone());
        Ok(Some(difference))
    }
}

/// Covers all that the result of an apply depends on. The status and the resource version are left out, because they
/// change far more often and play no part.
fn digest_of_apply(current: &Value, desired: &Value) -> u64 {
    let fields = [
        "uid",
        "labels",
        "annotations",
        "ownerReferences",
        "managedFields",
    ];
    let metadata = fields.map(|field| &current["metadata"][field]);
    digest((metadata, &current["spec"], desired))
}

fn uid(object: &Value) -> &str {
    metadata(object).uid().unwrap_or_default()
}
