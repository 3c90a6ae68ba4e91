//! One reconciler for each kind of [`Job`](crate::job::Job).

pub(crate) mod class;
pub(crate) mod cluster;
pub(crate) mod rollout;
