//! `host plan`: what a change does to a fleet, before it is applied.

mod args;
mod base;
mod forecasting;
mod from_files;
mod from_live;
mod gates;
mod leftovers;
mod modules;
mod old_variables;
mod paths;
mod pins;
mod rebases;
mod sides;

use std::process::ExitCode;

pub(super) use self::args::Args;
use self::args::Format;
use super::exit_code::CONDITION_MET;
use crate::{
    plan::{json, markdown, text},
    print,
};

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut reporter = self.diagnostics.reporter();
        let mut report = if self.live {
            self.plan_live(&mut reporter)?
        } else {
            self.plan_files(&mut reporter)?
        };
        report.gates = self.gates.tripped(&report, &reporter);
        if !report.gates.is_empty() {
            report.acceptance = self.gates.accept_gates.clone();
        }

        reporter.print();
        let group_by = self.group_by.as_deref();
        match self.output {
            Format::Text => print::styled(&text::write(&report, group_by, &reporter))?,
            Format::Json => json::print(&report, &reporter)?,
            Format::Markdown => print::styled(&markdown::write(&report, group_by, &reporter))?,
        }
        // These formats go to a file or a comment, and the job's log must say why it failed too.
        if !matches!(self.output, Format::Text) {
            for sentence in report.gate_sentences() {
                print::aside(&print::plain(&sentence));
            }
        }
        reporter.check()?;
        if report.gates.is_empty() || report.acceptance.is_some() {
            Ok(ExitCode::SUCCESS)
        } else {
            Ok(CONDITION_MET.into())
        }
    }
}
