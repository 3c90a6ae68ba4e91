//! `host completions`: a completion script for a shell.

use std::{env, path::Path, process::ExitCode};

use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  source <(clusterctl-wasm completions bash)
  clusterctl-wasm completions zsh > ~/.zfunc/_clusterctl-wasm";

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, visible_alias = "completion")]
pub(crate) struct Args {
    /// The shell to write the script for
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self, mut definition: clap::Command) -> anyhow::Result<ExitCode> {
        let program = env::args_os().next().unwrap_or_default();
        let name = Path::new(&program)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, name, &mut script);
        crate::print::verbatim(script)?;
        Ok(ExitCode::SUCCESS)
    }
}
