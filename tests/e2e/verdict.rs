//! Holds a plan against what then happened.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde_json::Value;

use crate::{
    ledger::Counts,
    management::{items, text},
};

/// For one group, the least and the most Machines that are created and deleted, and how many spare ones may be both.
#[derive(Debug, Default)]
struct Promise {
    least: [u64; 2],
    most: [u64; 2],
    spare: u64,
}

#[derive(Debug)]
pub(crate) struct Promises(BTreeMap<String, Promise>);

impl Promises {
    /// What a JSON plan says will happen to its one Cluster at once.
    pub(crate) fn of(plan: &Value) -> Self {
        let (cluster, mut promises) = (&plan["clusters"][0], BTreeMap::<_, Promise>::new());
        let lists: [(_, RangeInclusive<usize>); 3] = [
            ("rollouts", 0..=1),
            ("additions", 0..=0),
            ("removals", 1..=1),
        ];
        for (list, columns) in lists.into_iter().filter(|_| cluster["paused"] != true) {
            for entry in items(&cluster[list])
                .iter()
                .filter(|entry| entry["notBefore"].is_null())
            {
                let number = |field: &str| entry[field].as_u64();
                let promise = promises
                    .entry(text(&entry["group"]).to_owned())
                    .or_default();
                for column in columns.clone() {
                    promise.least[column] +=
                        number("machinesAtLeast").unwrap() * number("rounds").unwrap_or(1);
                    promise.most[column] +=
                        number("machines").unwrap() * number("rounds").unwrap_or(1);
                }
                promise.spare += number("spareMachines").unwrap_or(0);
            }
        }
        Self(promises)
    }

    pub(crate) fn are_exact(&self) -> bool {
        self.0.values().all(|promise| promise.least == promise.most)
    }

    /// The Machines created and deleted in all, less spare ones, if every group kept its promise.
    pub(crate) fn kept_by(&self, facts: &Counts) -> Option<[u64; 2]> {
        let mut total = [0, 0];
        for group in self
            .0
            .keys()
            .chain(facts.keys().filter(|group| !self.0.contains_key(*group)))
        {
            let none = Promise::default();
            let (promise, fact) = (
                self.0.get(group).unwrap_or(&none),
                facts.get(group).copied().unwrap_or_default(),
            );
            let without =
                |spare: u64| Some([fact[0].checked_sub(spare)?, fact[1].checked_sub(spare)?]);
            let fits = |net: &[u64; 2]| {
                (0..2).all(|at| (promise.least[at]..=promise.most[at]).contains(&net[at]))
            };
            let net = (0..=promise.spare).filter_map(without).find(fits)?;
            total = [total[0] + net[0], total[1] + net[1]];
        }
        Some(total)
    }
}
