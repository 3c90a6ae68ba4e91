//! One call in a fresh instance, and what to say when it ends badly.

use std::time::{Duration, Instant};

use wasmtime::{Engine, Store, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{
    Clock, Limits, Sandbox, deadline,
    engine::STACK_BYTES,
    error::{Cause, Fault},
    gate::Pass,
    limits::Size,
    log::{Log, WRITE_BYTES},
    wasi::{Guest, Start},
    world::{Exports, ModulePre},
};

/// An answer, with what the call that first gave it cost and printed.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    pub value: T,
    pub usage: Usage,
    pub log: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// From instantiating to the answer; waiting for a turn is left out.
    pub time: Duration,
    pub fuel: u64,
    /// The size that the instance's memories reached.
    pub memory_bytes: u64,
    /// That of asking the module, before the call, which templates it wants.
    pub describing_fuel: u64,
}

impl Usage {
    pub fn all_fuel(&self) -> u64 {
        self.fuel.saturating_add(self.describing_fuel)
    }
}

impl<T> Outcome<T> {
    pub(crate) fn after(self, describing_fuel: u64) -> Self {
        Self {
            usage: Usage {
                describing_fuel,
                ..self.usage
            },
            ..self
        }
    }

    /// Turns the value into another, or into a fault that keeps the log.
    pub(crate) fn check<U>(
        self,
        check: impl FnOnce(T) -> Result<U, Fault>,
    ) -> Result<Outcome<U>, Fault> {
        match check(self.value) {
            Ok(value) => Ok(Outcome {
                value,
                usage: self.usage,
                log: self.log,
            }),
            Err(fault) => Err(fault.with_log(self.log)),
        }
    }
}

/// An instance that has had its call. Dropping it clears its memory, and only then lets the next caller in.
pub(crate) struct Spent {
    _store: Store<Guest>,
    _turn: Pass,
}

pub(crate) fn run<T>(
    sandbox: &Sandbox,
    module: &ModulePre<Guest>,
    start: Start,
    timeout: Option<Duration>,
    export: impl AsyncFnOnce(&Exports, &mut Store<Guest>) -> wasmtime::Result<T>,
) -> (Result<Outcome<T>, Fault>, Spent) {
    let turn = sandbox.wait_for_turn();
    let (limits, started) = (sandbox.limits(), Instant::now());
    let mut store = limited_store(module.engine(), limits, sandbox.clock(), start, timeout);
    let result = deadline::finish(async {
        let exports = module.instantiate_async(&mut store).await?;
        if start.fuel > 0 {
            // The same is left as if the runtime had started here.
            store.set_fuel(limits.fuel.saturating_sub(start.fuel))?;
        }
        export(&exports, &mut store).await
    });

    let guest = store.data();
    let log = guest.log.text();
    let outcome = match result {
        Ok(value) => {
            let fuel = limits.fuel - store.get_fuel().expect("the engine counts fuel");
            let usage = Usage {
                time: started.elapsed(),
                fuel,
                memory_bytes: guest.meter.memory_bytes,
                describing_fuel: 0,
            };
            Ok(Outcome { value, usage, log })
        }
        Err(error) => {
            let fault = diagnose(&error, limits, &guest.log);
            let stack = error
                .downcast_ref()
                .filter(|_| fault.deserves_stack())
                .map(stack)
                .unwrap_or_default();
            let gap = if log.is_empty() || log.ends_with('\n') || stack.is_empty() {
                ""
            } else {
                "\n"
            };
            Err(fault.with_log(format!("{log}{gap}{stack}")))
        }
    };
    (
        outcome,
        Spent {
            _store: store,
            _turn: turn,
        },
    )
}

pub(crate) fn limited_store(
    engine: &Engine,
    limits: &Limits,
    clock: Clock,
    start: Start,
    timeout: Option<Duration>,
) -> Store<Guest> {
    let mut store = Store::new(engine, Guest::new(limits, start));
    store.limiter(|guest| &mut guest.meter);
    store.set_fuel(limits.fuel).expect("the engine counts fuel");
    // This stops a huge answer before it is copied. It covers writes to the log too, hence the slack; the exact
    // limit is checked on the answer.
    store.set_hostcall_fuel(
        usize::try_from(limits.output_bytes)
            .unwrap_or(usize::MAX)
            .saturating_add(WRITE_BYTES),
    );
    let (allowed, overrun) = limits.time_allowed(timeout);
    deadline::impose(&mut store, clock, allowed, overrun);
    store
}

fn stack(backtrace: &WasmBacktrace) -> String {
    const LONGEST_NAME: usize = 512;
    let frames = backtrace
        .frames()
        .iter()
        .map(|frame| match frame.func_name() {
            Some(name) => format!(
                "  {:#}\n",
                rustc_demangle::demangle(&name[..name.floor_char_boundary(LONGEST_NAME)])
            ),
            None => format!(
                "  function {} (its name was stripped)\n",
                frame.func_index()
            ),
        });
    format!(
        "[the stack, innermost call first]\n{}",
        frames.collect::<String>()
    )
}

fn diagnose(error: &wasmtime::Error, limits: &Limits, log: &Log) -> Fault {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    let panic = || {
        log.panic_message()
            .map(|message| Fault::new(Cause::Panic, format!("panicked: {message}")))
    };
    if let Some(I32Exit(status)) = error.downcast_ref() {
        // Go exits when it panics.
        return panic().unwrap_or_else(|| {
            let how = if *status == 0 {
                "a success"
            } else {
                "a failure"
            };
            Fault::new(
                Cause::Exit,
                format!("exited with {how} status instead of returning an answer"),
            )
        });
    }
    let root_cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => limits.fuel_exceeded(),
        Some(Trap::StackOverflow) => {
            let size = Size(STACK_BYTES as u64);
            Fault::new(
                Cause::Stack,
                format!("overflowed its stack of {size}: its recursion is too deep"),
            )
        }
        // Compilers keep a second stack in linear memory, below everything else, and overflow it first.
        Some(Trap::MemoryOutOfBounds) => Fault::new(
            Cause::Trap,
            "crashed: out of bounds memory access (a stack overflow or a bad pointer)",
        ),
        Some(_) => panic().unwrap_or_else(|| {
            Fault::new(
                Cause::Trap,
                format!("crashed: {}", root_cause.trim_start_matches("wasm trap: ")),
            )
        }),
        // wasmtime keeps this error's type private.
        None if root_cause.contains("fuel allocated for hostcalls") => limits.output_exceeded(),
        None => Fault::new(
            Cause::Trap,
            format!("broke the rules of the component model: {root_cause}"),
        ),
    }
}
