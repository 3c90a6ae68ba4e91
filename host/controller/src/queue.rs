//! Decides when each job runs, and which may run side by side.

use std::{
    collections::{HashMap, HashSet},
    hash::{Hash, Hasher},
    time::Duration,
};

use capi_management::managers::digest;
use futures::channel::mpsc;
use kube::runtime::scheduler::ScheduleRequest;
use tokio::time::Instant;

use crate::job::{Job, Outcome, Reason};

/// Lets a burst of notices become one job.
pub(crate) const GATHER: Duration = Duration::from_millis(10);
/// Longer, because a class and its templates are often applied together, one request after another.
pub(crate) const GATHER_FOR_CLASS: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(300);
/// So many passes in a row may change a Cluster before it is taken to be in a loop, and slowed down.
const MAX_CHANGES_IN_A_ROW: u32 = 20;

/// Requests for the same job are equal whatever their reasons, so that the scheduler merges them.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) job: Job,
    pub(crate) reason: Reason,
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.job == other.job
    }
}

impl Eq for Request {}

impl Hash for Request {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.job.hash(hasher);
    }
}

/// Sends its requests to kube's scheduler, which keeps the earliest for each job.
pub(crate) struct Queue {
    requests: mpsc::UnboundedSender<ScheduleRequest<Request>>,
    failing_since: HashMap<Job, Instant>,
    changes_in_a_row: HashMap<Job, u32>,
}

impl Queue {
    pub(crate) fn new(requests: mpsc::UnboundedSender<ScheduleRequest<Request>>) -> Self {
        Self {
            requests,
            failing_since: HashMap::new(),
            changes_in_a_row: HashMap::new(),
        }
    }

    pub(crate) fn wake(&self, job: Job, reason: Reason, mut delay: Duration) {
        let changes = self.changes_in_a_row.get(&job).copied().unwrap_or(0);
        if changes > MAX_CHANGES_IN_A_ROW {
            let factor = 2u32.saturating_pow(changes - MAX_CHANGES_IN_A_ROW);
            let back_off = FIRST_RETRY.saturating_mul(factor).min(LAST_RETRY);
            delay = delay.max(back_off);
        }
        let request = ScheduleRequest {
            message: Request { job, reason },
            run_at: Instant::now() + delay,
        };
        self.requests
            .unbounded_send(request)
            .expect("the scheduler outlives the queue");
    }

    /// Schedules the job's next run, and gives the delay until then.
    pub(crate) fn finish(&mut self, job: &Job, outcome: Outcome) -> Option<Duration> {
        if outcome != Outcome::Failed {
            self.failing_since.remove(job);
        }
        let (reason, delay) = match outcome {
            Outcome::Gone => {
                self.changes_in_a_row.remove(job);
                return None;
            }
            Outcome::Settled(delay) => {
                self.changes_in_a_row.remove(job);
                (Reason::Timer, spread(delay, job))
            }
            Outcome::Changed => {
                *self.changes_in_a_row.entry(job.clone()).or_default() += 1;
                (Reason::LastPassWrote, GATHER)
            }
            Outcome::Failed => {
                // Waiting as long as it has been failing doubles the delay, however often notices bring retries forward.
                let since = self.failing_since.entry(job.clone());
                let failing_for = since.or_insert_with(Instant::now).elapsed();
                let back_off = failing_for.clamp(FIRST_RETRY, LAST_RETRY);
                (Reason::LastPassFailed, spread(back_off, job))
            }
        };
        self.wake(job.clone(), reason, delay);
        Some(delay)
    }

    /// The number of jobs whose last run failed.
    pub(crate) fn failing(&self) -> usize {
        self.failing_since.len()
    }
}

/// Makes the delay up to a quarter longer, so that a fleet does not come back all at once.
fn spread(delay: Duration, job: &Job) -> Duration {
    delay + delay * u32::from(digest(job) as u8) / 1024
}

/// The jobs that are running.
pub(crate) struct Workers {
    busy: HashSet<Job>,
    concurrency: usize,
    per_namespace: usize,
}

impl Workers {
    pub(crate) fn new(concurrency: usize, has_one_namespace: bool) -> Self {
        // However many costly Clusters a namespace has, it leaves a quarter of the workers to the others.
        let reserved = if has_one_namespace {
            0
        } else {
            concurrency / 4
        };
        Self {
            busy: HashSet::new(),
            concurrency,
            per_namespace: concurrency - reserved,
        }
    }

    /// A job never runs twice at once.
    pub(crate) fn can_start(&self, job: &Job) -> bool {
        let is_neighbour = |other: &&Job| other.key().namespace == job.key().namespace;
        self.busy.len() < self.concurrency
            && !self.busy.contains(job)
            && self.busy.iter().filter(is_neighbour).count() < self.per_namespace
    }

    pub(crate) fn start(&mut self, job: Job) {
        self.busy.insert(job);
    }

    pub(crate) fn finish(&mut self, job: &Job) {
        self.busy.remove(job);
    }
}
