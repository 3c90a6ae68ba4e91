//! The child's side: a file in, native code or a fault out.

use std::{
    env,
    io::{self, BufRead, Read, Write},
    num::NonZero,
    process::{self, ExitCode},
    sync::Arc,
    thread,
};

use super::{COMMAND, Effort, Job, snapshot};
use crate::{
    Cause, engine,
    error::Fault,
    limits::Size,
    wasi::Start,
    world::{self, invalid},
};

/// More threads gain little, and each takes memory.
const MOST_THREADS: usize = 8;
/// Real modules grow at most four times. Code stays in the host's memory, where a huge one would push out all others.
const GROWTH: usize = 8;
const SPARE_BYTES: usize = 32 << 20;

/// The last byte of an answer, so that one that was cut short has neither.
const CODE: u8 = b'C';
const FAULT: u8 = b'F';

/// Does a child's work if this process was started for that. Call it first in `main`.
pub fn compile_if_asked() -> Option<ExitCode> {
    env::args_os().skip(1).eq([COMMAND]).then(|| {
        if serve().is_ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    })
}

fn serve() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line)?;
    let mut file = vec![0; job.file_bytes];
    io::stdin().read_exact(&mut file)?;
    thread::spawn(|| {
        _ = io::stdin().read(&mut [0]);
        process::exit(1)
    });
    let threads = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_THREADS);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .map_err(io::Error::other)?;

    let (body, tag) = match compile(&file, &job) {
        Ok(code) => (code, CODE),
        Err(fault) => (serde_json::to_vec(&fault)?, FAULT),
    };
    let mut output = io::stdout().lock();
    for part in [&body[..], &body.len().to_le_bytes(), &[tag]] {
        output.write_all(part)?;
    }
    output.flush()
}

/// `None` unless it is whole.
pub(super) fn read_answer(mut answer: Vec<u8>) -> Option<Result<Vec<u8>, Fault>> {
    let tag = answer.pop()?;
    let (body, _) = answer
        .split_last_chunk()
        .filter(|(body, length)| body.len() == usize::from_le_bytes(**length))?;
    answer.truncate(body.len());
    if tag == CODE {
        Some(Ok(answer))
    } else {
        serde_json::from_slice(&answer).ok().map(Err)
    }
}

/// Native code, followed by its [`Start`].
fn compile(file: &[u8], job: &Job) -> Result<Vec<u8>, Fault> {
    let component = world::as_component(file)?;
    let fresh = Start::new(world::gets_program_name(file));
    // Toolchains that make components start their runtime while building.
    let started = (job.effort == Effort::Full && world::has_runtime_to_start(file))
        .then(|| snapshot::take(&component, fresh, &job.limits));
    let (component, start) = started
        .flatten()
        .map_or((component, fresh), |(it, start)| (it.into(), start));
    let mut code = native_code(&component, job)
        .map_err(|error| invalid(format!("could not be compiled: {error:#}")))?;
    if code.len() > GROWTH * file.len() + SPARE_BYTES {
        let limit = format!(
            "{GROWTH} times its own size and {}",
            Size(SPARE_BYTES as u64)
        );
        return Err(Fault::new(
            Cause::Compile,
            format!("compiles to more code and data than the limit of {limit}"),
        ));
    }
    code.extend(start.to_bytes());
    Ok(code)
}

fn native_code(component: &[u8], job: &Job) -> wasmtime::Result<Vec<u8>> {
    let functions = job.shelf.as_ref().map(|shelf| Arc::new(shelf.take()));
    let engine = engine::for_compiling(
        job.effort,
        functions.clone().map(|functions| functions as _),
    )?;
    let code = engine.precompile_component(component)?;
    if let Some((shelf, functions)) = job.shelf.as_ref().zip(functions) {
        shelf.put_back(&functions);
    }
    Ok(code)
}
