//! The `host` binary as a user runs it, with real modules and, for `plan --live`, a real API server.

mod accounting;
mod applying;
mod archive;
mod check;
mod diagnostics;
mod explain;
mod files;
mod git;
mod golden;
mod kubeconfigs;
mod live;
mod new;
mod pins;
mod plan;
mod recorded;
mod render;
mod repairs;
mod review;
mod run_patch;
mod session;
mod shared_variables;
mod trials;
mod usage;
