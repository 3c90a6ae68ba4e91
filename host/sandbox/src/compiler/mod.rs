//! Compiling, in a child process that is killed when it passes a limit. A module's size says little about what it takes
//! to compile.
//!
//! At most two children run at once: one for short jobs and one for long ones, so that a long job does not hold up the
//! short ones. A small file starts as a short job. If it turns out to be a long one, it goes on as such if no other long
//! job is running. Otherwise it is stopped, waits among the long jobs, and starts over.

mod child;
mod fair_queue;
mod function_cache;
mod process;
mod protocol;
mod segments;
mod snapshot;
mod streams;

use std::{path::PathBuf, time::Duration};

pub use self::child::compile_if_asked;
pub(crate) use self::function_cache::FunctionCache;
use self::{fair_queue::FairQueue, process::ChildUsage, protocol::Job};
use crate::{effort::Effort, error::Fault, limits::Limits};

/// A file of up to this size starts as a short job.
pub const SMALL_MODULE_BYTES: usize = 2 << 20;
// The most that a short job may take. A usual Rust module takes a tenth to a fifth of each.
const SHORT_JOB_MEMORY_BYTES: u64 = 256 << 20;
const SHORT_JOB_CPU_TIME: Duration = Duration::from_secs(5);

pub(crate) struct Compiler {
    program: PathBuf,
    short_jobs: FairQueue,
    long_jobs: FairQueue,
}

impl Compiler {
    pub(crate) fn new(program: PathBuf) -> Self {
        Self {
            program,
            short_jobs: FairQueue::default(),
            long_jobs: FairQueue::default(),
        }
    }

    /// Owners take turns, however many modules each has waiting.
    pub(crate) fn compile(
        &self,
        file: &[u8],
        owner: &str,
        limits: &Limits,
        effort: Effort,
        function_cache: Option<FunctionCache>,
    ) -> Result<Vec<u8>, Fault> {
        let job = Job {
            limits: limits.clone(),
            effort,
            function_cache,
            file_bytes: file.len(),
        };
        if file.len() <= SMALL_MODULE_BYTES
            && let Some(code) = self.try_as_short_job(&job, file, owner)?
        {
            return Ok(code);
        }
        let _turn = self.long_jobs.wait_for_turn(owner);
        let code = process::run(&self.program, &job, file, |_| true)?;
        Ok(code.expect("it was never told to stop"))
    }

    /// `None` if the job turned out to be a long one while another of those was running.
    fn try_as_short_job(
        &self,
        job: &Job,
        file: &[u8],
        owner: &str,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let mut short_turn = Some(self.short_jobs.wait_for_turn(owner));
        let mut long_turn = None;
        let may_go_on = |usage: ChildUsage| {
            let is_short = usage.memory_bytes <= SHORT_JOB_MEMORY_BYTES
                && usage.cpu_time <= SHORT_JOB_CPU_TIME;
            if is_short || long_turn.is_some() {
                return true;
            }
            long_turn = self.long_jobs.turn_if_free(owner);
            if long_turn.is_none() {
                return false;
            }
            // The next short job can start now.
            short_turn.take();
            true
        };
        process::run(&self.program, job, file, may_go_on)
    }
}
