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
            // Compiling that module takes less than half of this memory and of this time.
            compile_bytes: 1024 * MIB,
            compile_time: Duration::from_secs(300),
            // Handlers that bring all of Cluster API's Go SDK need about 50 MiB for 100 deployments.
            memory_bytes: 128 * MIB,
            // Well above what interpreted modules need for 100 deployments.
            fuel: 2_000_000_000,
            // Cluster API gives a whole hook 10 s.
            deadline: Duration::from_secs(2),
            // An answer for ten deployments takes a few KiB, and the API server stores no object above 3 MiB.
            output_bytes: 4 * MIB,
            // This is about a thousand lines.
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
        let bytes = self.0;
        if bytes >= MIB && bytes.is_multiple_of(MIB) {
            write!(f, "{} MiB", bytes / MIB)
        } else if bytes >= KIB && bytes.is_multiple_of(KIB) {
            write!(f, "{} KiB", bytes / KIB)
        } else {
            write!(f, "{bytes} bytes")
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

// Passing our limit is an error that ends the call. If we only refused the growth, the module would abort, and the message
// would say no more than "unreachable". Passing the maximum that the module declares itself is an ordinary refusal.
impl wasmtime::ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = total_after_growth(self.memory_bytes, current, desired);
        let Some(total) = total.filter(|total| *total <= self.limits.memory_bytes) else {
            return Err(self.limits.memory_exceeded().into());
        };
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.memory_bytes = total;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = total_after_growth(self.table_elements, current, desired);
        let Some(total) = total.filter(|total| *total <= self.limits.table_elements) else {
            return Err(self.limits.tables_exceeded().into());
        };
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.table_elements = total;
        Ok(true)
    }
}

/// The total of all memories or all tables, once one of them has grown. `None` if that overflows.
fn total_after_growth(total: u64, current: usize, desired: usize) -> Option<u64> {
    total.checked_add(desired.saturating_sub(current) as u64)
}
