//! The subcommands.

mod check;
mod completions;
mod controller;
mod explain;
mod inspect;
mod new;
mod pack;
mod plan;
mod push;
mod render;
mod run_patch;
mod serve;
mod share;
mod status;
mod test;

use std::process::ExitCode;

/// The exit code when a `--fail-on` condition is met.
const CONDITION_MET: u8 = 3;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    RunPatch(run_patch::Args),
    Render(render::Args),
    Explain(explain::Args),
    Check(check::Args),
    Plan(plan::Args),
    Status(status::Args),
    New(new::Args),
    Test(test::Args),
    Inspect(inspect::Args),
    Pack(pack::Args),
    Push(push::Args),
    ShareVariables(share::Args),
    Serve(serve::Args),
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
            Self::ShareVariables(args) => args.run(),
            Self::Test(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::New(args) => args.run(),
            Self::Pack(args) => args.run(),
            Self::Push(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Controller(args) => args.run(),
        }
    }
}
