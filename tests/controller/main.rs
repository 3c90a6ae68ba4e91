//! `host controller` on a real API server. The tests play the providers, and Cluster API's other controllers.

mod classes;
mod conformance;
mod creation;
mod deploy;
mod endpoint;
mod interruptions;
mod lifecycle;
mod live;
mod monitoring;
mod operation;
mod played_stock;
mod pools;
mod refusals;
mod releases;
mod rotation;
mod stage_evidence;
mod stages;
mod stale_calls;
mod support;
mod takeover;
mod updates;
mod upgrades;
