//! The `host` binary as a user runs it, with real modules and, for `plan --live`, a real API server.

mod applying;
mod explain;
mod files;
mod golden;
mod live;
mod new;
mod plan;
mod recorded;
mod render;
mod run_patch;
mod session;
mod usage;
