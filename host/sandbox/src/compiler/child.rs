//! The child's side: a file in, native code or a fault out.

use std::{
    borrow::Cow,
    env,
    io::{self, BufRead, Read},
    num::NonZero,
    process::{self, ExitCode},
    sync::Arc,
    thread,
};

use super::{
    protocol::{COMMAND, Job, Reply, write_reply},
    snapshot,
};
use crate::{
    effort::Effort,
    engine,
    error::{Cause, Fault},
    limits::Size,
    start_state::StartState,
    world::{self, invalid},
};

/// More threads gain little, and each takes memory.
const MAX_THREADS: usize = 8;
/// How many times larger than its file the compiled code may be. Real modules grow at most four times. Code stays in the
/// host's memory, where a huge module would push out all others.
const MAX_GROWTH_FACTOR: usize = 8;
/// Any module may grow by this much besides, so that the factor does not refuse small ones.
const GROWTH_ALLOWANCE_BYTES: usize = 32 << 20;

/// Does a child's work if this process was started for that. Call it first in `main`.
pub fn compile_if_asked() -> Option<ExitCode> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if arguments != [COMMAND] {
        return None;
    }
    match run_job() {
        Ok(()) => Some(ExitCode::SUCCESS),
        Err(_) => Some(ExitCode::FAILURE),
    }
}

fn run_job() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line)?;
    let mut file = vec![0; job.file_bytes];
    io::stdin().read_exact(&mut file)?;
    thread::spawn(exit_with_host);

    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    rayon::ThreadPoolBuilder::new()
        .num_threads(cores.min(MAX_THREADS))
        .build_global()
        .map_err(io::Error::other)?;
    let reply = compile(&file, &job);
    write_reply(reply, io::stdout().lock())
}

/// The host keeps our input open and sends nothing more, so this read returns only when the host is gone.
fn exit_with_host() {
    _ = io::stdin().read(&mut [0]);
    process::exit(1);
}

fn compile(file: &[u8], job: &Job) -> Reply {
    let mut component = world::as_component(file)?;
    let mut start = StartState::fresh(world::gets_program_name(file));
    if job.effort == Effort::Full
        && world::has_runtime_to_start(file)
        && let Some(snapshot) = snapshot::take(&component, start, &job.limits)
    {
        component = Cow::Owned(snapshot.component);
        start = snapshot.start;
    }
    let mut code = native_code(&component, job)
        .map_err(|error| invalid(format!("could not be compiled: {error:#}")))?;
    if code.len() > MAX_GROWTH_FACTOR * file.len() + GROWTH_ALLOWANCE_BYTES {
        let allowance = Size(GROWTH_ALLOWANCE_BYTES as u64);
        let limit = format!("{MAX_GROWTH_FACTOR} times its own size and {allowance}");
        let text = format!("compiles to more code and data than the limit of {limit}");
        return Err(Fault::new(Cause::Compile, text));
    }
    start.append_to(&mut code);
    Ok(code)
}

fn native_code(component: &[u8], job: &Job) -> wasmtime::Result<Vec<u8>> {
    let Some(cache) = &job.function_cache else {
        let engine = engine::for_compiling(job.effort, None)?;
        return engine.precompile_component(component);
    };
    let functions = Arc::new(cache.load());
    let engine = engine::for_compiling(job.effort, Some(functions.clone()))?;
    let code = engine.precompile_component(component)?;
    cache.store(&functions);
    Ok(code)
}
