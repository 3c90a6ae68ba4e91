//! What a change does to many Clusters. Pure, and it starts no threads: callers spread the Clusters over theirs.
//!
//! A change is a set of objects laid over the stored ones. A [`Selection`] finds its [`Subject`]s, the Clusters that it
//! can affect. A [`Comparison`] of the two sides' [`Classes`] gives an [`Outcome`] for each, and [`Outcomes`] groups
//! those and sums them up. Apart from that, [`Edits`] finds every document that differs, and the [`Ledger`] says what
//! became of each, so that nothing is left out in silence. [`Trials`] are Clusters made up from a class alone.

mod apply;
mod cautions;
mod classes;
mod comparison;
mod edits;
mod grouping;
mod ledger;
mod masking;
mod pruning;
mod rebase;
mod references;
mod selection;
mod trials;
mod verdict;

pub use apply::carry_over;
pub use classes::{Classes, Compiled};
pub use comparison::{Comparison, Outcome, Repair};
pub use edits::{Action, Edit, Edits, FILE_KIND, HELM_CHART_KIND, Shadowed};
pub use grouping::Examples;
pub use ledger::{Entry, Fate, Ledger};
pub use masking::{Mask, Secrets, TextKind};
pub use pruning::{Pruning, only_on_old_side};
pub use rebase::{Rebase, Rebases};
pub use selection::{Selection, Subject};
pub use trials::{Coverage, MAX_TRIALS, Trial, TrialCoverage, Trials, Tried, VersionHints};
pub use verdict::{Budget, Outcomes, Summary};
