//! The engine that all modules share, and compiling for it.

use std::{env, fmt, num::NonZero, path::PathBuf, sync::Arc, thread};

use wasmtime::{
    Engine,
    component::{Component, Linker},
};

use crate::{
    answer_cache::AnswerCache,
    clock::Clock,
    code_cache::CodeCache,
    compiler::{Compiler, FunctionCache},
    context::CallContext,
    digest::digest,
    effort::Effort,
    engine,
    error::{Cause, Error, Fault},
    limits::Limits,
    module::{Code, Module},
    semaphore::Semaphore,
    start_state::StartState,
    wasi::{self, Guest},
    world::{self, ModulePre},
};

/// Each call reserves 16 GiB of address space, so this many take an eighth of what a process has.
const MAX_CONCURRENT_CALLS: usize = 1024;
/// Calls only compute, so more than one a core gains no speed. But with fewer than this, a looping module would hold up
/// the others.
const MIN_DEFAULT_CONCURRENT_CALLS: usize = 4;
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
            concurrent_calls: cores.max(MIN_DEFAULT_CONCURRENT_CALLS),
            answer_cache_bytes: ANSWER_CACHE_BYTES,
        }
    }
}

/// Compiles modules and lets them run. Clones share everything.
#[derive(Clone)]
pub struct Sandbox(Arc<Inner>);

struct Inner {
    engine: Engine,
    linker: Linker<Guest>,
    context: Arc<CallContext>,
    code_cache: Option<CodeCache>,
    compiler: Compiler,
    effort: Effort,
}

impl Sandbox {
    pub fn new(options: Options) -> Result<Self, Error> {
        let calls = options.concurrent_calls.clamp(1, MAX_CONCURRENT_CALLS);
        let failed = |error| Error {
            message: format!("the sandbox could not start: {error:#}"),
            cause: Cause::Host,
            log: String::new(),
        };
        let engine =
            engine::for_running(&options.limits, calls as u32, options.effort).map_err(failed)?;
        let linker = wasi::linker(&engine).map_err(failed)?;
        // A cache that cannot be opened costs only time.
        let code_cache = options
            .cache_dir
            .and_then(|folder| CodeCache::open(&folder, &engine).ok());
        let context = CallContext {
            limits: options.limits,
            clock: options.clock,
            answers: AnswerCache::new(options.answer_cache_bytes),
            instances: Arc::new(Semaphore::new(calls)),
        };
        Ok(Self(Arc::new(Inner {
            engine,
            linker,
            context: Arc::new(context),
            code_cache,
            compiler: Compiler::new(options.compiler),
            effort: options.effort,
        })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.context.limits
    }

    pub fn answers(&self) -> &AnswerCache {
        &self.0.context.answers
    }

    /// Compiles a component, or a WASI preview 1 reactor that exports the same functions. `reference` is how errors
    /// name it. Without a cached copy this blocks, for seconds if the module is large.
    pub fn compile(&self, reference: &str, bytes: &[u8]) -> Result<Module, Error> {
        self.compile_for("", reference, bytes)
    }

    /// [`Self::compile`] on behalf of an owner, such as a namespace. Owners take turns at the compiler.
    pub fn compile_for(&self, owner: &str, reference: &str, bytes: &[u8]) -> Result<Module, Error> {
        let named = |fault: Fault| fault.into_error(reference);
        let file_bytes = bytes.len() as u64;
        if file_bytes > self.limits().module_bytes {
            return Err(named(self.limits().module_size_exceeded()));
        }
        let digest = digest(bytes);
        let compiled = match self.cached(&digest) {
            Some(compiled) => compiled,
            None => self
                .compile_and_cache(owner, reference, &digest, bytes)
                .map_err(named)?,
        };
        let (native_code, start) =
            StartState::split_off(&compiled).expect("the compiler appends it");
        let code = Code {
            context: self.0.context.clone(),
            linked: self.load(native_code).map_err(named)?,
            start,
            digest,
            file_bytes,
        };
        Ok(Module::new(reference, code))
    }

    /// Only code of the same effort will do. Other code needs another amount of stack, so whether a deep recursion
    /// passes would depend on what is in the cache.
    fn cached(&self, digest: &str) -> Option<Vec<u8>> {
        let cache = self.0.code_cache.as_ref()?;
        cache.load(&self.cache_key(digest), self.0.effort)
    }

    /// A module that was compiled under wider limits must not pass narrower ones for being in the cache.
    fn cache_key(&self, digest: &str) -> String {
        let bytes = self.limits().compile_bytes;
        let milliseconds = self.limits().compile_time.as_millis();
        format!("{digest}-{bytes}-{milliseconds}")
    }

    fn compile_and_cache(
        &self,
        owner: &str,
        reference: &str,
        digest: &str,
        bytes: &[u8],
    ) -> Result<Vec<u8>, Fault> {
        let effort = self.0.effort;
        // Only a module that is being edited is compiled again with most of its functions unchanged.
        let mut functions = None;
        if effort == Effort::Quick
            && let Some(cache) = &self.0.code_cache
        {
            functions = Some(FunctionCache::new(cache.cache_dir(), reference));
        }
        let compiled = self
            .0
            .compiler
            .compile(bytes, owner, self.limits(), effort, functions)?;
        if let Some(cache) = &self.0.code_cache {
            // A cache that cannot be written costs only time.
            _ = cache.store(&self.cache_key(digest), effort, &compiled);
        }
        Ok(compiled)
    }

    fn load(&self, native_code: &[u8]) -> Result<ModulePre<Guest>, Fault> {
        #[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
        // SAFETY: our own compiler made these bytes. They come whole from its pipe, or from a file whose owner, mode
        // and checksum show that nobody else wrote it.
        let component = unsafe { Component::deserialize(&self.0.engine, native_code) };
        let component = component.map_err(|error| {
            let problem = format!("{error:#}");
            // The pool refuses a table that starts too large before the meter sees it, and only the text tells.
            if problem.contains("has a minimum element size") {
                self.limits().tables_exceeded()
            } else {
                world::invalid(format!("could not be compiled: {problem}"))
            }
        })?;
        world::link(&self.0.linker, &component)
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("limits", self.limits())
            .finish_non_exhaustive()
    }
}
