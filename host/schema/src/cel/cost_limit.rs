//! Bounds the time and memory that rules may take, the same on every machine.

use capi_budget::Budget;

use super::{Fault, Val};

/// What is left of Kubernetes' run-time cost limits for the rules on one value.
///
/// A step is about one unit of Kubernetes' cost: one operation, one list item or ten bytes of text.
pub(crate) struct CostLimit {
    left_for_expression: usize,
    left_for_value: usize,
    /// Each step also counts against the work limit of the whole Cluster or class.
    pub(super) budget: Budget,
}

impl CostLimit {
    /// Twice what Kubernetes allows, since the two counts differ a little.
    pub(crate) const PER_EXPRESSION: usize = 2_000_000;
    pub(crate) const PER_VALUE: usize = 10_000_000;
    /// Lists and maps that a rule builds are compared and dropped recursively, so their depth must be bounded.
    const MAX_NESTING: usize = 160;

    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            left_for_expression: Self::PER_EXPRESSION,
            left_for_value: Self::PER_VALUE,
            budget: budget.clone(),
        }
    }

    pub(crate) fn start_expression(&mut self) -> Result<(), Fault> {
        self.left_for_expression = Self::PER_EXPRESSION;
        self.budget.work(1)?;
        Ok(())
    }

    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        // Work beyond the expression's limit is never done, so the Cluster is not charged for it.
        self.budget.work(steps.min(self.left_for_expression))?;
        if steps > self.left_for_expression {
            return Err(Fault::OverLimit);
        }
        self.left_for_expression -= steps;
        if steps > self.left_for_value {
            return Err(Fault::OverLimit);
        }
        self.left_for_value -= steps;
        Ok(())
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / 10)
    }

    /// Charges for everything in a value. Parts that are shared count each time, as they could hide an exponential size.
    pub(super) fn spend_on(&mut self, value: &Val<'_>) -> Result<(), Fault> {
        self.spend_on_nested(value, Self::MAX_NESTING)
    }

    fn spend_on_nested(&mut self, value: &Val<'_>, levels: usize) -> Result<(), Fault> {
        let levels = levels.checked_sub(1).ok_or(Fault::OverLimit)?;
        match value {
            Val::Text(text) => self.spend_bytes(text.len()),
            Val::Bytes(bytes) => self.spend_bytes(bytes.len()),
            Val::Url(url) => self.spend_bytes(url.len()),
            Val::Optional(Some(inner)) => self.spend_on_nested(inner, levels),
            Val::List(items, _) => {
                self.spend(items.len())?;
                for item in items.iter() {
                    self.spend_on_nested(item, levels)?;
                }
                Ok(())
            }
            Val::Map(entries) => {
                for (key, item) in entries.iter() {
                    self.spend(1)?;
                    self.spend_on_nested(&key.to_val(), levels)?;
                    self.spend_on_nested(item, levels)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
