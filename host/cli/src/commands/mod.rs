//! The subcommands.

mod approve;
mod check;
mod completions;
mod controller;
mod exit_code;
mod explain;
mod inspect;
mod new;
mod pack;
mod plan;
mod push;
mod render;
mod rollouts;
mod run_patch;
mod serve;
mod share;
mod status;
mod test;

use std::process::ExitCode;

use clap::CommandFactory;

const EXAMPLES: &str = "\
Examples:
  host new my-patch --lang go
  host run-patch my_patch.wasm -f class.yaml -f cluster.yaml
  host check -f class.yaml
  host plan -f class.yaml --live --cluster-api 1.14

The exit code is 0 if the command did its work, 1 if it failed or refused its input, and 2 for wrong usage. It is 3 if \
the command found what you asked it to fail on, as with --fail-on or the machine limit of --max-machines.";

/// Patch Cluster API topologies with WebAssembly modules.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    RunPatch(run_patch::Args),
    Render(render::Args),
    Explain(explain::Args),
    Check(check::Args),
    Plan(Box<plan::Args>),
    Status(status::Args),
    Approve(approve::Args),
    New(new::Args),
    Test(test::Args),
    Inspect(inspect::Args),
    Pack(pack::Args),
    Push(push::Args),
    ShareVariables(share::Args),
    Serve(serve::Args),
    Rollouts(rollouts::Args),
    Controller(controller::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::RunPatch(args) => args.run(),
            Self::Render(args) => args.run(),
            Self::Explain(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Status(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::ShareVariables(args) => args.run(),
            Self::Test(args) => args.run(),
            Self::Completions(args) => args.run(Cli::command()),
            Self::Inspect(args) => args.run(),
            Self::New(args) => args.run(),
            Self::Pack(args) => args.run(),
            Self::Push(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Rollouts(args) => args.run(),
            Self::Controller(args) => args.run(),
        }
    }
}
