//! The exit code of a command that did its work and found what the user asked it to fail on.

use std::process::ExitCode;

use capi_topology::Severity;

use crate::print::{self, Reporter};

/// The exit code when a gate is met, such as a `--fail-on` condition.
pub(super) const CONDITION_MET: u8 = 3;

/// The value of `--fail-on` for the commands that can only find warnings.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Condition {
    Warning,
}

impl Condition {
    pub(super) fn exit_code(fail_on: Option<Self>, reporter: &Reporter) -> ExitCode {
        if fail_on.is_none() || !reporter.has(Severity::Warning) {
            return ExitCode::SUCCESS;
        }
        let warnings = print::count(reporter.all(Severity::Warning).count(), "warning");
        print::aside(&format!("--fail-on warning is met by {warnings}."));
        CONDITION_MET.into()
    }
}
