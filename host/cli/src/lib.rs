//! The command line: a file for each subcommand, and all printing.

mod commands;
mod flags;
mod git;
mod golden;
mod input;
mod parallel;
mod pin;
mod plan;
mod print;
mod renderer;
mod stand_in;
mod watch;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  host new my-patch --lang go
  host run-patch my_patch.wasm -f class.yaml -f cluster.yaml
  host check -f class.yaml
  host plan -f class.yaml --live --cluster-api 1.14

Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 a --fail-on condition or a budget was met.";

/// Patch Cluster API topologies with WebAssembly modules.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

pub fn main() -> ExitCode {
    capi_sandbox::compile_if_asked().unwrap_or_else(|| {
        Cli::parse()
            .command
            .run()
            .unwrap_or_else(|error| report(&error))
    })
}

/// Prints an error, unless it has been printed.
fn report(error: &anyhow::Error) -> ExitCode {
    if !error.is::<print::Refused>() {
        let text = print::Reporter::default().masked(&format!("{error:#}"));
        print::aside(&format!(
            "{} {}",
            print::paint(print::RED.bold(), "error:"),
            print::plain(&text)
        ));
        print::github::annotate("error", &[], &text);
    }
    ExitCode::FAILURE
}
