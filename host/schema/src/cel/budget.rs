//! Bounds the time and memory that rules may take, the same on every machine.

use super::{Fault, Val};

/// Work left. A step is about one unit of Kubernetes' run-time cost: one operation, one list item
/// or ten bytes of text.
pub(crate) struct Budget {
    expression: usize,
    value: usize,
    /// That of the whole Cluster or class.
    pub(super) whole: capi_budget::Budget,
}

impl Budget {
    /// Twice what Kubernetes allows, since the two counts differ a little.
    pub(crate) const PER_EXPRESSION: usize = 2_000_000;
    pub(crate) const PER_VALUE: usize = 10_000_000;
    /// Lists and maps that a rule builds are compared and dropped recursively.
    const MAX_NESTING: usize = 160;

    pub(crate) fn new(whole: &capi_budget::Budget) -> Self {
        Self {
            expression: Self::PER_EXPRESSION,
            value: Self::PER_VALUE,
            whole: whole.clone(),
        }
    }

    pub(crate) fn start_expression(&mut self) -> Result<(), Fault> {
        self.expression = Self::PER_EXPRESSION;
        self.whole.work(1).or(Err(Fault::OverBudget))
    }

    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.whole
            .work(steps.min(self.expression))
            .or(Err(Fault::OverBudget))?;
        self.expression = self
            .expression
            .checked_sub(steps)
            .ok_or(Fault::OverBudget)?;
        self.value = self.value.checked_sub(steps).ok_or(Fault::OverBudget)?;
        Ok(())
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spend(bytes / 10)
    }

    /// Pays for all of a value, so that sharing cannot hide an exponential size.
    pub(super) fn weigh(&mut self, value: &Val<'_>) -> Result<(), Fault> {
        self.weigh_within(value, Self::MAX_NESTING)
    }

    fn weigh_within(&mut self, value: &Val<'_>, levels: usize) -> Result<(), Fault> {
        let levels = levels.checked_sub(1).ok_or(Fault::OverBudget)?;
        match value {
            Val::Text(text) => self.spend_bytes(text.len()),
            Val::Bytes(bytes) => self.spend_bytes(bytes.len()),
            Val::Url(url) => self.spend_bytes(url.len()),
            Val::Optional(Some(inner)) => self.weigh_within(inner, levels),
            Val::List(items, _) => {
                self.spend(items.len())?;
                items
                    .iter()
                    .try_for_each(|item| self.weigh_within(item, levels))
            }
            Val::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                self.spend(1)?;
                self.weigh_within(&key.to_val(), levels)?;
                self.weigh_within(item, levels)
            }),
            _ => Ok(()),
        }
    }
}
