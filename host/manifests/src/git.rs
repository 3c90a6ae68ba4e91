//! The files of an earlier revision.

use std::{
    fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail, ensure};

use crate::scratch::Scratch;

/// A temporary copy of a whole revision. The repository, its index and its working files stay as they are.
pub struct Checkout {
    revision: String,
    repository: PathBuf,
    scratch: Scratch,
}

impl Checkout {
    /// Copies `revision` of the repository that holds the path `inside`.
    pub fn new(revision: &str, inside: &Path) -> anyhow::Result<Self> {
        let scratch = Scratch::new()?;
        let git = |folder: &Path, arguments: &[&str]| {
            let mut git = Command::new("git");
            git.current_dir(folder)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args(arguments);
            let output = scratch.fill(|| git.output());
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
        let read_tree = [
            "-c",
            "core.sparseCheckout=false",
            "read-tree",
            "--end-of-options",
            revision,
        ];
        git(&repository, &read_tree)?;
        let prefix = format!("--prefix={}/", scratch.path().join("files").display());
        git(&repository, &["checkout-index", "--all", &prefix])?;
        Ok(Self {
            revision: revision.to_owned(),
            repository,
            scratch,
        })
    }

    /// Where a path of the working files is in the copy, whether or not anything is there.
    pub fn counterpart(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let absolute = resolved(path)?;
        let within = match absolute.strip_prefix(&self.repository) {
            Ok(within) if path != "-" => within,
            _ => bail!(
                "--from-ref needs files in the repository, and {} is not",
                path.display()
            ),
        };
        let copy = self.files().join(within);
        // Rebuilding the path from its components drops a trailing slash.
        Ok(self
            .through_old_links(path)
            .unwrap_or_else(|| copy.components().collect()))
    }

    /// The same path in the copy, if it is there. A link on the way may have led elsewhere at that revision.
    fn through_old_links(&self, path: &Path) -> Option<PathBuf> {
        let absolute = path::absolute(path).ok()?;
        let is_top =
            |folder: &&Path| fs::canonicalize(folder).is_ok_and(|it| it == self.repository);
        let top = absolute.ancestors().find(is_top)?;
        let copy = fs::canonicalize(self.files().join(absolute.strip_prefix(top).ok()?)).ok()?;
        copy.starts_with(self.files()).then_some(copy)
    }

    /// Names a file of the copy as git would, such as `main:fleet/class.yaml`.
    pub(crate) fn name_of(&self, copy: &Path) -> String {
        let within = copy.strip_prefix(self.files()).unwrap_or(copy);
        format!("{}:{}", self.revision, within.display())
    }

    /// Where a path of the copy is in the working files.
    pub(crate) fn original(&self, copy: &Path) -> PathBuf {
        let within = copy.strip_prefix(self.files()).unwrap_or(copy);
        self.repository.join(within)
    }

    /// The top folder of the copy.
    pub(crate) fn files(&self) -> PathBuf {
        self.scratch.path().join("files")
    }

    pub(crate) fn repository(&self) -> &Path {
        &self.repository
    }
}

/// The URLs of the remotes of the repository that holds `folder`. There are none outside a repository.
pub(crate) fn remotes(folder: &Path) -> Vec<String> {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .args(["config", "--get-regexp", r"^remote\..*\.url$"]);
    let printed = git.output().map(|it| it.stdout).unwrap_or_default();
    let mut urls = Vec::new();
    for line in String::from_utf8_lossy(&printed).lines() {
        if let Some((_setting, url)) = line.split_once(' ') {
            urls.push(url.to_owned());
        }
    }
    urls
}

/// Makes a path absolute, and resolves the links in the part of it that exists.
fn resolved(path: &Path) -> anyhow::Result<PathBuf> {
    let path = path::absolute(path)?;
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(&path);
    Ok(fs::canonicalize(existing)?.join(path.strip_prefix(existing)?))
}
