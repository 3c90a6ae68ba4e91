//! What the engine's own steps cost, and the refusal when a budget is spent.

use capi_budget::{Budget, Exceeded};
use capi_hooks::{Failure, Fuel};

use crate::{Code, Diagnostic};

/// The cost of starting a module, or of a round trip to an extension.
const CALL_STEPS: usize = 20_000;
/// A call that fails tells nothing of its cost, and may have run to its limit.
const FAILED_CALL_STEPS: usize = 5_000_000;

pub(crate) fn pay_for_call(
    budget: &Budget,
    outcome: Result<Fuel, &Failure>,
) -> Result<(), Exceeded> {
    budget.work(CALL_STEPS)?;
    match outcome {
        Ok(fuel) => budget.burn(fuel),
        Err(_) => budget.work(FAILED_CALL_STEPS),
    }
}

/// The error for a spent budget. `owner` is "Cluster" or "class". The message has no subject, so the caller must put
/// whatever spent the last of the budget before it.
pub(crate) fn refusal(limit: Exceeded, owner: &str) -> Diagnostic {
    Code::OverBudget.error(format!(" takes this {owner} past {limit}"))
}

/// This lets `?` stop the work. Users do not see this error, as the budget's owner reports a [`refusal`] in its place.
impl From<Exceeded> for Diagnostic {
    fn from(limit: Exceeded) -> Self {
        Code::OverBudget.error(format!("it passes {limit}"))
    }
}
