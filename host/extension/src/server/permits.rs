//! Fair shares of the slots in which modules run.
//!
//! A module's first running call may take any slot. Its further calls, and those of all other busy modules, compete
//! for half of them. So modules that loop cannot keep the next one waiting until they are half as many as the slots.
//! And however many modules a namespace has, it leaves a quarter of the slots to the others.

use std::sync::Arc;

use capi_modules::InUse;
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
    modules: InUse<Share>,
    namespaces: InUse<Semaphore>,
}

struct Share {
    admitted: Arc<Semaphore>,
    first: Arc<Semaphore>,
    further: Arc<Semaphore>,
}

/// The right to run, until dropped.
pub(super) struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 5],
    _share: Arc<Share>,
}

impl Slots {
    pub(super) fn new(shares: Shares) -> Self {
        Self {
            shares,
            all: permits(shares.total),
            further: permits(shares.total / 2),
            modules: InUse::default(),
            namespaces: InUse::default(),
        }
    }

    /// Waits for a slot; `None` if the module's queue is full.
    pub(super) async fn take(&self, digest: &str, namespace: &str) -> Option<Slot> {
        let Shares {
            total,
            per_module,
            queue,
        } = self.shares;
        let share = self.modules.entry(digest, || Share {
            admitted: permits(per_module + queue),
            first: permits(1),
            further: permits(per_module.saturating_sub(1)),
        });
        let admitted = share.admitted.clone().try_acquire_owned().ok()?;
        let (own, contested) = tokio::select! {
            biased;
            first = acquire(&share.first) => (first, None),
            further = async { (acquire(&share.further).await, acquire(&self.further).await) } => further,
        };
        let of_namespace = acquire(
            &self
                .namespaces
                .entry(namespace, || Semaphore::new(total - total / 4)),
        )
        .await;
        Some(Slot {
            _permits: [
                acquire(&self.all).await,
                of_namespace,
                contested,
                own,
                Some(admitted),
            ],
            _share: share,
        })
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
        std::iter::from_fn(|| slots.take(digest, digest).now_or_never().flatten()).collect()
    }

    #[test]
    fn busy_modules_leave_slots_for_those_with_nothing_running() {
        let slots = Slots::new(Shares {
            total: 8,
            per_module: 3,
            queue: 10,
        });
        let held = ["a", "b", "c", "d", "e"].map(|digest| grab(&slots, digest));
        assert_eq!(held.each_ref().map(Vec::len), [3, 3, 1, 1, 0]);
    }

    #[test]
    fn a_namespace_with_many_modules_leaves_a_quarter_of_the_slots() {
        let slots = Slots::new(Shares {
            total: 8,
            per_module: 1,
            queue: 10,
        });
        let held: Vec<_> = (0..20)
            .filter_map(|module| slots.take(&module.to_string(), "greedy").now_or_never())
            .collect();
        assert_eq!((held.len(), grab(&slots, "other").len()), (6, 1));
    }

    #[test]
    fn a_full_queue_refuses_its_own_module_only_and_moves_up_when_a_slot_is_freed() {
        let slots = Slots::new(Shares {
            total: 4,
            per_module: 1,
            queue: 1,
        });
        let running = grab(&slots, "a");
        let mut waiting = slots.take("a", "a").boxed();
        assert!((&mut waiting).now_or_never().is_none());
        assert!(matches!(slots.take("a", "a").now_or_never(), Some(None)));
        assert_eq!(grab(&slots, "b").len(), 1);
        drop(running);
        assert!(matches!(waiting.now_or_never(), Some(Some(_))));
    }
}
