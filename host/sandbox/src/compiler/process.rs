//! The host's side of one child: starting it, watching what it uses, and ending it.

use std::{
    fmt::Display,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::protocol::{COMMAND, Job, parse_reply};
use crate::{
    error::{Cause, Fault},
    limits::Limits,
};

/// A child fills about 10 MiB in this time, so it cannot get far past its memory limit.
const WATCH_EVERY: Duration = Duration::from_millis(5);

/// What a child has used so far.
#[derive(Clone, Copy)]
pub(super) struct ChildUsage {
    pub(super) memory_bytes: u64,
    pub(super) cpu_time: Duration,
}

enum Ending {
    /// The child closed its output, after writing these bytes.
    Output(Vec<u8>),
    /// A pipe broke, so the child has died.
    Broken,
    /// `may_go_on` said no.
    Stopped,
}

/// Has a child compile the file. `None` if `may_go_on` stopped it.
pub(super) fn run(
    program: &Path,
    job: &Job,
    file: &[u8],
    may_go_on: impl FnMut(ChildUsage) -> bool,
) -> Result<Option<Vec<u8>>, Fault> {
    let mut child =
        start(program).map_err(|error| failed(format!("the compiler did not start: {error}")))?;
    let input = child.stdin.take().expect("it is piped");
    let output = child.stdout.take().expect("it is piped");
    let (sender, receiver) = mpsc::channel();
    let (ending, status) = thread::scope(|scope| {
        scope.spawn(move || sender.send(exchange(job, file, input, output)));
        let ending = watch(&child, &job.limits, &receiver, may_go_on);
        // Killing the child closes its pipes, which also ends the other thread.
        _ = child.kill();
        (ending, child.wait())
    });
    let reply = match ending? {
        Ending::Output(bytes) => parse_reply(bytes),
        Ending::Broken => None,
        Ending::Stopped => return Ok(None),
    };
    if let Some(reply) = reply {
        return reply.map(Some);
    }
    let status = match status {
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(failed(format!("the compiler ended early ({status})")))
}

fn start(program: &Path) -> io::Result<Child> {
    Command::new(program)
        .arg0("host")
        .arg(COMMAND)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

/// Sends the job, and returns all that the child writes.
fn exchange(
    job: &Job,
    file: &[u8],
    mut input: ChildStdin,
    mut output: ChildStdout,
) -> io::Result<Vec<u8>> {
    writeln!(input, "{}", serde_json::to_string(job)?)?;
    input.write_all(file)?;
    // The input stays open while we read, because the child takes its end to mean that we are gone.
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Waits for the result of [`exchange`], and meanwhile holds the child to its limits.
fn watch(
    child: &Child,
    limits: &Limits,
    exchanged: &Receiver<io::Result<Vec<u8>>>,
    mut may_go_on: impl FnMut(ChildUsage) -> bool,
) -> Result<Ending, Fault> {
    let mut system = System::new().map_err(failed)?;
    loop {
        match exchanged.recv_timeout(WATCH_EVERY) {
            Ok(Ok(bytes)) => return Ok(Ending::Output(bytes)),
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => return Ok(Ending::Broken),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let usage = usage_of(child, &mut system)?;
        if usage.memory_bytes > limits.compile_bytes {
            return Err(limits.compile_memory_exceeded());
        }
        if usage.cpu_time > limits.compile_time {
            return Err(limits.compile_time_exceeded());
        }
        if !may_go_on(usage) {
            return Ok(Ending::Stopped);
        }
    }
}

fn usage_of(child: &Child, system: &mut System) -> Result<ChildUsage, Fault> {
    let pid = Pid::from_u32(child.id());
    let wanted = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_memory()
        .with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    let Some(process) = system.process(pid) else {
        return Err(failed("the compiler cannot be watched; is /proc mounted?"));
    };
    Ok(ChildUsage {
        memory_bytes: process.memory(),
        cpu_time: Duration::from_millis(process.accumulated_cpu_time()),
    })
}

fn failed(why: impl Display) -> Fault {
    Fault::new(Cause::Host, format!("could not be compiled: {why}"))
}
