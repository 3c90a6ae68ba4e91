//! The flags that say which manifests to read.

use std::path::PathBuf;

use super::{Input, Loader, RuleFlags};
use crate::print::Reporter;

#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// Read manifests from this file or folder, or from stdin if it is - (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// The namespace for objects that do not name one [default: default]
    #[arg(short, long, value_name = "NAMESPACE")]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) rules: RuleFlags,
}

impl InputFlags {
    pub(crate) fn load(&self, reporter: &mut Reporter) -> anyhow::Result<Input> {
        self.loader("default").load(&self.paths, reporter)
    }

    pub(crate) fn loader<'a>(&'a self, fallback_namespace: &'a str) -> Loader<'a> {
        Loader {
            rules: &self.rules,
            namespace: self.namespace.as_deref().unwrap_or(fallback_namespace),
            warns_of_duplicates: true,
        }
    }
}
