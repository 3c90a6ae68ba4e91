//! Giving up on a module that loops, so that it does not get its whole deadline again for each Cluster of a fleet.
//!
//! A server never does this, since one tenant's Clusters could then fail another's.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use capi_hooks::Settings;
use parking_lot::Mutex;

use crate::error::Fault;

/// One or two Clusters may have values on which a sound module takes too long. More point at the module.
const MAX_RUNAWAYS: usize = 3;

thread_local! {
    /// This is not a parameter, because many layers of pure code would have to pass it on without using it.
    static CURRENT: RefCell<Option<Runaways>> = const { RefCell::new(None) };
}

/// The calls that ran out of fuel or time in one pass over many Clusters, by the module's digest and settings.
#[derive(Clone, Default)]
pub struct Runaways(Arc<Mutex<Tallies>>);

type Tallies = BTreeMap<(String, Settings), Tally>;

struct Tally {
    calls: usize,
    first: Fault,
}

impl Runaways {
    /// Counts the calls that `work` makes on this thread. Those to a module that has run away too often fail at once.
    pub fn count_during<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = work();
        CURRENT.set(outer);
        result
    }

    /// Whether some module is no longer called. If calls came from several threads, chance decided which were made.
    pub fn has_given_up(&self) -> bool {
        let tallies = self.0.lock();
        tallies.values().any(|tally| tally.calls >= MAX_RUNAWAYS)
    }

    fn refusal(&self, digest: &str, settings: &Settings) -> Option<Fault> {
        let tallies = self.0.lock();
        if tallies.is_empty() {
            return None;
        }
        let tally = tallies.get(&(digest.to_owned(), settings.clone()))?;
        if tally.calls < MAX_RUNAWAYS {
            return None;
        }
        Some(tally.first.given_up_after(MAX_RUNAWAYS))
    }

    fn count(&self, digest: &str, settings: &Settings, fault: &Fault) {
        let mut tallies = self.0.lock();
        let tally = tallies
            .entry((digest.to_owned(), settings.clone()))
            .or_insert_with(|| Tally {
                calls: 0,
                first: fault.clone(),
            });
        tally.calls += 1;
    }
}

pub(crate) fn unless_given_up<T>(
    digest: &str,
    settings: &Settings,
    call: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Fault> {
    let Some(runaways) = CURRENT.with_borrow(Clone::clone) else {
        return call();
    };
    if let Some(refusal) = runaways.refusal(digest, settings) {
        return Err(refusal);
    }
    let result = call();
    if let Err(fault) = &result
        && fault.is_runaway()
    {
        runaways.count(digest, settings, fault);
    }
    result
}
