//! The command line: flags, and all printing.
//!
//! An offline command passes its data through these types:
//!
//! ```text
//! paths ─ read ─── Input ─┬─ Renderer ─ Rendered ─ render, explain, check
//!                         ├─ StandIn ── Run ────── run-patch, test
//!                         └─ two sides ─ Report ── plan
//! ```
//!
//! - An `Input` holds the objects that `capi_manifests` has read, and its `Sources` give the file and line of any field.
//! - A `Rendered` is one Cluster with the objects that it has and those that it should have.
//! - A `StandIn` puts one module into a class's patches, and a `Run` is one call to that module.
//! - A `Report` is a whole plan, which the files in `plan/` print as text, JSON or Markdown.
//! - A `Reporter` goes along with each step. It collects the errors and warnings, masks secrets in them, and prints
//!   each cause once.
//!
//! `commands/` has a file for each subcommand, and `flags/` has the groups of flags that several of them take.

mod commands;
mod flags;
mod golden;
mod input;
mod parallel;
mod pin;
mod plan;
mod print;
mod renderer;
mod sharing;
mod stand_in;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::commands::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The definition of every command and flag, from which the command reference is generated.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    // The sandbox compiles a module in a child process, which is this same program.
    if let Some(code) = capi_sandbox::compile_if_asked() {
        return code;
    }
    match Cli::parse().command.run() {
        Ok(code) => code,
        Err(error) => print::report_error(&error),
    }
}
