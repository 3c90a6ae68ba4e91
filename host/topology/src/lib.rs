//! Computes a Cluster's desired topology and plans the way to it.
