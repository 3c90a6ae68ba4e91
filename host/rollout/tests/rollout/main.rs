//! Staged rollouts in a simulated fleet, and the rules for single Clusters.

mod calendar;
mod cluster;
mod evidence;
mod fleet;
mod policy;
mod records;
mod stories;
mod turns;
mod world;
