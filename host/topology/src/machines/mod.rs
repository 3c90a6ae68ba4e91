//! What the controllers of control planes and workers do to machines once the topology has written their spec.
//!
//! A group's machines are [`Batch`]es, read from Machines and MachineSets or assumed from the spec. `rules` is the
//! table that says when a batch is outdated, `play` holds each write against it, and `turnover` sums up.
//! `status` tells how far the real machines have got.

mod batch;
mod count;
pub(crate) mod kubeadm;
mod play;
mod replicas;
mod rules;
mod status;
mod trigger;
mod turnover;

use batch::Batch;
pub use count::Count;
pub(crate) use rules::{LIFTED, VERSION, keeps_outdated};
pub use status::{Evidence, GroupStatus, MachineState, MachineStatus};
pub use trigger::Trigger;
pub(crate) use turnover::Write;
pub use turnover::{Doubt, Outdated, Resize, Rollout, Turnover};
