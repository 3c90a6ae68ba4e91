//! One call in a fresh instance.

use std::time::{Duration, Instant};

use wasmtime::{Engine, Store};

use crate::{
    clock::Clock,
    context::CallContext,
    deadline::{self, Deadline},
    diagnosis::diagnose,
    error::Fault,
    limits::Limits,
    log::MAX_WRITE_BYTES,
    outcome::{Outcome, Usage},
    semaphore::Permit,
    start_state::StartState,
    wasi::Guest,
    world::{Exports, ModulePre},
};

/// An instance that has had its call. Dropping it clears its memory, and only then lets the next caller in.
pub(crate) struct UsedInstance {
    _store: Store<Guest>,
    _permit: Permit,
}

pub(crate) fn run<T>(
    context: &CallContext,
    module: &ModulePre<Guest>,
    start: StartState,
    timeout: Option<Duration>,
    export: impl AsyncFnOnce(&Exports, &mut Store<Guest>) -> wasmtime::Result<T>,
) -> (Result<Outcome<T>, Fault>, UsedInstance) {
    let limits = &context.limits;
    // The permit is declared before the store, so that it is given back only after the instance is gone.
    let permit = context.instances.acquire();
    let started = Instant::now();
    let mut store = limited_store(module.engine(), limits, context.clock, start, timeout);
    let result = deadline::run_to_end(async {
        let exports = module.instantiate_async(&mut store).await?;
        if start.has_snapshot() {
            // The call gets the fuel that would be left if the runtime had started in it.
            store.set_fuel(limits.fuel.saturating_sub(start.fuel))?;
        }
        export(&exports, &mut store).await
    });

    let guest = store.data();
    let outcome = match result {
        Ok(value) => {
            let fuel_left = store.get_fuel().expect("the engine counts fuel");
            let usage = Usage {
                time: started.elapsed(),
                fuel: limits.fuel - fuel_left,
                memory_bytes: guest.meter.memory_bytes,
                describing_fuel: 0,
            };
            let log = guest.log.text();
            Ok(Outcome { value, usage, log })
        }
        Err(error) => Err(diagnose(&error, limits, &guest.log)),
    };
    let instance = UsedInstance {
        _store: store,
        _permit: permit,
    };
    (outcome, instance)
}

/// A store, which is wasmtime's home for an instance, with all limits in force.
pub(crate) fn limited_store(
    engine: &Engine,
    limits: &Limits,
    clock: Clock,
    start: StartState,
    timeout: Option<Duration>,
) -> Store<Guest> {
    let mut store = Store::new(engine, Guest::new(limits, start));
    store.limiter(|guest| &mut guest.meter);
    store.set_fuel(limits.fuel).expect("the engine counts fuel");
    // "Hostcall fuel" bounds the bytes that are copied out of an instance at once, and so stops a huge answer early. A
    // write to the log must fit too. The exact limit is checked on the answer.
    let output_bytes = usize::try_from(limits.output_bytes).unwrap_or(usize::MAX);
    store.set_hostcall_fuel(output_bytes.saturating_add(MAX_WRITE_BYTES));
    deadline::impose(&mut store, clock, Deadline::of(limits, timeout));
    store
}
