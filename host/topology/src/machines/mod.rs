//! What the controllers of control planes and workers do to machines once the topology has written their spec.
//!
//! A group's machines are divided into [`Batch`]es that were made from the same spec. They are read from Machines and
//! MachineSets, or assumed from the spec when there are none to read. A [`Write`] gives the group a new spec, which may
//! make a batch outdated. Replacing outdated machines is a [`Rollout`], and a [`Turnover`] sums up a whole Cluster.
//!
//! | File | Job |
//! |---|---|
//! | `batch` | Reads or assumes the batches |
//! | `rules`, `kubeadm`, `reason` | Say whether a batch is outdated, and why |
//! | `providers` | Says the same for the control planes of other providers |
//! | `replicas`, `count` | Say how many machines a group has |
//! | `replay`, `trigger` | Find the rollouts that one group's writes start, and what sets them off |
//! | `turnover` | Sums up all groups |
//! | `status` | Tells how far the real machines have got |

mod batch;
mod count;
pub(crate) mod kubeadm;
mod providers;
pub(crate) mod reason;
mod replay;
mod replicas;
mod rules;
mod status;
mod trigger;
mod turnover;

use batch::Batch;
pub(crate) use batch::by_group;
pub use count::Count;
pub use providers::fixed_fields_of_editable;
pub(crate) use replay::{Moment, Write};
pub(crate) use rules::keeps_outdated;
pub use status::{Evidence, GroupStatus, MachineState, MachineStatus};
pub use trigger::Trigger;
pub use turnover::{Doubt, Outdated, Resize, Rollout, Turnover};
pub(crate) use turnover::{PossibleRollout, TurnoverInput};
