//! Ending a call that takes too long.
//!
//! Compiled code already counts fuel, so it leaves for the host after each portion, and the clock is read there. Checks
//! of wasmtime's epoch beside that would make it a tenth slower to compile, and need a thread.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use wasmtime::{CallHook, Store};

use crate::{
    clock::{Clock, Stopwatch},
    error::{Cause, Fault},
};

/// Usually under a tenth of a millisecond.
const FUEL_PORTION: u64 = 250_000;
/// Calls to the host count too, since they can take long for next to no fuel. Most take less than reading the clock.
const EXITS_PER_LOOK: u32 = 8;

pub(crate) fn impose<T>(
    store: &mut Store<T>,
    clock: Clock,
    allowed: Duration,
    overrun: impl Fn() -> Fault + Send + Sync + 'static,
) {
    let stopwatch = Stopwatch::start(clock);
    let mut exits = 0;
    store
        .fuel_async_yield_interval(Some(FUEL_PORTION))
        .expect("the engine counts fuel");
    store.call_hook(move |_, transition| {
        if matches!(transition, CallHook::CallingHost) {
            exits = (exits + 1) % EXITS_PER_LOOK;
            if exits == 0 && stopwatch.has_passed(allowed) {
                return Err(overrun().into());
            }
        }
        Ok(())
    });
}

/// Runs a call to its end on this thread. Being async gives it a stack of its own, and keeps wasmtime-wasi from starting
/// or re-entering a tokio runtime.
pub(crate) fn finish<T>(call: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
    let (mut call, paused) = (pin!(call), Arc::new(Paused::default()));
    let waker = Waker::from(paused.clone());
    loop {
        match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending if paused.0.swap(false, Ordering::Relaxed) => {}
            // Nothing in the sandbox ever becomes ready later.
            Poll::Pending => {
                return Err(Fault::new(
                    Cause::Sleep,
                    "waited for something that cannot happen in the sandbox",
                )
                .into());
            }
        }
    }
}

/// Set by a call that has only used up a portion of fuel.
#[derive(Default)]
struct Paused(AtomicBool);

impl Wake for Paused {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
