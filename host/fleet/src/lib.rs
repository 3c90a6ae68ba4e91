//! What a change does to many Clusters. Pure, and it starts no threads: callers spread the Clusters over theirs.
//!
//! A change is a set of objects laid over the stored ones. A [`Selection`] finds its [`Subject`]s, the Clusters that it
//! can affect. A [`Comparison`] of the two sides' [`Classes`] gives an [`Outcome`] for each, and [`Outcomes`] groups
//! those, sums them up and gives the verdict.

#![expect(clippy::result_large_err, reason = "a diagnostic ends the work, and is returned far too seldom to box")]

mod apply;
mod cautions;
mod classes;
mod comparison;
mod grouping;
mod selection;
mod verdict;

pub use apply::carry_over;
pub use classes::{Classes, Compiled};
pub use comparison::{Comparison, Outcome};
pub use grouping::Examples;
pub use selection::{Selection, Subject};
pub use verdict::{Outcomes, Summary};
