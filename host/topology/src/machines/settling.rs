//! Whether a write unsettles a group's machines, and how far they are from having settled again.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Batch, Count,
    batch::Census,
    rules::{self, Owner},
};
use crate::{Current, Group, Key, Objects, Part, ReadError};

/// `write` has the main object before and after, if its spec changes.
pub(crate) fn may_outdate(
    group: &Group,
    main: &Value,
    write: Option<[&Value; 2]>,
    edited: &[Part],
    now: Timestamp,
) -> bool {
    let [before, after] = write.unwrap_or([main; 2]).map(|side| &side["spec"]);
    Owner::of(group, main).is_some_and(|owner| {
        let batches = Batch::assumed(owner, Count::exactly(2), before, now);
        batches
            .iter()
            .any(|batch| !owner.judge(batch, after, edited, now).is_empty())
    })
}

impl Current {
    /// About how many machines are outdated, missing, spare or not available. It is 0 only if none is.
    pub fn unsettled_machines(
        &self,
        objects: &dyn Objects,
        cluster: &Key,
        now: Timestamp,
    ) -> Result<u64, ReadError> {
        let (mut census, mut unsettled) = (Census::new(objects, cluster), 0);
        for (slot, main) in self
            .objects
            .iter()
            .filter(|(slot, _)| slot.part == Part::Main && !self.is_deleting(&slot.group))
        {
            let Some(owner) = Owner::of(&slot.group, main) else {
                continue;
            };
            let status = &main["status"];
            // The v1beta2 contract's field, and then v1beta1's.
            let reported =
                |fields: [&str; 2]| fields.iter().find_map(|field| status[field].as_u64());
            let (present, keeps_outdated) = (
                status["replicas"].as_u64().unwrap_or(0),
                rules::keeps_outdated(main).is_some(),
            );
            let wanted = main["spec"]["replicas"].as_u64().unwrap_or(present);
            let mut up_to_date =
                reported(["upToDateReplicas", "updatedReplicas"]).unwrap_or(present);
            // A deployment's counts are a few reconciliations behind its spec, whatever its observedGeneration says.
            if owner == Owner::Deployment {
                let sets = census.batches(&slot.group, owner, main)?;
                let outdated = sets
                    .iter()
                    .filter(|set| !owner.judge(set, &main["spec"], &[], now).is_empty());
                up_to_date = up_to_date
                    .min(present.saturating_sub(outdated.map(|set| set.count.most).sum()));
            }
            if status
                .get("observedGeneration")
                .is_some_and(|seen| *seen != main["metadata"]["generation"])
            {
                unsettled += wanted.max(1);
                continue;
            }
            let available = reported(["availableReplicas", "readyReplicas"]).unwrap_or(0);
            let outdated = if keeps_outdated {
                0
            } else {
                present.saturating_sub(up_to_date)
            };
            unsettled += outdated
                .max(present.abs_diff(wanted))
                .max(present.saturating_sub(available));
        }
        Ok(unsettled)
    }
}
