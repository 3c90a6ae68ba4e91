//! The work limit: what one Cluster or class may cost.

use capi_budget::Limits;

use super::size;

const WORK_LIMIT: &str = "Work limit";

#[derive(clap::Args)]
pub(crate) struct WorkLimitFlags {
    /// The most memory that patches, templates and schemas may use for one Cluster or class
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "320MiB", help_heading = WORK_LIMIT)]
    budget_memory: u64,
    /// The most steps that patches, templates, schemas and modules may take for one Cluster or class. A step is one
    /// operation, or 100 units of a module's fuel
    #[arg(long, value_name = "COUNT", default_value_t = Limits::default().steps, help_heading = WORK_LIMIT)]
    budget_steps: u64,
}

impl WorkLimitFlags {
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            memory_bytes: self.budget_memory,
            steps: self.budget_steps,
        }
    }
}
