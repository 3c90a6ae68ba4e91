//! What a change does to many Clusters.
//!
//! A change is a set of objects laid over the stored ones. It has an old side and a new side.
//!
//! ```text
//! two sides ─┬─ Selection ─ Subjects ─ Comparison ─ Outcomes ─┬─ Ledger
//!            └─ Edits ────────────────────────────────────────┘
//! ```
//!
//! - A [`Selection`] finds the Clusters that the change can affect. Each is a [`Subject`], which holds the Cluster as
//!   it is on both sides.
//! - A [`Comparison`] holds the compiled [`Classes`] of both sides, and forecasts an [`Outcome`] for each Subject.
//! - [`Outcomes`] groups the Clusters that undergo the same change. Its [`Summary`] counts their machines, and may
//!   exceed a [`MachineLimit`].
//! - [`Edits`] lists every document that differs, and the [`Ledger`] gives each a [`Fate`]. A plan thus reports even
//!   the edits that no Outcome accounts for.
//! - [`Pruning`] says what the change deletes, by the [`Owners`] of the objects and by their annotations.
//! - [`Trials`] are Clusters that are made up from a class's schemas.
//! - A [`Mask`] hides [`Secrets`] in whatever is printed.
//!
//! The crate is pure and starts no threads. Callers spread the Clusters over their own.

mod apply;
mod cautions;
mod classes;
mod comparison;
mod edits;
mod grouping;
mod ledger;
mod masking;
mod owners;
mod pruning;
mod rebase;
mod references;
mod selection;
mod trials;
mod verdict;

pub use apply::carry_over;
pub use classes::{Classes, Compiled};
pub use comparison::{Comparison, Outcome, Repair};
pub use edits::{Action, Edit, Edits, FILE_KIND, HELM_CHART_KIND, Role, Shadowed, Unread};
pub use grouping::{ChangeHash, Examples};
pub use ledger::{Entry, Fate, Ledger};
pub use masking::{Mask, Secrets, TextKind};
pub use owners::{Owners, stored_owner};
pub use pruning::{Pruning, only_on_old_side};
pub use rebase::{Rebase, Rebases};
pub use selection::{Selection, Subject};
pub use trials::{Coverage, MAX_TRIALS, Trial, TrialCoverage, Trials, Tried, VersionHints};
pub use verdict::{MachineLimit, Outcomes, Summary};
