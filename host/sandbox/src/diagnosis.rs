//! What to say when a call ends badly.

use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{
    engine::STACK_BYTES,
    error::{Cause, Fault},
    limits::{Limits, Size},
    log::Log,
};

/// A module chooses the names of its functions, so they could be of any length.
const MAX_FUNCTION_NAME_BYTES: usize = 512;

/// The fault behind wasmtime's error, with the module's log and, where it helps, its stack.
pub(crate) fn diagnose(error: &wasmtime::Error, limits: &Limits, log: &Log) -> Fault {
    let fault = fault_of(error, limits, log);
    let mut text = log.text();
    if fault.deserves_stack()
        && let Some(backtrace) = error.downcast_ref::<WasmBacktrace>()
    {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&stack(backtrace));
    }
    fault.with_log(text)
}

fn fault_of(error: &wasmtime::Error, limits: &Limits, log: &Log) -> Fault {
    // Our own limits stop a call with a ready fault.
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    if let Some(I32Exit(status)) = error.downcast_ref() {
        // Go exits when it panics.
        if let Some(panic) = panic_in(log) {
            return panic;
        }
        let how = if *status == 0 {
            "a success"
        } else {
            "a failure"
        };
        let text = format!("exited with {how} status instead of returning an answer");
        return Fault::new(Cause::Exit, text);
    }
    let root_cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => limits.fuel_exceeded(),
        Some(Trap::StackOverflow) => {
            let size = Size(STACK_BYTES as u64);
            let text = format!("overflowed its stack of {size}: its recursion is too deep");
            Fault::new(Cause::Stack, text)
        }
        // Compilers keep a second stack in linear memory, below everything else, and overflow it first.
        Some(Trap::MemoryOutOfBounds) => Fault::new(
            Cause::Trap,
            "crashed: out of bounds memory access (a stack overflow or a bad pointer)",
        ),
        Some(_) => {
            // Rust traps when it panics.
            if let Some(panic) = panic_in(log) {
                return panic;
            }
            let trap = root_cause.trim_start_matches("wasm trap: ");
            Fault::new(Cause::Trap, format!("crashed: {trap}"))
        }
        // wasmtime keeps this error's type private, so only its text tells.
        None if root_cause.contains("fuel allocated for hostcalls") => limits.output_exceeded(),
        None => Fault::new(
            Cause::Trap,
            format!("broke the rules of the component model: {root_cause}"),
        ),
    }
}

fn panic_in(log: &Log) -> Option<Fault> {
    let message = log.panic_message()?;
    Some(Fault::new(Cause::Panic, format!("panicked: {message}")))
}

fn stack(backtrace: &WasmBacktrace) -> String {
    let mut text = "[the stack, innermost call first]\n".to_owned();
    for frame in backtrace.frames() {
        let line = match frame.func_name() {
            Some(name) => {
                let name = &name[..name.floor_char_boundary(MAX_FUNCTION_NAME_BYTES)];
                format!("  {:#}\n", rustc_demangle::demangle(name))
            }
            None => format!(
                "  function {} (its name was stripped)\n",
                frame.func_index()
            ),
        };
        text.push_str(&line);
    }
    text
}
