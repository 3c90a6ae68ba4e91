//! The reasons for a rollout that are used in more than one place. Users read them in a plan.

pub(crate) const VERSION: &str = "version";
pub(crate) const LIFTED: &str = "OnDelete or a pause is lifted";
pub(super) const ROLLOUT_AFTER: &str = "rollout.after";
pub(super) const ROLLOUT_BEFORE: &str = "rollout.before";
pub(super) const FAILURE_DOMAIN: &str = "failure domain";
pub(super) const FAILURE_DOMAINS: &str = "failure domains";

/// Those that come from the topology's settings, and not from a template.
pub(super) const SETTINGS: [&str; 3] = [FAILURE_DOMAIN, FAILURE_DOMAINS, ROLLOUT_AFTER];
