//! The threads on which modules run.
//!
//! Under load, tokio's blocking pool grows to several threads for each running call, each with a heap of its own, and
//! uses them in turn. This pool has at most one thread for each permit. The thread that ran last runs next, because its
//! processor caches are warm.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::permits::CallPermit;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct ThreadPool {
    /// The channel to each thread that has no job. The one that finished last is at the end.
    idle: Arc<Mutex<Vec<mpsc::Sender<Job>>>>,
}

impl ThreadPool {
    /// `None` if no thread could be started or the work panicked.
    ///
    /// The permit is held until the work has really ended, even if this future is dropped. `work` is an `Fn`, so that
    /// what it holds is freed only after its result has been handed over.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        permit: CallPermit,
        work: impl Fn() -> T + Send + 'static,
    ) -> Option<T> {
        let idle_thread = self.idle.lock().pop();
        let thread = idle_thread.or_else(start_thread)?;
        let (result_sender, result_receiver) = oneshot::channel();
        let idle = self.idle.clone();
        let this_thread = thread.clone();
        let job = move || {
            let result = work();
            // The thread must be listed as idle before another call can get the permit, or that call would start a new one.
            idle.lock().push(this_thread);
            drop(permit);
            // Sending fails only if the caller has given up.
            _ = result_sender.send(result);
        };
        thread.send(Box::new(job)).ok()?;
        result_receiver.await.ok()
    }
}

fn start_thread() -> Option<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let run_jobs = move || {
        for job in jobs {
            job();
        }
    };
    let builder = thread::Builder::new().name("module-call".into());
    builder.spawn(run_jobs).ok()?;
    Some(sender)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use futures::future::join_all;

    use super::*;
    use crate::server::permits::{CallLimits, CallPermits};

    #[tokio::test]
    async fn many_calls_share_as_many_threads_as_permits_and_a_panic_costs_only_its_own_call() {
        let permits = CallPermits::new(CallLimits {
            total: 2,
            per_module: 2,
            queue: 200,
        });
        let pool = ThreadPool::default();
        let run = async |work: fn() -> thread::ThreadId| {
            let permit = permits.acquire("a", "a").await.unwrap();
            pool.run(permit, work).await
        };
        for _ in 0..3 {
            assert_eq!(run(|| panic!("a fault in the host")).await, None);
        }
        let threads = join_all((0..100).map(|_| run(|| thread::current().id()))).await;
        let distinct: HashSet<_> = threads.into_iter().map(Option::unwrap).collect();
        assert!(distinct.len() <= 2);
    }
}
