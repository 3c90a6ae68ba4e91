//! The leader's main loop. It turns notices into jobs, runs each on a thread, and reports every failure.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use capi_management::on_thread;
use capi_topology::{Key, Objects, keys};
use futures::{StreamExt, channel::mpsc, stream::FuturesUnordered};
use kube::runtime::scheduler::scheduler;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::{
    cache::Notice,
    context::Context,
    execute::{Memory, Pass},
    failure::Failure,
    job::{Job, Outcome, Reason},
    queue::{GATHER, GATHER_FOR_CLASS, Queue, Request, Workers},
};

/// How long running jobs get to finish. It is within the thirty seconds that Kubernetes gives a pod.
const GRACE: Duration = Duration::from_secs(20);

/// What differs between `host controller` and `host rollouts`.
pub(crate) trait Reconcilers: Send + Sync + 'static {
    /// For a Cluster, `subscribe` asks to be woken when a class changes. It must be called with the Cluster's class
    /// before that is read, so that no change to the class can be missed.
    fn reconcile(
        &self,
        job: &Job,
        pass: &Pass<'_>,
        subscribe: &dyn Fn(Key),
    ) -> Result<Outcome, Failure>;

    /// Whom a change to this object concerns, besides the Cluster that it belongs to.
    fn concerned_by(&self, changed: &Key, context: &Context) -> Concerned;

    /// The jobs to run when a class or one of its inputs has changed.
    fn jobs_of_class(&self, class: Key) -> Vec<Job>;

    /// False only if the class is known to have no rollout to schedule.
    fn may_be_staged(&self, class: &Key) -> bool;
}

#[derive(Default)]
pub(crate) struct Concerned {
    /// Their Clusters are concerned too.
    pub(crate) classes: Vec<Key>,
    pub(crate) all_clusters: bool,
}

/// The key of each Cluster's class, by the Cluster's key.
type ClassOfCluster = Mutex<HashMap<Key, Key>>;

struct Dispatcher {
    context: Arc<Context>,
    reconcilers: Arc<dyn Reconcilers>,
    queue: Queue,
    memories: HashMap<Job, Memory>,
    class_of_cluster: Arc<ClassOfCluster>,
}

struct Finished {
    job: Job,
    outcome: Outcome,
    memory: Memory,
    took: Duration,
    span: Span,
}

/// Works until `stop` is cancelled, and then waits a while for the jobs that are running.
pub(crate) async fn run(
    context: Context,
    reconcilers: impl Reconcilers,
    concurrency: usize,
    mut notices: UnboundedReceiver<Notice>,
    stop: &CancellationToken,
) {
    let mut workers = Workers::new(concurrency, context.namespace.is_some());
    let (requests, requested) = mpsc::unbounded();
    let mut due = pin!(scheduler(requested));
    let mut running = FuturesUnordered::new();
    let mut dispatcher = Dispatcher {
        context: Arc::new(context),
        reconcilers: Arc::new(reconcilers),
        queue: Queue::new(requests),
        memories: HashMap::new(),
        class_of_cluster: Arc::default(),
    };
    loop {
        let mut startable = due
            .as_mut()
            .hold_unless(|request| workers.can_start(&request.job));
        tokio::select! {
            () = stop.cancelled() => break,
            Some(notice) = notices.recv() => dispatcher.route(notice),
            Some(request) = startable.next() => {
                workers.start(request.job.clone());
                running.push(dispatcher.start(request));
            }
            Some(finished) = running.next() => {
                let finished: Finished = finished;
                workers.finish(&finished.job);
                dispatcher.finish(finished);
            }
        }
    }
    if tokio::time::timeout(GRACE, running.count()).await.is_err() {
        tracing::warn!("stopping before every job has finished");
    }
}

impl Dispatcher {
    fn route(&self, notice: Notice) {
        let scope = self.context.namespace.as_ref();
        let reason = Reason::ObjectChanged(notice.key.clone());
        for (job, delay) in self.jobs_for(notice) {
            // A class in another namespace is left to that namespace's controller, but our Clusters need its places.
            let is_elsewhere = scope.is_some_and(|scope| *scope != job.key().namespace);
            if !is_elsewhere || matches!(job, Job::Rollout(_)) {
                self.queue.wake(job, reason.clone(), delay);
            }
        }
    }

