//! The engine that all modules share, and compiling for it.

use std::{env, fmt, num::NonZero, path::PathBuf, sync::Arc, thread};

use sha2::{Digest, Sha256};
use wasmtime::{
    Engine,
    component::{Component, Linker},
};

use crate::{
    AnswerCache, Cause, Clock, Effort, Error, Limits, Module,
    code_cache::CodeCache,
    compiler::{Compiler, Shelf},
    engine,
    error::Fault,
    gate::{Gate, Pass},
    wasi::{self, Guest, Start},
    world::{self, ModulePre},
};

/// Each call reserves 16 GiB of address space.
const MAX_CONCURRENT_CALLS: usize = 1024;
/// An answer for ten deployments takes a few KiB, so this serves thousands of Clusters.
const ANSWER_CACHE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub limits: Limits,
    /// What the deadline counts.
    pub clock: Clock,
    /// Where to keep compiled code between runs.
    pub cache_dir: Option<PathBuf>,
    /// A program whose `main` starts with [`compile_if_asked`](crate::compile_if_asked). By default, this one.
    pub compiler: PathBuf,
    pub effort: Effort,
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
            clock: Clock::Wall,
            cache_dir: None,
            // On Linux this stays the running program when an upgrade replaces its file.
            compiler: if cfg!(target_os = "linux") {
                "/proc/self/exe".into()
            } else {
                env::current_exe().unwrap_or_default()
            },
            effort: Effort::Full,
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
    clock: Clock,
    cache: Option<CodeCache>,
    answers: AnswerCache,
    calls: Arc<Gate>,
    compiler: Compiler,
    effort: Effort,
}

/// `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Sandbox {
    pub fn new(options: Options) -> Result<Self, Error> {
        let Options {
            limits,
            clock,
            cache_dir,
            compiler,
            effort,
            concurrent_calls,
            answer_cache_bytes,
        } = options;
        let calls = concurrent_calls.clamp(1, MAX_CONCURRENT_CALLS);
        let failed = |error| Error {
            message: format!("the sandbox could not start: {error:#}"),
            cause: Cause::Host,
            log: String::new(),
        };
        let engine = engine::start(&limits, calls as u32, effort).map_err(failed)?;
        let linker = wasi::linker(&engine).map_err(failed)?;
        let cache = cache_dir.and_then(|folder| CodeCache::open(&folder, &engine).ok());
        let (calls, compiler) = (Arc::new(Gate::new(calls)), Compiler::new(compiler));
        let answers = AnswerCache::new(answer_cache_bytes);
        Ok(Self(Arc::new(Shared {
            engine,
            linker,
            limits,
            clock,
            cache,
            answers,
            calls,
            compiler,
            effort,
        })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(crate) fn clock(&self) -> Clock {
        self.0.clock
    }

    pub fn answers(&self) -> &AnswerCache {
        &self.0.answers
    }

    /// Compiles a component, or a WASI preview 1 reactor that exports the same functions. `reference` is how errors
    /// name it. Without a cached copy this blocks, for seconds if the module is large.
    pub fn compile(&self, reference: &str, bytes: &[u8]) -> Result<Module, Error> {
        self.compile_for("", reference, bytes)
    }

    /// Owners take turns at the compiler.
    pub fn compile_for(&self, owner: &str, reference: &str, bytes: &[u8]) -> Result<Module, Error> {
        let size = bytes.len() as u64;
        if size > self.limits().module_bytes {
            return Err(self.limits().module_size_exceeded().of(reference));
        }
        let digest = digest(bytes);
        let linked = self
            .code(owner, reference, &digest, bytes)
            .and_then(|code| self.load(&code));
        Ok(Module::new(
            self.clone(),
            reference,
            linked.map_err(|fault| fault.of(reference))?,
            digest,
            size,
        ))
    }

    pub(crate) fn wait_for_turn(&self) -> Pass {
        self.0.calls.enter()
    }

    fn code(
        &self,
        owner: &str,
        reference: &str,
        digest: &str,
        bytes: &[u8],
    ) -> Result<Vec<u8>, Fault> {
        let Shared {
            cache,
            compiler,
            limits,
            effort,
            ..
        } = &*self.0;
        if let Some(code) = [Effort::Full, *effort]
            .into_iter()
            .find_map(|effort| cache.as_ref()?.load(digest, effort))
        {
            return Ok(code);
        }
        let is_being_edited = *effort == Effort::Quick;
        let shelf = cache
            .as_ref()
            .filter(|_| is_being_edited)
            .map(|cache| Shelf::new(cache.cache_dir(), reference));
        let code = compiler.compile(bytes, owner, limits, *effort, shelf)?;
        if let Some(cache) = cache {
            // A cache that cannot be written costs only time.
            _ = cache.store(digest, *effort, &code);
        }
        Ok(code)
    }

    fn load(&self, code: &[u8]) -> Result<(ModulePre<Guest>, Start), Fault> {
        let (code, start) = Start::split_off(code).expect("the compiler appends it");
        #[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
        // SAFETY: our own compiler made these bytes. They come whole from its pipe, or from a file whose owner, mode
        // and checksum show that nobody else wrote it.
        let component =
            unsafe { Component::deserialize(&self.0.engine, code) }.map_err(|error| {
                let problem = format!("{error:#}");
                // The pool refuses a table that starts too large before the meter sees it, and only in words.
                if problem.contains("has a minimum element size") {
                    self.limits().tables_exceeded()
                } else {
                    world::invalid(format!("could not be compiled: {problem}"))
                }
            })?;
        Ok((world::link(&self.0.linker, &component)?, start))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("limits", self.limits())
            .finish_non_exhaustive()
    }
}
