//! The files of an earlier revision.

use std::{
    fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use tempfile::TempDir;

/// A temporary copy of a whole revision. The repository, its index and its working files stay as they are.
pub(crate) struct Checkout {
    revision: String,
    repository: PathBuf,
    scratch: TempDir,
}

impl Checkout {
    /// Of the repository that `inside` is in.
    pub(crate) fn new(revision: &str, inside: &Path) -> anyhow::Result<Self> {
        let scratch =
            TempDir::with_prefix("capi-wasm-").context("cannot make a temporary folder")?;
        let git = |folder: &Path, arguments: &[&str]| {
            let mut git = Command::new("git");
            let output = git
                .current_dir(folder)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args(arguments)
                .output();
            let output = output.context("--from-ref needs git, which does not run")?;
            ensure!(
                output.status.success(),
                "--from-ref {revision}: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            );
            Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
        };
        let inside = resolved(inside)?;
        let folder = inside
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&inside);
        let repository = fs::canonicalize(git(folder, &["rev-parse", "--show-toplevel"])?)?;
        git(
            &repository,
            &[
                "-c",
                "core.sparseCheckout=false",
                "read-tree",
                "--end-of-options",
                revision,
            ],
        )?;
        git(
            &repository,
            &[
                "checkout-index",
                "--all",
                &format!("--prefix={}/", scratch.path().join("files").display()),
            ],
        )?;
        Ok(Self {
            revision: revision.to_owned(),
            repository,
            scratch,
        })
    }

    /// Where a path of the working files is in the copy, whether or not anything is there.
    pub(crate) fn counterpart(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let within = resolved(path)?
            .strip_prefix(&self.repository)
            .ok()
            .map(Path::to_owned)
            .filter(|_| path != "-");
        let outside = || {
            format!(
                "--from-ref needs files in the repository, and {} is not",
                path.display()
            )
        };
        Ok(self
            .scratch
            .path()
            .join("files")
            .join(within.with_context(outside)?)
            .components()
            .collect())
    }

    /// As git would name a file of the copy.
    pub(crate) fn name_of(&self, copy: &Path) -> String {
        format!(
            "{}:{}",
            self.revision,
            copy.strip_prefix(self.scratch.path().join("files"))
                .unwrap_or(copy)
                .display()
        )
    }
}

/// Absolute and without links, as far as it exists.
fn resolved(path: &Path) -> anyhow::Result<PathBuf> {
    let path = path::absolute(path)?;
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(&path);
    Ok(fs::canonicalize(existing)?.join(path.strip_prefix(existing)?))
}
