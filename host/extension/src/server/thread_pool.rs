//! The threads on which modules run.
//!
//! Under load, tokio's blocking pool grows to several threads a slot, each with a heap of its own, and takes them in
//! turn. Here there is at most one for each slot, and the one that ran last, whose caches are warm, runs next.

use std::{
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
};

use tokio::sync::oneshot;

use super::shares::Slot;

type Worker = mpsc::Sender<Box<dyn FnOnce() + Send>>;

#[derive(Default)]
pub(super) struct Workers {
    idle: Arc<Mutex<Vec<Worker>>>,
}

impl Workers {
    /// `None` if no thread could be started or the work panicked. The slot is held until the work has really ended,
    /// even if this future is dropped. What the work holds is freed after its result has been handed over.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        slot: Slot,
        work: impl Fn() -> T + Send + 'static,
    ) -> Option<T> {
        let idle = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        let worker = idle.or_else(start)?;
        let (finish, finished) = oneshot::channel();
        let (idle, itself) = (self.idle.clone(), worker.clone());
        let job = move || {
            let result = work();
            // Before the slot is freed or the caller comes back, so that the next call finds this thread.
            idle.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(itself);
            drop(slot);
            // Fails only if the caller has given up.
            _ = finish.send(result);
        };
        worker.send(Box::new(job)).ok()?;
        finished.await.ok()
    }
}

fn start() -> Option<Worker> {
    let (worker, jobs): (Worker, _) = mpsc::channel();
    thread::Builder::new()
        .name("module-call".into())
        .spawn(|| jobs.into_iter().for_each(|job| job()))
        .ok()?;
    Some(worker)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use futures::future::join_all;

    use super::*;
    use crate::{Shares, server::shares::Slots};

    #[tokio::test]
    async fn many_calls_share_as_many_threads_as_slots_and_a_panic_costs_only_its_own_call() {
        let (slots, workers) = (
            Slots::new(Shares {
                total: 2,
                per_module: 2,
                queue: 100,
            }),
            Workers::default(),
        );
        let run = async |work: fn() -> thread::ThreadId| {
            workers.run(slots.take("a", "a").await.unwrap(), work).await
        };
        for _ in 0..3 {
            assert_eq!(run(|| panic!("a fault in the host")).await, None);
        }
        let threads = join_all((0..100).map(|_| run(|| thread::current().id()))).await;
        assert!(
            threads
                .into_iter()
                .map(Option::unwrap)
                .collect::<HashSet<_>>()
                .len()
                <= 2
        );
    }
}
