//! Staged rollouts: which Clusters of a class may replace machines now.
//!
//! All state is a [`Record`] in an annotation of each Cluster. Two functions move it on. [`advance`] looks at one
//! Cluster's plan and machines. [`schedule`] looks at the records of a whole class, and alone gives out places.
//!
//! ```text
//! Done ─ advance ─▶ Waiting ─ schedule ─▶ Admitted ─ advance ─▶ Rolling ─ advance ─▶ Done
//! ```

mod advance;
mod outlook;
mod policy;
mod record;
mod schedule;
mod standing;

pub use advance::{Look, advance};
pub use outlook::{Outlook, Wave};
pub use policy::{Malformed, Policy, ignored_by_stock, malformed_changes, wave_of};
pub use record::{Hold, Record, Revision, Rolling, Stage, class_revision};
pub use schedule::{Member, schedule};
pub use standing::{Standing, State};
