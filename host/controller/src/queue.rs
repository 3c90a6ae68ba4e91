//! Runs a bounded number of jobs, never two for one object, and decides when each runs again.
//!
//! A job is the key of a Cluster, of a ClusterClass or of a class's rollout. It runs on a thread that may block.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use capi_management::{Collection, managers::digest, on_thread};
use capi_topology::Key;
use futures::{StreamExt, channel::mpsc, stream::FuturesUnordered};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::{sync::mpsc::UnboundedReceiver, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    cache::Notice,
    class, cluster,
    controller::Term,
    effect::Outcome,
    execute::{Job, Memory},
    lock, rollout,
    routes::{Followers, GATHER, GATHER_FOR_CLASS, concerned},
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(300);
/// So many passes in a row may change a Cluster before it is taken to be in a loop, and slowed down.
const RESTLESS: u32 = 20;
/// Within the thirty seconds that Kubernetes gives a pod.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Default)]
struct History {
    failing_since: Option<Instant>,
    changes: u32,
    memory: Memory,
}

struct Finished {
    job: Key,
    /// `None` after a failure or a panic.
    outcome: Option<Outcome>,
    memory: Memory,
    took: Duration,
}

struct Queue {
    term: Arc<Term>,
    requests: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    histories: HashMap<Key, History>,
    followers: Arc<Followers>,
}

/// Works until `stop` is cancelled, and then waits a while for the jobs that are running.
pub(crate) async fn work(
    term: Term,
    mut notices: UnboundedReceiver<Notice>,
    stop: &CancellationToken,
) {
    for kind in [
        "Cluster",
        "ClusterClass",
        "MachineDeployment",
        "MachinePool",
        "MachineSet",
    ] {
        term.cache
            .watch(Collection::core(kind, term.options.namespace.as_deref()));
    }
    term.cache.watch(Collection::extension_configs());

    let ((requests, requested), concurrency) = (mpsc::unbounded(), term.options.concurrency);
    let is_alone = term.options.namespace.is_some();
    let mut queue = Queue {
        term: Arc::new(term),
        requests,
        histories: HashMap::new(),
        followers: Arc::default(),
    };
    let (mut due, mut running, mut busy) = (
        pin!(scheduler(requested)),
        FuturesUnordered::new(),
        HashSet::new(),
    );
    loop {
        // However many costly Clusters a namespace has, it leaves a quarter of the workers to the others.
        let has_share = |job: &Key| {
            is_alone
                || busy
                    .iter()
                    .filter(|other: &&Key| other.namespace == job.namespace)
                    .count()
                    < concurrency - concurrency / 4
        };
        let mut startable = due
            .as_mut()
            .hold_unless(|job| busy.len() < concurrency && !busy.contains(job) && has_share(job));
        tokio::select! {
            () = stop.cancelled() => break,
            Some(notice) = notices.recv() => {
                for (job, after) in concerned(notice, &queue.term, &queue.followers) {
                    queue.wake(job, after);
                }
            }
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
    /// Of several requests for one job, the earliest holds.
    fn wake(&self, job: Key, after: Duration) {
        // A class in another namespace is read, but left to that namespace's controller.
        if self
            .term
            .options
            .namespace
            .as_ref()
            .is_some_and(|scope| *scope != job.namespace)
            && !job.is(rollout::KIND)
        {
            return;
        }
        let excess = self
            .histories
            .get(&job)
            .map_or(0, |history| history.changes.saturating_sub(RESTLESS));
        let back_off = FIRST_RETRY
            .saturating_mul(2u32.saturating_pow(excess))
            .min(LAST_RETRY);
        let run_at = Instant::now()
            + if excess > 0 {
                after.max(back_off)
            } else {
                after
            };
        self.requests
            .unbounded_send(ScheduleRequest {
                message: job,
                run_at,
            })
            .expect("the scheduler outlives the queue");
    }

    fn start(&mut self, job: Key) -> impl Future<Output = Finished> + use<> {
        let memory = std::mem::take(&mut self.histories.entry(job.clone()).or_default().memory);
        let (term, followers, key, started) = (
            self.term.clone(),
            self.followers.clone(),
            job.clone(),
            Instant::now(),
        );
        let task = on_thread(move || {
            let job = Job {
                term: &term,
                key: &key,
                memory: &memory,
            };
            let outcome = match kind_of(&key) {
                "Cluster" => cluster::reconcile(&job, &|class| {
                    drop(lock(&followers).insert(key.clone(), class))
                }),
                rollout::KIND => rollout::reconcile(&job),
                _ => class::reconcile(&job),
            };
            (outcome.ok(), memory)
        });
        async move {
            let (outcome, memory) = task.await.unwrap_or_default();
            Finished {
                job,
                outcome,
                memory,
                took: started.elapsed(),
            }
        }
    }

    fn finish(
        &mut self,
        Finished {
            job,
            outcome,
            memory,
            took,
        }: Finished,
    ) {
        let old = self.histories.remove(&job).unwrap_or_default();
        let mut new = History {
            memory,
            ..History::default()
        };
        let kind = kind_of(&job);
        let (label, next) = match outcome {
            Some(Outcome::Gone) => ("gone", None),
            Some(Outcome::Settled(delay)) => ("settled", Some(spread(delay, &job))),
            Some(Outcome::Changed) => {
                new.changes = old.changes + 1;
                ("changed", Some(GATHER))
            }
            None => {
                // Waiting as long as it has been failing doubles the delay, however often notices bring retries forward.
                let since = old.failing_since.unwrap_or_else(Instant::now);
                (new.failing_since, new.changes) = (Some(since), old.changes);
                let delay = spread(since.elapsed().clamp(FIRST_RETRY, LAST_RETRY), &job);
                let (namespace, name, retry_seconds) =
                    (&job.namespace, &job.name, delay.as_secs_f64());
                tracing::warn!(
                    kind,
                    namespace,
                    name,
                    retry_seconds,
                    "reconciliation failed; conditions and Events say why"
                );
                ("failed", Some(delay))
            }
        };
        let metrics = &self.term.metrics;
        metrics.reconciled(kind, label, took);
        metrics.failing.inc_by(
            i64::from(new.failing_since.is_some()) - i64::from(old.failing_since.is_some()),
        );
        // Its record may have changed, or it may have gone and left a place.
        if let Some(class) = lock(&self.followers)
            .get(&job)
            .filter(|class| self.term.classes.is_staged(class))
        {
            self.wake(rollout::job_for(class), GATHER_FOR_CLASS);
        }
        match next {
            Some(delay) => {
                self.histories.insert(job.clone(), new);
                self.wake(job, delay);
            }
            None => drop(lock(&self.followers).remove(&job)),
        }
    }
}

fn kind_of(job: &Key) -> &'static str {
    ["Cluster", rollout::KIND]
        .into_iter()
        .find(|kind| job.is(kind))
        .unwrap_or("ClusterClass")
}

/// Up to a quarter longer, so that a fleet does not come back all at once.
fn spread(delay: Duration, job: &Key) -> Duration {
    delay + delay * u32::from(digest(job) as u8) / 1024
}
