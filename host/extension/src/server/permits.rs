//! Permits to run a module, shared so that no module or namespace can keep the others waiting.
//!
//! - A module's first running call may take any permit.
//! - Further calls to modules that are already running may take only half of the permits between them. With 8 permits,
//!   it therefore takes 4 looping modules before the permits run out.
//! - One namespace leaves a quarter of the permits to the others, however many modules it has.
//! - Namespaces that share a module take turns at it, and each leaves a quarter of its queue to the others.

use std::sync::Arc;

use capi_modules::WeakMap;
use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy, Debug)]
pub struct CallLimits {
    /// How many calls run at once.
    pub total: usize,
    /// How many calls to one module run at once.
    pub per_module: usize,
    /// How many calls to one module may wait. More are refused at once.
    pub queue: usize,
}

pub(super) struct CallPermits {
    limits: CallLimits,
    all_calls: Arc<Semaphore>,
    /// For the calls to modules that are already running.
    further_calls: Arc<Semaphore>,
    /// By digest, so that naming a module in several ways gains nothing.
    modules: WeakMap<ModuleSemaphores>,
    namespaces: WeakMap<Semaphore>,
}

struct ModuleSemaphores {
    running_or_waiting: Arc<Semaphore>,
    first_call: Arc<Semaphore>,
    further_calls: Arc<Semaphore>,
    namespaces: WeakMap<Line>,
}

/// One namespace's calls to one module.
struct Line {
    running_or_waiting: Arc<Semaphore>,
    /// Only the call at the front waits for the module, so another namespace's call has at most that one before it.
    front: Arc<Semaphore>,
}

/// The right to run one call, until it is dropped. It holds a permit of each semaphore that the call counts against.
pub(super) struct CallPermit {
    _of_all: OwnedSemaphorePermit,
    _of_namespace: OwnedSemaphorePermit,
    _of_module: Vec<OwnedSemaphorePermit>,
    _of_queue: OwnedSemaphorePermit,
    _of_line: OwnedSemaphorePermit,
    /// These two keep their entries in the [`WeakMap`]s.
    _module: Arc<ModuleSemaphores>,
    _line: Arc<Line>,
}

impl CallPermits {
    pub(super) fn new(limits: CallLimits) -> Self {
        Self {
            limits,
            all_calls: semaphore(limits.total),
            further_calls: semaphore(limits.total / 2),
            modules: WeakMap::default(),
            namespaces: WeakMap::default(),
        }
    }

    /// Waits for a permit. `None` if the module's queue is full.
    pub(super) async fn acquire(&self, digest: &str, namespace: &str) -> Option<CallPermit> {
        let limits = self.limits;
        let module = self
            .modules
            .get_or_insert_with(digest, || ModuleSemaphores {
                running_or_waiting: semaphore(limits.per_module + limits.queue),
                first_call: semaphore(1),
                further_calls: semaphore(limits.per_module.saturating_sub(1)),
                namespaces: WeakMap::default(),
            });
        let line = module.namespaces.get_or_insert_with(namespace, || Line {
            running_or_waiting: semaphore(limits.per_module + three_quarters(limits.queue)),
            front: semaphore(1),
        });
        let of_line = line.running_or_waiting.clone().try_acquire_owned().ok()?;
        let of_queue = module.running_or_waiting.clone().try_acquire_owned().ok()?;
        let _at_front = wait_for(&line.front).await;

        let namespace = self
            .namespaces
            .get_or_insert_with(namespace, || Semaphore::new(three_quarters(limits.total)));
        // Neither permit is held while waiting for the other. An idle permit of the module would hold up other
        // namespaces, and one of the namespace would hold up its other modules.
        let (of_module, of_namespace) = loop {
            let of_module = self.wait_for_module(&module).await;
            if let Ok(of_namespace) = namespace.clone().try_acquire_owned() {
                break (of_module, of_namespace);
            }
            drop(of_module);
            let of_namespace = wait_for(&namespace).await;
            if let Some(of_module) = self.wait_for_module(&module).now_or_never() {
                break (of_module, of_namespace);
            }
        };
        let of_all = wait_for(&self.all_calls).await;
        Some(CallPermit {
            _of_all: of_all,
            _of_namespace: of_namespace,
            _of_module: of_module,
            _of_queue: of_queue,
            _of_line: of_line,
            _module: module,
            _line: line,
        })
    }

