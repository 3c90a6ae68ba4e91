//! Turns notices into jobs, and runs a bounded number of them, never two for one object.
//!
//! A job is the key of a Cluster or ClusterClass. It runs on a thread that may block.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use capi_topology::{Key, keys};
use futures::{StreamExt, channel::mpsc, stream::FuturesUnordered};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::{sync::mpsc::UnboundedReceiver, time::Instant};

use crate::{
    api::{Collection, RUNTIME_GROUP},
    cache::{CONFIG_MAP, CRD, Notice},
    class,
    cluster::{self, Settled},
    lifecycle, lock,
    object::digest,
    term::{Failure, Term},
};

/// Lets a burst of notices become one job.
const GATHER: Duration = Duration::from_millis(10);
/// Longer, because a class and its templates are often applied together, one request after another.
const GATHER_FOR_CLASS: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(300);
/// For changes that no watch shows, in module files and other extensions. Stock Cluster API's period is the same.
const RESYNC: Duration = Duration::from_secs(600);
/// So many passes in a row may change a Cluster before it is taken to be in a loop, and slowed down.
const RESTLESS: u32 = 20;
/// Within the thirty seconds that Kubernetes gives a pod.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Settled,
    Changed,
    /// There is no such object, or it is none of ours.
    Gone,
}

#[derive(Default)]
struct History {
    failing_since: Option<Instant>,
    changes: u32,
    settled: Settled,
}

struct Finished {
    job: Key,
    /// `None` after a panic.
    result: Option<(Result<Outcome, Failure>, Settled)>,
    took: Duration,
}

struct Queue {
    term: Arc<Term>,
    scope: Option<String>,
    requests: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    histories: HashMap<Key, History>,
    /// Each Cluster's class.
    classes: Arc<Mutex<HashMap<Key, Key>>>,
}

/// Works until `stop` completes, and then waits a while for the jobs that are running.
pub(crate) async fn work(
    term: Term,
    mut notices: UnboundedReceiver<Notice>,
    scope: Option<String>,
    concurrency: usize,
    stop: impl Future<Output = ()>,
) {
    for kind in ["Cluster", "ClusterClass", "MachineDeployment", "MachinePool", "MachineSet"] {
        term.cache.watch(Collection::new(keys::API_VERSION, kind, scope.as_deref()));
    }
    term.cache.watch(lifecycle::extension_configs());

    let (requests, requested) = mpsc::unbounded();
    let mut queue = Queue { term: Arc::new(term), scope, requests, histories: HashMap::new(), classes: Arc::default() };
    let (mut due, mut stop) = (pin!(scheduler(requested)), pin!(stop));
    let (mut running, mut busy) = (FuturesUnordered::new(), HashSet::new());
    loop {
        let mut startable = due.as_mut().hold_unless(|job| busy.len() < concurrency && !busy.contains(job));
        tokio::select! {
            () = &mut stop => break,
            Some(notice) = notices.recv() => queue.notice(notice),
            Some(job) = startable.next() => {
                running.push(queue.start(job.clone()));
                busy.insert(job);
            }
            Some(finished) = running.next() => {
                let finished: Finished = finished;
                busy.remove(&finished.job);
                queue.finish(finished);
            }
        }
    }
    if tokio::time::timeout(GRACE, running.count()).await.is_err() {
        tracing::warn!("stopping before every job has finished");
    }
}

impl Queue {
    fn notice(&self, Notice { key, clusters }: Notice) {
        for name in clusters {
            self.wake(Key::new(keys::GROUP, "Cluster", &key.namespace, &name), GATHER);
        }
        let Term { cache, classes, .. } = &*self.term;
        let recompile = |affected: Vec<Key>| {
            classes.recompile(&affected);
            affected
        };
        let affected = match (key.group.as_str(), key.kind.as_str()) {
            (keys::GROUP, "Cluster") => return self.wake(key, GATHER),
            (keys::GROUP, "ClusterClass") => vec![key],
            (keys::GROUP, _) => return,
            (RUNTIME_GROUP, _) => {
                lock(&self.classes).keys().for_each(|cluster| self.wake(cluster.clone(), GATHER_FOR_CLASS));
                recompile(classes.using(|_| true))
            }
            ("", CONFIG_MAP) => recompile(classes.using(|input| *input == key)),
            ("", CRD) => {
                let group = key.name.split_once('.').map_or("", |(_, group)| group);
                cache.forget_crds(group);
                recompile(classes.using(|input| input.group == group))
            }
            _ => classes.using(|input| *input == key),
        };
        for class in affected {
            let followers = lock(&self.classes);
            let clusters = followers.iter().filter(|(_, followed)| **followed == class).map(|(cluster, _)| cluster);
            clusters.chain([&class]).for_each(|job| self.wake(job.clone(), GATHER_FOR_CLASS));
        }
    }

