//! Enforces the *work limit*: what one Cluster or class may cost the host in patches, copies, templates, schemas and
//! module calls together.
//!
//! # Data model
//!
//! - [`Limits`] is the work limit as the operator sets it, in bytes of memory and in steps.
//! - A [`Budget`] is what is left of the work limit for one Cluster or class. Code charges it as it works.
//! - [`Exceeded`] says which of the two limits was passed.
//! - The [`weight`] of a JSON value is the memory that is charged for it.
//!
//! A budget never counts time, so every machine reaches the same verdict. Memory that is freed is not refunded.
//!
//! Once a limit is passed, every later charge fails too. Code that has no way to return the error may therefore just
//! stop, and the owner of the budget learns of it from [`Budget::check`].

mod weight;

use std::{cell::Cell, rc::Rc};

use serde_json::Value;

pub use weight::{VALUE_BYTES, entry_weight, nests_within, values_in, weight, weight_of_json};

/// Copying, comparing or scanning this many bytes takes about as long as one step.
pub const BYTES_PER_STEP: usize = 32;
/// A module uses about this much fuel in the time of one step.
const FUEL_PER_STEP: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The total [`weight`] of all the values that are created.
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

/// What is left of the work limit. Clones share one balance, and the default budget is unlimited.
#[derive(Clone, Debug, Default)]
pub struct Budget(Option<Rc<Meter>>);

#[derive(Debug)]
struct Meter {
    limits: Limits,
    spent_bytes: Cell<u64>,
    spent_steps: Cell<u64>,
}

impl Meter {
    fn check(&self) -> Result<(), Exceeded> {
        if self.spent_bytes.get() > self.limits.memory_bytes {
            return Err(Exceeded::Memory(self.limits.memory_bytes));
        }
        if self.spent_steps.get() > self.limits.steps {
            return Err(Exceeded::Work(self.limits.steps));
        }
        Ok(())
    }
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self(Some(Rc::new(Meter {
            limits,
            spent_bytes: Cell::new(0),
            spent_steps: Cell::new(0),
        })))
    }

    /// Charges for this many steps.
    pub fn work(&self, steps: usize) -> Result<(), Exceeded> {
        self.spend(0, steps as u64)
    }

    /// Charges for scanning this many bytes.
    pub fn read(&self, bytes: usize) -> Result<(), Exceeded> {
        self.work(1 + bytes / BYTES_PER_STEP)
    }

    /// Charges for this much memory, and for the steps that it takes to fill it.
    pub fn keep(&self, bytes: usize) -> Result<(), Exceeded> {
        self.spend(bytes as u64, (bytes / BYTES_PER_STEP) as u64)
    }

    /// Charges for a copy of `value` before making it. An unlimited budget skips the weighing.
    pub fn copy(&self, value: &Value) -> Result<Value, Exceeded> {
        if self.0.is_some() {
            self.keep(weight(value))?;
        }
        Ok(value.clone())
    }

    /// Charges for the fuel that a module has used.
    pub fn burn(&self, fuel: u64) -> Result<(), Exceeded> {
        self.spend(0, fuel / FUEL_PER_STEP)
    }

    /// The memory that has been charged so far.
    pub fn memory_bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |meter| meter.spent_bytes.get())
    }

    /// Fails if an earlier charge has passed a limit.
    pub fn check(&self) -> Result<(), Exceeded> {
        self.spend(0, 0)
    }

    fn spend(&self, bytes: u64, steps: u64) -> Result<(), Exceeded> {
        let Some(meter) = &self.0 else { return Ok(()) };
        // Nothing more is counted once a limit is passed, so every error names the limit that was passed first.
        meter.check()?;
        meter
            .spent_bytes
            .update(|spent| spent.saturating_add(bytes));
        meter
            .spent_steps
            .update(|spent| spent.saturating_add(steps));
        meter.check()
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
