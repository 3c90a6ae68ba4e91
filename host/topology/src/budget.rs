//! What the engine's own steps cost, and the refusal when a budget is spent.

use capi_budget::{Budget, Exceeded};
use capi_hooks::{Failure, Fuel};

use crate::{Code, Diagnostic};

/// Starting a module, or a round trip to an extension.
const CALL_STEPS: usize = 20_000;
/// A call that fails tells nothing of its cost, and may have run to its limit.
const FAILED_CALL_STEPS: usize = 5_000_000;

pub(crate) fn pay_for_call(
    budget: &Budget,
    outcome: Result<Fuel, &Failure>,
) -> Result<(), Exceeded> {
    budget.work(CALL_STEPS)?;
    outcome.map_or_else(|_| budget.work(FAILED_CALL_STEPS), |fuel| budget.burn(fuel))
}

/// The message reads on from whatever spent the last of it.
pub(crate) fn refusal(limit: Exceeded, owner: &str) -> Diagnostic {
    Code::OverBudget.error(format!(" takes this {owner} past {limit}"))
}

/// For code that gives up. Whoever owns the budget reports a [`refusal`] instead.
impl From<Exceeded> for Diagnostic {
    fn from(limit: Exceeded) -> Self {
        Code::OverBudget.error(format!("it passes {limit}"))
    }
}