    /// Of several requests for one job, the earliest holds.
    fn wake(&self, job: Key, after: Duration) {
        // A class in another namespace is read, but left to that namespace's controller.
        if self.scope.as_ref().is_some_and(|scope| *scope != job.namespace) {
            return;
        }
        let excess = self.histories.get(&job).map_or(0, |history| history.changes.saturating_sub(RESTLESS));
        let run_at = Instant::now() + if excess > 0 { after.max(back_off(excess)) } else { after };
        self.requests
            .unbounded_send(ScheduleRequest { message: job, run_at })
            .expect("the scheduler outlives the queue");
    }

    fn start(&mut self, job: Key) -> impl Future<Output = Finished> + use<> {
        let mut settled = std::mem::take(&mut self.histories.entry(job.clone()).or_default().settled);
        let (term, classes, key, started) = (self.term.clone(), self.classes.clone(), job.clone(), Instant::now());
        let task = tokio::task::spawn_blocking(move || {
            let follow = |class| drop(lock(&classes).insert(key.clone(), class));
            let outcome = match key.is("Cluster") {
                true => cluster::reconcile(&term, &key, &mut settled, &follow),
                false => class::reconcile(&term, &key),
            };
            (outcome, settled)
        });
        async move { Finished { result: task.await.ok(), job, took: started.elapsed() } }
    }

    fn finish(&mut self, Finished { job, result, took }: Finished) {
        let (outcome, settled) = result.map(|(outcome, settled)| (outcome.ok(), settled)).unwrap_or_default();
        let History { failing_since, changes, .. } = self.histories.remove(&job).unwrap_or_default();
        let kind = if job.is("Cluster") { "Cluster" } else { "ClusterClass" };
        let (label, next, history) = match outcome {
            Some(Outcome::Gone) => ("gone", None, History::default()),
            Some(Outcome::Settled) => {
                ("settled", Some(spread(RESYNC, &job)), History { settled, ..History::default() })
            }
            Some(Outcome::Changed) => {
                ("changed", Some(GATHER), History { failing_since: None, changes: changes + 1, settled })
            }
            None => {
                // Waiting as long as it has been failing doubles the delay, however often notices bring retries forward.
                let since = failing_since.unwrap_or_else(Instant::now);
                let delay = spread(since.elapsed().clamp(FIRST_RETRY, LAST_RETRY), &job);
                let (namespace, name, retry_seconds) = (&job.namespace, &job.name, delay.as_secs_f64());
                tracing::warn!(
                    kind,
                    namespace,
                    name,
                    retry_seconds,
                    "reconciliation failed; conditions and Events say why"
                );
                ("failed", Some(delay), History { failing_since: Some(since), changes, settled })
            }
        };
        self.term.metrics.reconciled(kind, label, took);
        self.term
            .metrics
            .failing
            .inc_by(i64::from(history.failing_since.is_some()) - i64::from(failing_since.is_some()));
        match next {
            Some(delay) => {
                self.histories.insert(job.clone(), history);
                self.wake(job, delay);
            }
            None => drop(lock(&self.classes).remove(&job)),
        }
    }
}

fn back_off(times: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2u32.saturating_pow(times)).min(LAST_RETRY)
}

/// Up to a quarter longer, so that a fleet does not come back all at once.
fn spread(delay: Duration, job: &Key) -> Duration {
    delay + delay * u32::from(digest(job) as u8) / 1024
}
