//! `host plan`: what a change does to a fleet, before it is applied.

mod args;
mod base;
mod forecasting;
mod from_files;
mod gates;
mod modules;
mod passed_over;
mod rebases;
mod sides;

use std::{collections::BTreeSet, process::ExitCode};

use capi_fleet::Edits;
use capi_management::{Collection, Live, newer_than_told};
use capi_topology::Code;

pub(super) use self::args::Args;
use self::{args::Format, base::Base};
use super::exit_code::CONDITION_MET;
use crate::{
    input::Input,
    plan::{Report, json, markdown, text},
    print::{self, Reporter},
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

    fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
        let flags = &self.topology.input;
        let client = self.kube.client()?;
        let new = flags
            .loader(client.default_namespace())
            .load(&flags.paths, reporter)?;
        let live = Live::new(client.clone(), self.only_namespace().map(Into::into));
        let clusters = live.clusters()?;
        if let Some(message) = newer_than_told(live.release()?, flags.rules.release()) {
            reporter.add([Code::NewerCluster.warning(message)], &[]);
        }
        let base = Base {
            objects: &live,
            files: &Input::default(),
            clusters,
            // ExtensionConfigs can only soften "rolls" to "may roll", so a user who may not list them gets "rolls".
            extension_configs: &live
                .list(Collection::extension_configs())
                .unwrap_or_default(),
            dry_run: Some(&live.dry_run()),
            client: Some(client),
            module_dir: self.old_side.from_module_dir.as_deref(),
            deleted: BTreeSet::new(),
        };
        let edits = Edits::against_live(&live, &base.clusters, &new.objects);
        self.plan(&new, &base, edits, Reporter::default(), reporter)
    }
}
