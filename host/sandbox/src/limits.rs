//! What one call may use, and the meter that counts memory and tables against it.

use std::{fmt, time::Duration};

use crate::error::{Cause, Fault};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;

/// Bounds on a module and on each call to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// The size of the `.wasm` file (`--max-module-size`).
    pub module_bytes: u64,
    /// The compiler's resident memory (`--max-compile-memory`).
    pub compile_bytes: u64,
    /// The compiler's CPU time, on all cores together (`--max-compile-time`).
    pub compile_time: Duration,
    /// All of an instance's linear memories together (`--max-memory`).
    pub memory_bytes: u64,
    /// About one unit an instruction, so every machine reaches the same verdict (`--max-fuel`).
    pub fuel: u64,
    /// Time on the sandbox's [`Clock`](crate::Clock), for work that fuel undercounts (`--deadline`).
    pub deadline: Duration,
    /// The text of an answer (`--max-output`).
    pub output_bytes: u64,
    /// How much of stdout and stderr is kept; more is dropped, not an error (`--max-log`).
    pub log_bytes: u64,
    /// All of an instance's tables together (`--max-table-elements`).
    pub table_elements: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            // A Python module, interpreter included, is 18 MB.
            module_bytes: 32 * MIB,
            // Compiling it takes less than half of each.
            compile_bytes: 1024 * MIB,
            compile_time: Duration::from_secs(300),
            memory_bytes: 128 * MIB,
            // Well above what interpreted modules need for 100 deployments.
            fuel: 2_000_000_000,
            // Cluster API gives a whole hook 10 s.
            deadline: Duration::from_secs(2),
            output_bytes: 4 * MIB,
            log_bytes: 64 * KIB,
            // A large Go module has 13,000.
            table_elements: 100_000,
        }
    }
}

impl Limits {
    pub(crate) fn module_size_exceeded(&self) -> Fault {
        exceeded(
            Cause::ModuleSize,
            "module size",
            Size(self.module_bytes),
            "--max-module-size",
        )
    }

    pub(crate) fn compile_memory_exceeded(&self) -> Fault {
        exceeded(
            Cause::Compile,
            "compiler's memory",
            Size(self.compile_bytes),
            "--max-compile-memory",
        )
    }

    pub(crate) fn compile_time_exceeded(&self) -> Fault {
        exceeded(
            Cause::Compile,
            "compiler's CPU time",
            format_args!("{:?}", self.compile_time),
            "--max-compile-time",
        )
    }

    pub(crate) fn memory_exceeded(&self) -> Fault {
        exceeded(
            Cause::Memory,
            "memory",
            Size(self.memory_bytes),
            "--max-memory",
        )
    }

    pub(crate) fn fuel_exceeded(&self) -> Fault {
        exceeded(Cause::Fuel, "fuel", self.fuel, "--max-fuel")
    }

    pub(crate) fn output_exceeded(&self) -> Fault {
        exceeded(
            Cause::Output,
            "output",
            Size(self.output_bytes),
            "--max-output",
        )
    }

    pub(crate) fn tables_exceeded(&self) -> Fault {
        exceeded(
            Cause::Table,
            "table",
            format_args!("{} elements", self.table_elements),
            "--max-table-elements",
        )
    }

    /// The time that a call gets, and how to make the fault for overrunning it.
    pub(crate) fn time_allowed(
        &self,
        timeout: Option<Duration>,
    ) -> (Duration, impl Fn() -> Fault + use<>) {
        let (deadline, timeout) = (
            self.deadline,
            timeout.filter(|timeout| *timeout < self.deadline),
        );
        let text = move || match timeout {
            // The figure is left out: what remains of a caller's time differs from call to call.
            Some(_) => "exceeded the caller's timeout, which is shorter than --deadline".to_owned(),
            None => format!("exceeded the deadline of {deadline:?} (--deadline)"),
        };
        (timeout.unwrap_or(deadline), move || {
            Fault::new(Cause::Deadline, text())
        })
    }
}

fn exceeded(cause: Cause, limit: &str, value: impl fmt::Display, flag: &str) -> Fault {
    Fault::new(
        cause,
        format!("exceeded the {limit} limit of {value} ({flag})"),
    )
}

/// A number of bytes, in the largest unit that divides it.
pub(crate) struct Size(pub(crate) u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes @ MIB.. if bytes % MIB == 0 => write!(f, "{} MiB", bytes / MIB),
            bytes @ KIB.. if bytes % KIB == 0 => write!(f, "{} KiB", bytes / KIB),
            bytes => write!(f, "{bytes} bytes"),
        }
    }
}

/// Adds up an instance's memories and tables as they grow.
pub(crate) struct Meter {
    limits: Limits,
    pub(crate) memory_bytes: u64,
    table_elements: u64,
}

impl Meter {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            memory_bytes: 0,
            table_elements: 0,
        }
    }
}

// Passing a limit is an error, not a refusal: a refused guest aborts, which surfaces only as "unreachable".
impl wasmtime::ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        grow(
            &mut self.memory_bytes,
            self.limits.memory_bytes,
            current,
            desired,
            maximum,
        )
        .ok_or_else(|| self.limits.memory_exceeded().into())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        grow(
            &mut self.table_elements,
            self.limits.table_elements,
            current,
            desired,
            maximum,
        )
        .ok_or_else(|| self.limits.tables_exceeded().into())
    }
}

/// Whether the growth fits the maximum that the module declares itself; `None` if it passes our limit.
fn grow(
    total: &mut u64,
    limit: u64,
    current: usize,
    desired: usize,
    maximum: Option<usize>,
) -> Option<bool> {
    let grown = total
        .checked_add(desired.saturating_sub(current) as u64)
        .filter(|grown| *grown <= limit)?;
    let fits = maximum.is_none_or(|maximum| desired <= maximum);
    if fits {
        *total = grown;
    }
    Some(fits)
}
