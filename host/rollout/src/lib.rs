//! Staged rollouts: which Clusters of a class may replace machines now. It takes values and returns values.
//!
//! # Data model
//!
//! - A [`Policy`] is what a class and a Cluster ask for: how many *places* there are, how long a Cluster soaks, and
//!   whether it needs approval or keeps to a [`Calendar`].
//! - A [`Revision`] names one state of a class, its templates and its modules.
//! - A [`Record`] is the only state. Each Cluster has one in an annotation, with its [`Stage`].
//! - A [`Member`] is a typed view of one Cluster: its wave, its record and the conditions behind its [`Health`].
//! - An [`Observation`] is what one reconciliation of a Cluster has found, with the [`Change`] that can wait.
//! - Beside stock, an observation is made from a [`CallSummary`], which a [`Wake`] asks for.
//!
//! ```text
//! Observation ─▶ transition ─▶ Record ─▶ gates ─▶ schedule ─▶ Record
//!                one Cluster             all Clusters of a class
//! ```
//!
//! [`transition`] moves one Cluster's record on. [`Gates`] says of each Cluster whether later waves may go past it, and
//! [`schedule`] gives out the places. A Cluster may write only what its stored record has released, which it does only in
//! [`Stage::Rolling`]. [`Clearance`] answers that question. docs/rollouts.md has a picture of the stages.
//!
//! Nothing here reads missing information as good news. Where there is no evidence, the rollout waits.

mod calendar;
mod change;
mod clearance;
mod gates;
mod health;
mod hold_patch;
mod member;
mod observation;
mod outlook;
mod policy;
mod progress;
mod record;
mod record_v2;
mod revision;
mod schedule;
mod standing;
mod stock_call;
mod transition;
mod turn;

pub use calendar::Calendar;
pub use change::{Change, Upgrade};
pub use clearance::Clearance;
pub use gates::{Gates, Verdict};
pub use health::{Health, Shortage, Trouble};
pub use hold_patch::{HoldPatch, ignored_by_stock};
pub use member::Member;
pub use observation::{Observation, Planned};
pub use outlook::{Affected, Gate, Outlook, Unstaged, Wave};
pub use policy::{Malformed, Policy, malformed_changes, wave_of};
pub use progress::Progress;
pub use record::{Hold, Record, Stage};
pub use revision::{Revision, class_revision, cluster_revision};
pub use schedule::schedule;
pub use standing::{Standing, State};
pub use stock_call::{CallSummary, ClassGeneration, Wake};
pub use transition::{next_deadline, transition};
