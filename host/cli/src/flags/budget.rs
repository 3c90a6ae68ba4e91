//! What one Cluster or class may cost.

use capi_budget::Limits;

use super::size;

const BUDGET: &str = "Budget for each Cluster";

#[derive(clap::Args)]
pub(crate) struct BudgetFlags {
    /// Memory for all that patches, templates and schemas make
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "320MiB", help_heading = BUDGET)]
    budget_memory: u64,
    /// Work for them and for modules. A step is one operation, or 100 units of fuel
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().steps, help_heading = BUDGET)]
    budget_steps: u64,
}

impl BudgetFlags {
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            memory_bytes: self.budget_memory,
            steps: self.budget_steps,
        }
    }
}