    /// Gives the jobs to run, each with its delay.
    fn jobs_for(&self, notice: Notice) -> Vec<(Job, Duration)> {
        let key = notice.key;
        let mut jobs = Vec::new();
        for name in &notice.clusters {
            let cluster = Key::new(keys::GROUP, "Cluster", &key.namespace, name);
            jobs.push((Job::Cluster(cluster), GATHER));
        }
        if key.is("Cluster") {
            jobs.push((Job::Cluster(key.clone()), GATHER));
        }

        let concerned = self.reconcilers.concerned_by(&key, &self.context);
        if concerned.all_clusters || !concerned.classes.is_empty() {
            for (cluster, class) in self.class_of_cluster.lock().iter() {
                if concerned.all_clusters || concerned.classes.contains(class) {
                    jobs.push((Job::Cluster(cluster.clone()), GATHER_FOR_CLASS));
                }
            }
        }
        for class in concerned.classes {
            for job in self.reconcilers.jobs_of_class(class) {
                jobs.push((job, GATHER_FOR_CLASS));
            }
        }
        jobs
    }

    fn start(&mut self, request: Request) -> impl Future<Output = Finished> + use<> {
        let span = span_for(&request);
        let job = request.job;
        let memory = self.memories.remove(&job).unwrap_or_default();
        let context = self.context.clone();
        let reconcilers = self.reconcilers.clone();
        let class_of_cluster = self.class_of_cluster.clone();
        let started = Instant::now();
        let own_job = job.clone();
        let own_span = span.clone();
        let task = on_thread(move || {
            let _in_span = own_span.enter();
            let pass = Pass {
                context: &context,
                key: own_job.key(),
                memory: &memory,
            };
            let outcome = reconcile(&*reconcilers, &own_job, &pass, &class_of_cluster);
            (outcome, memory)
        });
        async move {
            let lost = || (Outcome::Failed, Memory::default());
            let (outcome, memory) = task.await.unwrap_or_else(|_| lost());
            Finished {
                job,
                outcome,
                memory,
                took: started.elapsed(),
                span,
            }
        }
    }

    fn finish(&mut self, finished: Finished) {
        let _in_span = finished.span.enter();
        let job = finished.job;
        let next_run = self.queue.finish(&job, finished.outcome);
        let metrics = &self.context.metrics;
        metrics.reconciled(job.kind(), finished.outcome.label(), finished.took);
        metrics.failing.set(self.queue.failing() as i64);
        tracing::debug!(
            outcome = finished.outcome.label(),
            seconds = finished.took.as_secs_f64(),
            "reconciled"
        );
        if finished.outcome == Outcome::Failed {
            tracing::warn!(
                kind = job.kind(),
                namespace = job.key().namespace,
                name = job.key().name,
                retry_seconds = next_run.unwrap_or_default().as_secs_f64(),
                "reconciliation failed; conditions and Events say why"
            );
        }

        if let Job::Cluster(cluster) = &job {
            let mut class_of_cluster = self.class_of_cluster.lock();
            // The Cluster's rollout record may have changed, or the Cluster may have gone and left its place free.
            if let Some(class) = class_of_cluster.get(cluster)
                && self.reconcilers.may_be_staged(class)
            {
                let rollout = Job::Rollout(class.clone());
                let reason = Reason::ClusterReconciled(cluster.clone());
                self.queue.wake(rollout, reason, GATHER_FOR_CLASS);
            }
            if finished.outcome == Outcome::Gone {
                class_of_cluster.remove(cluster);
            }
        }
        if finished.outcome != Outcome::Gone {
            self.memories.insert(job, finished.memory);
        }
    }
}

/// Every line that is logged during one reconciliation carries these fields.
fn span_for(request: &Request) -> Span {
    let key = request.job.key();
    // A span of a lower level would be missing from warnings under `--log-level warn`.
    tracing::error_span!(
        "reconcile",
        object.kind = request.job.kind(),
        object.namespace = key.namespace,
        object.name = key.name,
        trigger = %request.reason,
    )
}

/// A reconciler that has put its failure in a condition returns [`Outcome::Failed`]. Any error that it returns has
/// reached no condition, and gets an Event here.
fn reconcile(
    reconcilers: &dyn Reconcilers,
    job: &Job,
    pass: &Pass<'_>,
    class_of_cluster: &ClassOfCluster,
) -> Outcome {
    let subscribe = |class| {
        class_of_cluster.lock().insert(job.key().clone(), class);
    };
    let result = catch_unwind(AssertUnwindSafe(|| {
        reconcilers.reconcile(job, pass, &subscribe)
    }));
    let failure = match result.unwrap_or(Err(Failure::Panicked)) {
        Ok(outcome) => {
            pass.memory.last_warning.take();
            return outcome;
        }
        Err(failure) => failure,
    };

    let note = failure.to_string();
    let last_warning = pass.memory.last_warning.replace(Some(note.clone()));
    if last_warning.as_ref() != Some(&note) {
        let reason = match job {
            Job::Cluster(_) | Job::Class(_) => "ReconcileFailed",
            Job::Rollout(_) => "RolloutFailed",
        };
        // The object is only needed for its uid, and reading it may be what failed.
        let object = pass.context.cache.get(job.key(), None).unwrap_or_default();
        pass.warn(object.as_deref(), reason, note);
    }
    Outcome::Failed
}
