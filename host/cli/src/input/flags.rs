//! The flags that say which manifests to read.

use std::{path::PathBuf, sync::Arc};

use capi_manifests::{File, FluxEntry, Input, Rules, Side, Variables};

use super::{RuleFlags, load, read_all};
use crate::{flags::pair, print::Reporter};

#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// Read manifests from this file or folder, or from stdin if it is -. A kustomization is built (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Read what the Flux Kustomizations at this path apply from this repository (repeatable)
    #[arg(long, value_name = "PATH")]
    pub(crate) flux: Vec<PathBuf>,
    /// Fill in ${NAME} as clusterctl does. With --flux, give a value that the repository lacks (repeatable)
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = pair::<String>)]
    variables: Vec<(String, String)>,
    /// Take such values from a file with lines of NAME=VALUE, or from a clusterctl configuration file (repeatable)
    #[arg(long = "vars", value_name = "FILE")]
    pub(crate) variable_files: Vec<PathBuf>,
    /// The namespace for objects that do not name one [default: default]
    #[arg(short, long, value_name = "NAMESPACE")]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) rules: RuleFlags,
}

impl InputFlags {
    pub(crate) fn load(&self, reporter: &mut Reporter) -> anyhow::Result<Input> {
        self.load_in("default", reporter)
    }

    /// The namespace serves if neither an object nor `-n` names one.
    pub(crate) fn load_in(
        &self,
        namespace: &str,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Input> {
        let variables = self.variables(&read_all(&self.variable_files)?)?;
        let side = Side {
            paths: self.paths.clone(),
            flux: self.flux_entries(),
            variables: variables.as_ref(),
            ..Side::default()
        };
        load(&side, self.reading_rules(namespace), reporter)
    }

    pub(crate) fn flux_entries(&self) -> Vec<FluxEntry> {
        self.flux.iter().map(|path| FluxEntry::at(path)).collect()
    }

    pub(crate) fn reading_rules<'a>(&'a self, fallback_namespace: &'a str) -> Rules<'a> {
        let namespace = self.namespace.as_deref().unwrap_or(fallback_namespace);
        self.rules.for_reading(namespace)
    }

    /// The values of these files, with those of `--var` over them. `None` if there are neither.
    pub(crate) fn variables(&self, files: &[Arc<File>]) -> anyhow::Result<Option<Variables>> {
        if files.is_empty() && self.variables.is_empty() {
            return Ok(None);
        }
        let mut variables = Variables::default();
        for file in files {
            variables.read(file)?;
        }
        for (name, value) in &self.variables {
            variables.set(name, value);
        }
        Ok(Some(variables))
    }
}
