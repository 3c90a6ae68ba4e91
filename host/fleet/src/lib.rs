//! What a change does to many Clusters. Pure, and it starts no threads: callers spread the Clusters over theirs.
//!
//! A change is a set of objects laid over the stored ones. A [`Selection`] finds its [`Subject`]s, the Clusters that it
//! can affect. A [`Comparison`] of the two sides' [`Classes`] gives an [`Outcome`] for each, and [`Outcomes`] groups
//! those, sums them up and gives the verdict. [`Trials`] are Clusters made up from a class alone.
//! [`rollout`] decides which Clusters may replace machines now.

mod apply;
mod cautions;
mod classes;
mod comparison;
mod grouping;
mod masking;
mod pruning;
pub mod rollout;
mod selection;
mod trials;
mod verdict;

pub use apply::carry_over;
pub use classes::{Classes, Compiled};
pub use comparison::{Comparison, Outcome};
pub use grouping::Examples;
pub use masking::{Mask, Secrets, TextKind};
pub use pruning::{only_on_old_side, still_used};
pub use selection::{Selection, Subject};
pub use trials::{Coverage, MAX_TRIALS, Trial, Trials, Tried};
pub use verdict::{Budget, Outcomes, Summary};
