//! The reasons for a rollout that are used in more than one place. Users read them in a plan.

pub(crate) const VERSION: &str = "version";
pub(crate) const LIFTED: &str = "OnDelete or a pause is lifted";
pub(super) const ROLLOUT_AFTER: &str = "rollout.after";
pub(super) const ROLLOUT_BEFORE: &str = "rollout.before";
