//! Ending a call that takes too long.
//!
//! Compiled code already counts fuel, so we have it return to the host after each portion of fuel, and read the clock
//! there. wasmtime's other way, epochs, would make compiling a tenth slower, and need a thread.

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
    limits::Limits,
};

/// A module usually uses this up in under a tenth of a millisecond.
const FUEL_PORTION: u64 = 250_000;
/// The clock is read once for this many returns to the host, because most of them take less time than reading it. Calls
/// to WASI count as returns too, since they can take long for next to no fuel.
const RETURNS_PER_CHECK: u32 = 8;

/// The time that a call gets, and who set it.
#[derive(Clone, Copy)]
pub(crate) enum Deadline {
    /// The flag `--deadline`.
    Limit(Duration),
    /// What is left of the caller's timeout, if that is shorter.
    CallersTimeout(Duration),
}

impl Deadline {
    pub(crate) fn of(limits: &Limits, timeout: Option<Duration>) -> Self {
        match timeout {
            Some(timeout) if timeout < limits.deadline => Self::CallersTimeout(timeout),
            _ => Self::Limit(limits.deadline),
        }
    }

    fn allowed(self) -> Duration {
        match self {
            Self::Limit(allowed) | Self::CallersTimeout(allowed) => allowed,
        }
    }

    fn exceeded(self) -> Fault {
        let text = match self {
            Self::Limit(deadline) => format!("exceeded the deadline of {deadline:?} (--deadline)"),
            // The figure is left out, because what remains of a caller's time differs from call to call.
            Self::CallersTimeout(_) => {
                "exceeded the caller's timeout, which is shorter than --deadline".to_owned()
            }
        };
        Fault::new(Cause::Deadline, text)
    }
}

/// Starts the clock, and makes whatever runs in the store fail once the deadline has passed.
pub(crate) fn impose<T>(store: &mut Store<T>, clock: Clock, deadline: Deadline) {
    let stopwatch = Stopwatch::start(clock);
    let mut returns = 0;
    store
        .fuel_async_yield_interval(Some(FUEL_PORTION))
        .expect("the engine counts fuel");
    store.call_hook(move |_, transition| {
        if matches!(transition, CallHook::CallingHost) {
            returns = (returns + 1) % RETURNS_PER_CHECK;
            if returns == 0 && stopwatch.has_passed(deadline.allowed()) {
                return Err(deadline.exceeded().into());
            }
        }
        Ok(())
    });
}

/// Runs a call to its end on this thread. The call is async because that gives it a stack of its own, and keeps
/// wasmtime-wasi from starting or re-entering a tokio runtime.
pub(crate) fn run_to_end<T>(
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let mut call = pin!(call);
    let woken = Arc::new(WakeFlag::default());
    let waker = Waker::from(woken.clone());
    let mut context = Context::from_waker(&waker);
    loop {
        if let Poll::Ready(result) = call.as_mut().poll(&mut context) {
            return result;
        }
        // A call that has only used up a portion of fuel wakes itself. Nothing else in the sandbox could ever wake one.
        let can_go_on = woken.0.swap(false, Ordering::Relaxed);
        if !can_go_on {
            let text = "waited for something that cannot happen in the sandbox";
            return Err(Fault::new(Cause::Sleep, text).into());
        }
    }
}

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
