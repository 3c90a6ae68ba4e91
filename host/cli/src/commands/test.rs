//! `host test`: golden cases for a module in any language.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};

use crate::{
    flags::{RegistryFlags, RemoteFlags, SandboxFlags, SensitiveFlag},
    golden::{Case, Verdict, entries},
    input::RuleFlags,
    print::{self, GREEN, RED, YELLOW, paint, plain},
};

const EXAMPLES: &str = "\
Each folder in DIR/cases is one case. It holds manifests, and either expected.yaml or expected-error.txt. Manifests \
that lie directly in DIR/cases belong to every case.

Examples:
  host test
  host test --update
  host test --as-served
  host test guest-examples/policy --module target/dist/modules/policy.wasm";

/// Test a module against its saved results (golden cases), and check that a second run changes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The module's project folder, which holds the folder `cases`
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The module to test [default: the only .wasm file in DIR]
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// Rewrite each case's expected result to what the module does now
    #[arg(long)]
    update: bool,
    /// Compile the module as `serve` does. That takes longer, and gives it only the stack that it has in a cluster
    #[arg(long)]
    as_served: bool,
    /// The folder in which to find the other modules that the classes name [default: the tested module's folder]
    #[arg(long, value_name = "DIR")]
    module_dir: Option<PathBuf>,
    /// Do not run the class's patch with this name (repeatable)
    #[arg(long = "skip-patch", value_name = "NAME")]
    skipped_patches: Vec<String>,
    #[command(flatten)]
    sensitive: SensitiveFlag,
    #[command(flatten)]
    remotes: RemoteFlags,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    registries: RegistryFlags,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let cases = self.dir.join("cases");
        ensure!(
            cases.is_dir(),
            "{} has no folder named cases; `host new` shows the layout",
            self.dir.display()
        );
        let mut folders = entries(&cases)?;
        folders.retain(|path| path.is_dir());
        ensure!(
            !folders.is_empty(),
            "{} has no case; each is a folder in it",
            cases.display()
        );

        let file = match &self.module {
            Some(file) => file.clone(),
            None => only_module(&self.dir)?,
        };
        let bytes = self.sandbox.read_file(&file)?;
        let module = if self.as_served {
            self.sandbox.compile_as_served(&file, &bytes)?
        } else {
            self.sandbox.compile(&file, &bytes)?
        };
        // Named by its file alone, so that an expected error reads the same wherever the module was built.
        let module = module.named(&file.file_name().unwrap_or_default().to_string_lossy());
        let own_folder = fs::canonicalize(&file)?
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        let module_dir = self.module_dir.clone().unwrap_or(own_folder);

        let mut failed = 0;
        for folder in &folders {
            let case = Case {
                folder,
                module: &module,
                file: &file,
                module_dir: &module_dir,
                rules: &self.rules,
                sandbox: &self.sandbox,
                registries: &self.registries,
                remotes: &self.remotes,
                skipped_patches: &self.skipped_patches,
                sensitive: &self.sensitive,
            };
            let verdict = case.check(self.update).unwrap_or_else(|error| {
                Verdict::Failed(format!("{}\n", plain(&format!("{error:#}"))))
            });
            let name = plain(&folder.file_name().unwrap_or_default().to_string_lossy());
            if matches!(verdict, Verdict::Failed(_)) {
                failed += 1;
            }
            print::styled(&verdict_text(&name, &verdict))?;
        }
        print::styled(&format!(
            "{} passed, {failed} failed\n",
            folders.len() - failed
        ))?;
        Ok(if failed == 0 {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

fn verdict_text(name: &str, verdict: &Verdict) -> String {
    match verdict {
        Verdict::Passed => format!("{}      {name}\n", paint(GREEN, "ok")),
        Verdict::Updated(error) => {
            let mut text = format!("{} {name}\n", paint(YELLOW, "updated"));
            if let Some(error) = error {
                text += &format!("  it now expects this error: {}", plain(error));
            }
            text
        }
        Verdict::Failed(why) => format!("{}  {name}\n{why}\n", paint(RED, "FAILED")),
    }
}

fn only_module(folder: &Path) -> anyhow::Result<PathBuf> {
    let mut modules = entries(folder)?;
    modules.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "wasm")
    });
    if modules.len() > 1 {
        bail!(
            "{} holds several .wasm files; name one with --module",
            folder.display()
        );
    }
    modules.pop().with_context(|| {
        format!(
            "{} holds no .wasm file; build the module, or name it with --module",
            folder.display()
        )
    })
}
