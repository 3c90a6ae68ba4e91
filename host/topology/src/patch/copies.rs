//! A trial of the answers that stock Cluster API is about to apply. It has no limit on what `copy` operations make, so a
//! few hundred bytes could take all its memory.

use std::collections::HashMap;

use capi_budget::{Budget, Exceeded, Limits, weight_of_json};
use capi_hooks::{Patch, PatchType, TopologyRequest};

use super::Operation;

/// Applies the patches of each template that gets a `copy`. Any other fault is left for stock to report.
pub fn try_copies(
    request: &TopologyRequest,
    patches: &[Patch],
    memory_bytes: u64,
) -> Result<(), Exceeded> {
    let may_copy = |patch: &&Patch| {
        let mentions_it = |text: &str| text.contains("\"copy\"") || text.contains("\\u00");
        patch.patch_type == PatchType::Json
            && str::from_utf8(&patch.patch).map_or(true, mentions_it)
    };
    let mut objects: HashMap<_, _> = patches
        .iter()
        .filter(may_copy)
        .map(|patch| (&patch.uid, None))
        .collect();
    let budget = Budget::new(Limits {
        memory_bytes,
        ..Limits::default()
    });
    for item in &request.items {
        if let Some(object) = objects.get_mut(&item.uid) {
            budget.keep(weight_of_json(item.object.get().as_bytes()))?;
            *object = serde_json::from_str(item.object.get()).ok();
        }
    }
    for patch in patches {
        let Some(Some(object)) = objects.get_mut(&patch.uid) else {
            continue;
        };
        for operation in Operation::decode(patch, object, &budget).unwrap_or_default() {
            _ = operation.apply(object, &budget);
            budget.check()?;
        }
    }
    budget.check()
}
