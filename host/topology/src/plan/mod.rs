//! From current to desired state.
//!
//! A [`Plan`] holds the writes of one reconciliation, as a list of [`Action`]s. A [`Forecast`] simulates one plan after
//! another until nothing changes, and sums up what happens to objects and machines. A [`Planner`] makes both.
//!
//! | File | Job |
//! |---|---|
//! | `planner` | Chooses names, and plans one reconciliation |
//! | `compare`, `same_spec` | Tell whether applying an object would change it |
//! | `conversion` | Brings an object that moves to another API version into that version |
//! | `staging`, `group_change` | Find the writes that can wait for a staged rollout, and take them out of a plan |
//! | `forecast` | Simulates reconciliations |
//! | `history` | Records the simulated writes |
//! | `net_change` | Compares an object before and after the simulation |
//! | `refusals` | Warns of updates that the kubeadm control plane would refuse |
//! | `blockers` | Allows for pauses and deferred upgrades, whose effects files do not show |

mod blockers;
mod compare;
mod conversion;
mod forecast;
mod group_change;
mod history;
mod net_change;
mod planner;
mod refusals;
mod same_spec;
mod staging;

use std::sync::Arc;

pub use compare::{Comparer, Difference, FieldComparer};
pub use forecast::{Circumstances, Forecast};
pub(crate) use group_change::WantedSpecs;
pub use group_change::{GroupChange, short_digest};
pub use net_change::ObjectChange;
pub use planner::Planner;
pub use same_spec::is_same_spec;
use serde_json::Value;

use crate::{Desired, Slot, UpgradeProgress};

/// The topology controller whose behaviour is planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// Patches first and renames afterwards, so patches see a new name only in the next reconciliation.
    Stock,
    /// Chooses names first and patches again until they settle.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    Create,
    Update,
    /// Creates the template under its new name. The old one is deleted when nothing uses it.
    Rotate,
    /// A worker's bootstrap and machine objects are deleted only when nothing uses them.
    Delete,
}

/// One write to the object in one slot.
#[derive(Clone, Debug)]
pub struct Action {
    pub slot: Slot,
    pub change: Change,
    /// The object as it is. It is `None` for [`Change::Create`].
    pub current: Option<Arc<Value>>,
    /// The body to apply, or `None` for [`Change::Delete`]. Its name may be taken already, by an object that an
    /// interrupted reconciliation created for this slot.
    pub desired: Option<Arc<Value>>,
    /// What the write changes. Only a [`Change::Update`] has it.
    pub difference: Option<Arc<Difference>>,
}

/// The writes of one reconciliation.
#[derive(Clone, Debug)]
pub struct Plan {
    /// In the order of execution. Slots without an action are unchanged. The Cluster's action holds only the fields
    /// that the topology sets: its two labels, its references and the upgrade step.
    pub actions: Vec<Action>,
    pub progress: UpgradeProgress,
    pub desired: Arc<Desired>,
}
