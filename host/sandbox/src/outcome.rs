//! What a call gives when it succeeds.

use std::time::Duration;

/// An answer, with what the call that first gave it cost and printed.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    pub value: T,
    pub usage: Usage,
    pub log: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// From instantiating to the answer. Waiting for other calls is left out.
    pub time: Duration,
    pub fuel: u64,
    /// The size that the instance's memories reached.
    pub memory_bytes: u64,
    /// The fuel for asking the module, before the call, which templates it wants.
    pub describing_fuel: u64,
}

impl Usage {
    pub fn all_fuel(&self) -> u64 {
        self.fuel.saturating_add(self.describing_fuel)
    }
}
