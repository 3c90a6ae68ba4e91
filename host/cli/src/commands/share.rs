//! `host share-variables`: lets a module read its class's variables without repeating their schemas.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use capi_hooks::VARIABLES_SETTING;
use serde_json::Value;

use super::exit_code::CONDITION_MET;
use crate::{input::File, pin, print, sharing};

const EXAMPLES: &str = "\
Cluster API sends a patch only the variables that the patch declares. This copies the class's own definitions into the \
patch's settings, and the host then declares them for the patch. Run it again whenever one of the definitions changes.

Examples:
  host share-variables -f class.yaml --patch proxy clusterConfig workerConfig
  host share-variables -f class.yaml
  host share-variables -f class.yaml --check";

/// Let a module read variables that its class defines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The file that holds the ClusterClass. It is edited in place
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    /// The patch to share the variables with [default: update the copies that every patch already has]
    #[arg(long, value_name = "NAME", requires = "variables")]
    patch: Option<String>,
    /// The names of all the variables that the patch may read. They replace the ones that it has now
    #[arg(value_name = "VARIABLE", requires = "patch")]
    variables: Vec<String>,
    /// Write nothing, and exit with 3 if the file would change
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let file = self.file.display();
        let old = File::read(&self.file)?.text.clone();
        let if_no_patch =
            "no patch there shares variables or has that name; give --patch and the variables";
        let new = pin::with_settings(&old, if_no_patch, |class, patch| {
            self.settings(class, patch)
        })
        .with_context(|| format!("cannot update {file}"))?;

        let report = |state: &str| print::aside(&print::plain(&format!("{file} {state}")));
        if new == old {
            report("is up to date");
        } else if self.check {
            report("has outdated copies of variables; run this without --check");
            return Ok(CONDITION_MET.into());
        } else {
            pin::replace(&self.file, &new).with_context(|| format!("cannot write {file}"))?;
            report("is updated");
        }
        Ok(ExitCode::SUCCESS)
    }

    fn settings(
        &self,
        class: &Value,
        patch: &Value,
    ) -> anyhow::Result<Vec<(&'static str, String)>> {
        let existing = patch["external"]["settings"][VARIABLES_SETTING].as_str();
        let names = match (&self.patch, existing) {
            (Some(wanted), _) if patch["name"] == *wanted => self.variables.clone(),
            (None, Some(_)) => sharing::shared_names(patch)?,
            _ => return Ok(Vec::new()),
        };
        let discovers_variables = patch["external"]["discoverVariablesExtension"].is_string();
        ensure!(
            discovers_variables,
            "patch {} needs `discoverVariablesExtension: discover.wasm`, or it gets no variables",
            patch["name"]
        );
        let copies = sharing::copies(class, &names).map_err(|error| match self.patch {
            Some(_) => error,
            None => error.context(format!(
                "patch {} has a copy that cannot be updated, so name the variables that it still needs with --patch",
                patch["name"]
            )),
        })?;
        // A copy that says the right thing passes the check, however it is laid out.
        if self.check
            && let Some(existing) = existing
            && sharing::parse(existing).is_ok_and(|existing| existing == copies)
        {
            return Ok(vec![(VARIABLES_SETTING, existing.to_owned())]);
        }
        Ok(vec![(VARIABLES_SETTING, sharing::to_setting(&copies))])
    }
}
