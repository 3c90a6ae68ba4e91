//! Compiling, in a child process that is killed when it passes a limit. A module's size says little about what it takes
//! to compile.
//!
//! There are two lanes, each for one child. A small file starts in the short one. If it outgrows that, it moves to the
//! long one: as it is if that is free, or else to wait there and start over.

mod child;
mod functions;
mod lane;
mod segments;
mod snapshot;
mod streams;

use std::{
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub use self::child::compile_if_asked;
pub(crate) use self::functions::Shelf;
use self::lane::Lane;
use crate::{Cause, Limits, error::Fault};

/// The only argument of a child.
const COMMAND: &str = "compile-module";
// A Rust module takes a tenth of each.
const SHORT_FILE_BYTES: usize = 2 << 20;
const SHORT_MEMORY_BYTES: u64 = 256 << 20;
const SHORT_TIME: Duration = Duration::from_secs(5);
/// A child fills about 10 MiB in this time.
const WATCH_EVERY: Duration = Duration::from_millis(5);

/// How hard the compiler tries. Answers and fuel are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effort {
    /// For a module that is called a few times and then edited.
    Quick,
    /// Optimised, and with its runtime already started.
    Full,
}

/// The first line of a child's input. The file follows.
#[derive(Serialize, Deserialize)]
struct Job {
    limits: Limits,
    effort: Effort,
    shelf: Option<Shelf>,
    file_bytes: usize,
}

pub(crate) struct Compiler {
    program: PathBuf,
    short: Lane,
    long: Lane,
}

impl Compiler {
    pub(crate) fn new(program: PathBuf) -> Self {
        Self {
            program,
            short: Lane::default(),
            long: Lane::default(),
        }
    }

    /// Owners take turns, however many modules each has waiting.
    pub(crate) fn compile(
        &self,
        file: &[u8],
        owner: &str,
        limits: &Limits,
        effort: Effort,
        shelf: Option<Shelf>,
    ) -> Result<Vec<u8>, Fault> {
        let job = Job {
            limits: limits.clone(),
            effort,
            shelf,
            file_bytes: file.len(),
        };
        if file.len() <= SHORT_FILE_BYTES {
            let (mut _turn, mut is_short) = (self.short.enter(owner), true);
            let mut may_go_on = |memory, time| {
                if is_short && (memory > SHORT_MEMORY_BYTES || time > SHORT_TIME) {
                    let Some(long) = self.long.enter_if_free(owner) else {
                        return false;
                    };
                    (_turn, is_short) = (long, false);
                }
                true
            };
            if let Some(code) = self.run(&job, file, &mut may_go_on)? {
                return Ok(code);
            }
        }
        let _turn = self.long.enter(owner);
        Ok(self
            .run(&job, file, &mut |_, _| true)?
            .expect("it was never told to stop"))
    }

    /// `None` if `may_go_on`, which is given the memory and CPU time so far, said no.
    fn run(
        &self,
        job: &Job,
        file: &[u8],
        may_go_on: &mut dyn FnMut(u64, Duration) -> bool,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let mut command = Command::new(&self.program);
        command
            .arg0("host")
            .arg(COMMAND)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command
            .spawn()
            .map_err(|error| failed(format_args!("the compiler did not start: {error}")))?;
        let (mut input, mut output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are piped");
        let (finish, finished) = mpsc::channel();
        let mut talk = move || {
            writeln!(input, "{}", serde_json::to_string(job)?)?;
            input.write_all(file)?;
            // `input` stays open meanwhile: its end tells the child that we are gone.
            let mut answer = Vec::new();
            output.read_to_end(&mut answer).map(|_| answer)
        };
        let (outcome, status) = thread::scope(|scope| {
            scope.spawn(move || finish.send(talk()));
            let outcome = watch(&child, &job.limits, &finished, may_go_on);
            _ = child.kill();
            (outcome, child.wait())
        });
        let Some(answer) = outcome? else {
            return Ok(None);
        };
        answer.ok().and_then(child::read_answer).map_or_else(
            || {
                Err(failed(format_args!(
                    "the compiler ended early ({})",
                    status.map_or_else(|e| e.to_string(), |s| s.to_string())
                )))
            },
            |answer| answer.map(Some),
        )
    }
}

fn watch(
    child: &Child,
    limits: &Limits,
    finished: &mpsc::Receiver<io::Result<Vec<u8>>>,
    may_go_on: &mut dyn FnMut(u64, Duration) -> bool,
) -> Result<Option<io::Result<Vec<u8>>>, Fault> {
    let (pid, mut system) = (Pid::from_u32(child.id()), System::new().map_err(failed)?);
    loop {
        match finished.recv_timeout(WATCH_EVERY) {
            Err(RecvTimeoutError::Timeout) => {}
            answer => {
                return Ok(Some(
                    answer.unwrap_or_else(|error| Err(io::Error::other(error))),
                ));
            }
        }
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_memory()
            .with_cpu();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = system
            .process(pid)
            .ok_or_else(|| failed("the compiler cannot be watched; is /proc mounted?"))?;
        let (memory, time) = (
            process.memory(),
            Duration::from_millis(process.accumulated_cpu_time()),
        );
        if memory > limits.compile_bytes {
            return Err(limits.compile_memory_exceeded());
        }
        if time > limits.compile_time {
            return Err(limits.compile_time_exceeded());
        }
        if !may_go_on(memory, time) {
            return Ok(None);
        }
    }
}

fn failed(why: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::Host, format!("could not be compiled: {why}"))
}
