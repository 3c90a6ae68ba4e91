//! A trial of the answers that stock Cluster API is about to apply. It has no limit on what `copy` operations make, so a
//! few hundred bytes could take all its memory.

use std::collections::{HashMap, HashSet};

use capi_budget::{Budget, Exceeded, Limits, weight_of_json};
use capi_hooks::{Patch, PatchType, TopologyRequest};
use serde_json::Value;

use super::Operation;

/// Applies the patches of each template that gets a `copy`. Any other fault is left for stock to report.
pub fn try_copies(
    request: &TopologyRequest,
    patches: &[Patch],
    memory_bytes: u64,
) -> Result<(), Exceeded> {
    let budget = Budget::new(Limits {
        memory_bytes,
        ..Limits::default()
    });
    let mut uids = HashSet::new();
    for patch in patches {
        if may_copy(patch) {
            uids.insert(&patch.uid);
        }
    }

    // A template that cannot be parsed is `None` here.
    let mut templates = HashMap::<_, Option<Value>>::new();
    for item in &request.items {
        if uids.contains(&item.uid) {
            let json = item.object.get();
            budget.keep(weight_of_json(json.as_bytes()))?;
            templates.insert(&item.uid, serde_json::from_str(json).ok());
        }
    }

    for patch in patches {
        let Some(Some(template)) = templates.get_mut(&patch.uid) else {
            continue;
        };
        for operation in Operation::decode(patch, template, &budget).unwrap_or_default() {
            _ = operation.apply(template, &budget);
            budget.check()?;
        }
    }
    budget.check()
}

/// A quick test that spares most patches from being parsed. A `\u` escape could spell "copy" too.
fn may_copy(patch: &Patch) -> bool {
    if patch.patch_type != PatchType::Json {
        return false;
    }
    match str::from_utf8(&patch.patch) {
        Ok(text) => text.contains("\"copy\"") || text.contains("\\u00"),
        Err(_) => true,
    }
}
