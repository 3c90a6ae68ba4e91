//! What one Cluster or class may cost the host, whatever the source: patches, copies, templates, schemas and modules.
//!
//! A [`Budget`] counts bytes and steps, never time, so every machine reaches the same verdict. Memory is never given
//! back. Once spent, a budget stays spent: code that pays may simply stop, and leave the error to whoever made it.

mod weight;

use std::{cell::Cell, rc::Rc};

use serde_json::Value;

pub use weight::{VALUE_BYTES, entry_weight, nests_within, values_in, weight, weight_of_json};

/// About what a step takes to copy, compare or scan.
pub const BYTES_PER_STEP: usize = 32;
/// About what a module gets through in the time of a step.
const FUEL_PER_STEP: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// All the values that are made, as they lie in memory.
    pub memory_bytes: u64,
    /// A step visits one value or runs one operation, in some tens of nanoseconds.
    pub steps: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: 320 << 20,
            steps: 100_000_000,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("the memory limit of {} MiB (--budget-memory)", *.0 as f64 / f64::from(1 << 20))]
    Memory(u64),
    #[error("the work limit of {0} steps (--budget-steps)")]
    Work(u64),
}

/// Clones spend from the same budget. The default one has no limit.
#[derive(Clone, Debug, Default)]
pub struct Budget(Option<Rc<Meter>>);

#[derive(Debug)]
struct Meter {
    limits: Limits,
    memory_bytes: Cell<u64>,
    steps: Cell<u64>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self(Some(Rc::new(Meter {
            limits,
            memory_bytes: Cell::new(0),
            steps: Cell::new(0),
        })))
    }

    pub fn work(&self, steps: usize) -> Result<(), Exceeded> {
        self.spend(0, steps as u64)
    }

    /// Pays for going over so many bytes.
    pub fn read(&self, bytes: usize) -> Result<(), Exceeded> {
        self.work(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for memory, and for filling it.
    pub fn keep(&self, bytes: usize) -> Result<(), Exceeded> {
        self.spend(bytes as u64, (bytes / BYTES_PER_STEP) as u64)
    }

    /// A copy, if it can be paid for.
    pub fn copy(&self, value: &Value) -> Result<Value, Exceeded> {
        if self.0.is_some() {
            self.keep(weight(value))?;
        }
        Ok(value.clone())
    }

    pub fn burn(&self, fuel: u64) -> Result<(), Exceeded> {
        self.spend(0, fuel / FUEL_PER_STEP)
    }

    /// What has been kept so far.
    pub fn memory_bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |meter| meter.memory_bytes.get())
    }

    pub fn check(&self) -> Result<(), Exceeded> {
        self.spend(0, 0)
    }

    fn spend(&self, bytes: u64, steps: u64) -> Result<(), Exceeded> {
        let Some(meter) = &self.0 else { return Ok(()) };
        let verdict = || match meter.limits {
            Limits { memory_bytes, .. } if meter.memory_bytes.get() > memory_bytes => {
                Err(Exceeded::Memory(memory_bytes))
            }
            Limits { steps, .. } if meter.steps.get() > steps => Err(Exceeded::Work(steps)),
            _ => Ok(()),
        };
        // The limit that was passed first stays the one that is named.
        verdict()?;
        meter
            .memory_bytes
            .update(|spent| spent.saturating_add(bytes));
        meter.steps.update(|spent| spent.saturating_add(steps));
        verdict()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_share_one_budget_which_stays_spent_by_the_first_limit() {
        let budget = Budget::new(Limits {
            memory_bytes: 1000,
            steps: 100,
        });
        assert_eq!(budget.clone().work(100), Ok(()));
        assert_eq!(budget.work(1), Err(Exceeded::Work(100)));
        assert_eq!(budget.keep(usize::MAX), Err(Exceeded::Work(100)));
        assert_eq!(Budget::default().keep(usize::MAX), Ok(()));
    }
}
