//! Fair shares of the slots in which modules run.
//!
//! A module's first running call may take any slot. Its further calls, and those of all other busy modules, compete
//! for half of them. So modules that loop cannot keep the next one waiting until they are half as many as the slots.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, Debug)]
pub struct Shares {
    /// Calls that run at once.
    pub total: usize,
    /// Calls to one module that run at once.
    pub per_module: usize,
    /// Calls to one module that wait for a slot. More are refused at once.
    pub queue: usize,
}

pub(super) struct Slots {
    shares: Shares,
    all: Arc<Semaphore>,
    further: Arc<Semaphore>,
    /// By digest, so that naming a module in several ways gains nothing.
    modules: Mutex<HashMap<String, Weak<Share>>>,
}

struct Share {
    admitted: Arc<Semaphore>,
    first: Arc<Semaphore>,
    further: Arc<Semaphore>,
}

/// The right to run, until dropped.
pub(super) struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 4],
    _share: Arc<Share>,
}

impl Slots {
    pub(super) fn new(shares: Shares) -> Self {
        Self { shares, all: permits(shares.total), further: permits(shares.total / 2), modules: Mutex::default() }
    }

    /// Waits for a slot; `None` if the module's queue is full.
    pub(super) async fn take(&self, digest: &str) -> Option<Slot> {
        let share = self.share(digest);
        let admitted = share.admitted.clone().try_acquire_owned().ok()?;
        let (own, contested) = tokio::select! {
            biased;
            first = acquire(&share.first) => (first, None),
            further = async { (acquire(&share.further).await, acquire(&self.further).await) } => further,
        };
        Some(Slot { _permits: [acquire(&self.all).await, contested, own, Some(admitted)], _share: share })
    }

    fn share(&self, digest: &str) -> Arc<Share> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(share) = modules.get(digest).and_then(Weak::upgrade) {
            return share;
        }
        modules.retain(|_, share| share.strong_count() > 0);
        let Shares { per_module, queue, .. } = self.shares;
        let further = permits(per_module.saturating_sub(1));
        let share = Arc::new(Share { admitted: permits(per_module + queue), first: permits(1), further });
        modules.insert(digest.to_owned(), Arc::downgrade(&share));
        share
    }
}

fn permits(count: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(count))
}

/// Always `Some`: these semaphores are never closed.
async fn acquire(semaphore: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    semaphore.clone().acquire_owned().await.ok()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// The slots that a module gets without waiting, however many it asks for.
    fn grab(slots: &Slots, digest: &str) -> Vec<Slot> {
        std::iter::from_fn(|| slots.take(digest).now_or_never().flatten()).collect()
    }

    #[test]
    fn busy_modules_leave_slots_for_those_with_nothing_running() {
        let slots = Slots::new(Shares { total: 8, per_module: 3, queue: 10 });
        let held = ["a", "b", "c", "d", "e"].map(|digest| grab(&slots, digest));
        assert_eq!(held.each_ref().map(Vec::len), [3, 3, 1, 1, 0]);
    }

    #[test]
    fn a_full_queue_refuses_its_own_module_only_and_moves_up_when_a_slot_is_freed() {
        let slots = Slots::new(Shares { total: 4, per_module: 1, queue: 1 });
        let running = grab(&slots, "a");
        let mut waiting = slots.take("a").boxed();
        assert!((&mut waiting).now_or_never().is_none());
        assert!(matches!(slots.take("a").now_or_never(), Some(None)));
        assert_eq!(grab(&slots, "b").len(), 1);
        drop(running);
        assert!(matches!(waiting.now_or_never(), Some(Some(_))));
    }
}
