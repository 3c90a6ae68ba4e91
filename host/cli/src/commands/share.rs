//! `host share-variables`: lets a module read its class's variables without repeating their schemas.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use capi_hooks::{VARIABLES_SETTING, VariableDefinition};
use capi_topology::{
    json::{items, text},
    suggestion,
};
use serde::Deserialize;
use serde_json::Value;

use super::CONDITION_MET;
use crate::{input::File, pin, print};

const EXAMPLES: &str = "\
Cluster API sends a patch only the variables that the patch declares. This copies the class's own definitions into the \
patch's settings, from where the host declares them. Run it again when one of them changes.

Examples:
  host share-variables -f class.yaml --patch proxy clusterConfig workerConfig
  host share-variables -f class.yaml
  host share-variables -f class.yaml --check";

/// Let a module read variables that its class defines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The file with the ClusterClass, which is edited in place
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    /// The patch that gets the variables [default: bring every patch's copies up to date]
    #[arg(long, value_name = "NAME", requires = "variables")]
    patch: Option<String>,
    /// All that it is to get
    #[arg(value_name = "VARIABLE", requires = "patch")]
    variables: Vec<String>,
    /// Write nothing, and exit with 3 if the file would change
    #[arg(long)]
    check: bool,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let (old, file) = (
            File::read(&self.file.as_path().into())?.text.clone(),
            self.file.display(),
        );
        let none =
            "no patch there shares variables or has that name; give --patch and the variables";
        let new = pin::with_settings(&old, none, |class, patch| self.settings(class, patch))
            .with_context(|| format!("cannot update {file}"))?;
        let (news, code) = match (new == old, self.check) {
            (true, _) => ("is up to date", ExitCode::SUCCESS),
            (false, true) => (
                "has outdated copies of variables; run this without --check",
                CONDITION_MET.into(),
            ),
            (false, false) => {
                pin::replace(&self.file, &new).with_context(|| format!("cannot write {file}"))?;
                ("is updated", ExitCode::SUCCESS)
            }
        };
        print::aside(&print::plain(&format!("{file} {news}")));
        Ok(code)
    }

    fn settings(
        &self,
        class: &Value,
        patch: &Value,
    ) -> anyhow::Result<Vec<(&'static str, String)>> {
        let names = match (
            &self.patch,
            patch["external"]["settings"][VARIABLES_SETTING].as_str(),
        ) {
            (Some(wanted), _) if patch["name"] == *wanted => self.variables.clone(),
            (None, Some(copies)) => {
                let copies: Vec<VariableDefinition> = serde_json::from_str(copies)
                    .with_context(|| format!("the setting {VARIABLES_SETTING} is malformed"))?;
                copies.into_iter().map(|copy| copy.name).collect()
            }
            _ => return Ok(Vec::new()),
        };
        let is_asked = patch["external"]["discoverVariablesExtension"].is_string();
        ensure!(
            is_asked,
            "patch {} needs `discoverVariablesExtension: discover.wasm`, or it gets no variables",
            patch["name"]
        );
        let defined = items(&class["spec"]["variables"]);
        let copy = |name: &String| {
            let hint = || {
                suggestion(name, defined.iter().map(|it| text(&it["name"])))
                    .map(|it| format!("; {it}"))
                    .unwrap_or_default()
            };
            let definition = defined
                .iter()
                .find(|it| it["name"] == *name)
                .with_context(|| format!("the class defines no variable {name:?}{}", hint()))?;
            VariableDefinition::deserialize(definition)
                .with_context(|| format!("variable {name:?} is malformed"))
        };
        let copies = names.iter().map(copy).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(vec![(VARIABLES_SETTING, serde_json::to_string(&copies)?)])
    }
}
