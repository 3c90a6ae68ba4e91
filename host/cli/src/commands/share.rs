//! `host share-variables`: lets a module read its class's variables without repeating their schemas.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, bail, ensure};
use capi_hooks::{VARIABLES_SETTING, VariableDefinition};
use capi_topology::{
    json::{items, text},
    suggestion,
};
use serde::Deserialize;
use serde_json::Value;

use super::exit_code::CONDITION_MET;
use crate::{input::File, pin, print};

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
        let existing_copies = patch["external"]["settings"][VARIABLES_SETTING].as_str();
        let names = match (&self.patch, existing_copies) {
            (Some(wanted), _) if patch["name"] == *wanted => self.variables.clone(),
            (None, Some(copies)) => {
                let copies: Vec<VariableDefinition> = serde_json::from_str(copies)
                    .with_context(|| format!("the setting {VARIABLES_SETTING} is malformed"))?;
                copies.into_iter().map(|copy| copy.name).collect()
            }
            _ => return Ok(Vec::new()),
        };
        let discovers_variables = patch["external"]["discoverVariablesExtension"].is_string();
        ensure!(
            discovers_variables,
            "patch {} needs `discoverVariablesExtension: discover.wasm`, or it gets no variables",
            patch["name"]
        );
        let mut copies = Vec::new();
        for name in &names {
            copies.push(definition_of(class, name)?);
        }
        Ok(vec![(VARIABLES_SETTING, serde_json::to_string(&copies)?)])
    }
}

fn definition_of(class: &Value, name: &str) -> anyhow::Result<VariableDefinition> {
    let defined = items(&class["spec"]["variables"]);
    let Some(definition) = defined.iter().find(|variable| variable["name"] == name) else {
        let known = defined.iter().map(|variable| text(&variable["name"]));
        match suggestion(name, known) {
            Some(hint) => bail!("the class defines no variable {name:?}; {hint}"),
            None => bail!("the class defines no variable {name:?}"),
        }
    };
    VariableDefinition::deserialize(definition)
        .with_context(|| format!("variable {name:?} is malformed"))
}