    /// The call runs as the module's first if it can, and otherwise in whichever way is free sooner.
    async fn wait_for_module(&self, module: &ModuleSemaphores) -> Vec<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            permit = wait_for(&module.first_call) => vec![permit],
            permits = self.wait_as_further_call(module) => permits,
        }
    }

    async fn wait_as_further_call(&self, module: &ModuleSemaphores) -> Vec<OwnedSemaphorePermit> {
        let of_this_module = wait_for(&module.further_calls).await;
        let of_all_modules = wait_for(&self.further_calls).await;
        vec![of_all_modules, of_this_module]
    }
}

/// Rounded up.
fn three_quarters(count: usize) -> usize {
    count - count / 4
}

fn semaphore(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits))
}

async fn wait_for(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    let permit = semaphore.clone().acquire_owned().await;
    permit.expect("these semaphores are never closed")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The permits that a module gets without waiting, however many it asks for.
    fn grab(permits: &CallPermits, digest: &str) -> Vec<CallPermit> {
        std::iter::from_fn(|| permits.acquire(digest, digest).now_or_never().flatten()).collect()
    }

    #[test]
    fn busy_modules_leave_permits_for_those_with_nothing_running() {
        let permits = CallPermits::new(CallLimits {
            total: 8,
            per_module: 3,
            queue: 10,
        });
        let held = ["a", "b", "c", "d", "e"].map(|digest| grab(&permits, digest));
        assert_eq!(held.each_ref().map(Vec::len), [3, 3, 1, 1, 0]);
    }

    #[test]
    fn a_namespace_with_many_modules_leaves_a_quarter_of_the_permits() {
        let permits = CallPermits::new(CallLimits {
            total: 8,
            per_module: 1,
            queue: 10,
        });
        let held: Vec<_> = (0..20)
            .filter_map(|module| {
                permits
                    .acquire(&module.to_string(), "greedy")
                    .now_or_never()
            })
            .collect();
        assert_eq!((held.len(), grab(&permits, "other").len()), (6, 1));
    }

    #[test]
    fn a_namespace_can_neither_fill_a_shared_modules_queue_nor_keep_others_behind_its_calls() {
        let permits = CallPermits::new(CallLimits {
            total: 4,
            per_module: 1,
            queue: 8,
        });
        let mut running = permits.acquire("m", "greedy").now_or_never();
        let mut waiting: Vec<_> = (0..20)
            .map(|_| permits.acquire("m", "greedy").boxed())
            .collect();
        waiting.retain_mut(|call| call.now_or_never().is_none());
        assert_eq!(waiting.len(), 6);

        let mut other = permits.acquire("m", "other").boxed();
        assert!((&mut other).now_or_never().is_none(), "it is not refused");
        drop(running);
        running = waiting.remove(0).now_or_never();
        assert!(matches!(running, Some(Some(_))));
        waiting.retain_mut(|call| call.now_or_never().is_none());
        drop(running);
        assert!(matches!(other.now_or_never(), Some(Some(_))));
        assert_eq!(waiting.len(), 5);
    }

    #[test]
    fn a_namespace_at_its_limit_does_not_hold_a_shared_module_while_it_waits() {
        let permits = CallPermits::new(CallLimits {
            total: 4,
            per_module: 1,
            queue: 8,
        });
        let _running = ["a", "b", "c"].map(|own| permits.acquire(own, "greedy").now_or_never());
        let mut waiting = permits.acquire("shared", "greedy").boxed();
        assert!((&mut waiting).now_or_never().is_none());
        assert_eq!(grab(&permits, "shared").len(), 1);
    }

    #[test]
    fn a_full_queue_refuses_its_own_module_only_and_moves_up_when_a_permit_is_freed() {
        let permits = CallPermits::new(CallLimits {
            total: 4,
            per_module: 1,
            queue: 1,
        });
        let running = grab(&permits, "a");
        let mut waiting = permits.acquire("a", "a").boxed();
        assert!((&mut waiting).now_or_never().is_none());
        assert!(matches!(
            permits.acquire("a", "a").now_or_never(),
            Some(None)
        ));
        assert_eq!(grab(&permits, "b").len(), 1);
        drop(running);
        assert!(matches!(waiting.now_or_never(), Some(Some(_))));
    }
}
