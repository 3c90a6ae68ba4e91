//! Reads a Cluster's current state and applies its plan.
