//! From current to desired state. A [`Plan`] is one reconciliation; a [`Forecast`] runs them until nothing changes.

mod compare;
mod forecast;
mod history;
mod holds;
mod pass;
mod staging;

use std::sync::Arc;

pub use compare::{Comparer, Difference, FieldComparer, is_same_template};
pub use forecast::{Circumstances, Forecast, ObjectChange};
pub use pass::Planner;
use serde_json::Value;

use crate::{Desired, Slot, UpgradeProgress};

/// Whose behaviour to plan.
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
    /// Create the template under its new name. The old one goes when nothing uses it.
    Rotate,
    /// A worker's bootstrap and machine objects go only when nothing uses them.
    Delete,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub slot: Slot,
    pub change: Change,
    /// `None` for [`Change::Create`].
    pub current: Option<Arc<Value>>,
    /// The body to apply; `None` for [`Change::Delete`]. A new name may already hold an interrupted attempt.
    pub desired: Option<Arc<Value>>,
    /// For [`Change::Update`].
    pub difference: Option<Arc<Difference>>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// In the order of execution. Slots without an action are unchanged. The Cluster's action holds only the fields
    /// that the topology sets: its two labels, its references and the upgrade step.
    pub actions: Vec<Action>,
    pub progress: UpgradeProgress,
    pub desired: Arc<Desired>,
}
