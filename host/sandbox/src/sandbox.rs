//! The engine that all modules share, and compiling for it.

use std::{fmt, num::NonZero, path::PathBuf, sync::Arc, thread};

use sha2::{Digest, Sha256};
use wasmtime::{
    Engine,
    component::{Component, Linker},
};

use crate::{
    AnswerCache, Cause, Error, Limits, Module,
    code_cache::CodeCache,
    engine,
    error::Fault,
    gate::{Gate, Pass},
    wasi::{self, Guest},
    world,
};

/// Compiling a large module takes every core and up to 430 MiB. With two, it does not hold up a small one.
const CONCURRENT_COMPILES: usize = 2;
/// Each call reserves 16 GiB of address space.
const MAX_CONCURRENT_CALLS: usize = 1024;
/// An answer for ten deployments takes a few KiB, so this serves thousands of Clusters.
const ANSWER_CACHE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub limits: Limits,
    /// Where to keep compiled code between runs.
    pub cache_dir: Option<PathBuf>,
    /// How many calls run at once. Further callers wait.
    pub concurrent_calls: usize,
    /// How much of past answers to keep. The one that was used longest ago goes first.
    pub answer_cache_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        // Calls only compute, so more than one a core gains no speed; a few more keep a looping module from
        // holding up the others.
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            limits: Limits::default(),
            cache_dir: None,
            concurrent_calls: cores.max(4),
            answer_cache_bytes: ANSWER_CACHE_BYTES,
        }
    }
}

#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    engine: Engine,
    linker: Linker<Guest>,
    limits: Limits,
    cache: Option<CodeCache>,
    answers: AnswerCache,
    calls: Gate,
    compiles: Gate,
}

/// `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Sandbox {
    pub fn new(options: Options) -> Result<Self, Error> {
        let Options { limits, cache_dir, concurrent_calls, answer_cache_bytes } = options;
        let calls = concurrent_calls.clamp(1, MAX_CONCURRENT_CALLS);
        let failed = |error| Error {
            message: format!("the sandbox could not start: {error:#}"),
            cause: Cause::Host,
            log: String::new(),
        };
        let engine = engine::start(&limits, calls as u32).map_err(failed)?;
        let linker = wasi::linker(&engine).map_err(failed)?;
        let cache = cache_dir.and_then(|folder| CodeCache::open(&folder, &engine).ok());
        let (calls, compiles) = (Gate::new(calls), Gate::new(CONCURRENT_COMPILES));
        let answers = AnswerCache::new(answer_cache_bytes);
        Ok(Self(Arc::new(Shared { engine, linker, limits, cache, answers, calls, compiles })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub fn answers(&self) -> &AnswerCache {
        &self.0.answers
    }

    /// Compiles a component, or a WASI preview 1 reactor that exports the same functions. `reference` is how errors
    /// name it. Without a cached copy this blocks, for seconds if the module is large.
    pub fn compile(&self, reference: &str, bytes: &[u8]) -> Result<Module, Error> {
        let size = bytes.len() as u64;
        if size > self.limits().module_bytes {
            return Err(self.limits().module_size_exceeded().of(reference));
        }
        let digest = digest(bytes);
        let linked = self.component(&digest, bytes).and_then(|component| world::link(&self.0.linker, &component));
        Ok(Module::new(self.clone(), reference, linked.map_err(|fault| fault.of(reference))?, digest, size))
    }

    pub(crate) fn wait_for_turn(&self) -> Pass<'_> {
        self.0.calls.enter()
    }

    fn component(&self, digest: &str, bytes: &[u8]) -> Result<Component, Fault> {
        let cached = || self.0.cache.as_ref()?.load(&self.0.engine, digest);
        if let Some(component) = cached() {
            return Ok(component);
        }
        let _turn = self.0.compiles.enter();
        // The caller before us may have had the same module.
        if let Some(component) = cached() {
            return Ok(component);
        }
        let component = on_own_threads(|| self.compile_file(bytes))?;
        if let Some(cache) = &self.0.cache {
            // A cache that cannot be written costs only time.
            _ = cache.store(digest, &component);
        }
        Ok(component)
    }

    fn compile_file(&self, bytes: &[u8]) -> Result<Component, Fault> {
        Component::from_binary(&self.0.engine, &world::as_component(bytes)?).map_err(|error| {
            let problem = format!("{error:#}");
            // The pool refuses a table that starts too large before the meter sees it, and only in words.
            if problem.contains("has a minimum element size") {
                self.limits().tables_exceeded()
            } else {
                world::invalid(format!("could not be compiled: {problem}"))
            }
        })
    }
}

/// wasmtime compiles on the current rayon pool. If the caller is a worker of that pool, its other workers may all be
/// waiting for this very module, and it may itself steal a job that does; so compile in a pool that nobody shares,
/// entered from a thread that belongs to none.
fn on_own_threads<T: Send>(compile: impl FnOnce() -> Result<T, Fault> + Send) -> Result<T, Fault> {
    let failed = |why: &dyn fmt::Display| Fault::new(Cause::Host, format!("could not be compiled: {why}"));
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(|error| failed(&error))?;
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, || pool.install(compile));
        thread.map_err(|error| failed(&error))?.join().map_err(|_| failed(&"the compiler panicked"))?
    })
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("limits", self.limits()).finish_non_exhaustive()
    }
}
