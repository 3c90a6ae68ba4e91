//! Repositories as they are committed, with the real kustomize and git. Most tests edit a copy of `examples/flux`.

mod encrypted;
mod flux;
mod folders;
mod guide;
mod keeping;
mod kustomize;
mod variables;

use std::{fs, path::Path, process::Command};

use crate::{
    git::git,
    session::{Run, Session, assert_has, edit},
};

const PLAN: &str = "plan --flux clusters/management --from-ref HEAD";
const DEV: &str = "clusters/management/dev.yaml";
const PRODUCTION: &str = "clusters/management/production.yaml";
const SETTINGS: &str = "clusters/management/settings.yaml";
const OVERLAY: &str = "fleet/production/kustomization.yaml";
const BLOG: &str = "fleet/production/blog.yaml";

impl Session {
    /// A git repository with `examples/flux` as its first commit.
    fn flux_example() -> Self {
        let session = Self::empty();
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/flux/.");
        let mut cp = Command::new("cp");
        assert!(
            cp.arg("-R")
                .arg(example)
                .arg(session.path())
                .status()
                .unwrap()
                .success()
        );
        session.commit();
        session
    }

    fn commit(&self) {
        for step in ["init -q", "add .", "commit -qm change"] {
            git(self, step);
        }
    }

    fn revert(&self) {
        git(self, "reset -q --hard");
        git(self, "clean -qfd");
    }

    #[track_caller]
    fn replace(&self, name: &str, from: &str, to: &str) {
        self.write(name, edit(&self.read(name), from, to));
    }

    fn append(&self, name: &str, text: &str) {
        self.write(name, self.read(name) + text);
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path().join(name)).unwrap();
    }
}

impl Run {
    /// Checks the exit code, and that stdout and stderr together have the phrases. Returns them.
    #[track_caller]
    fn says(self, code: i32, phrases: &[&str]) -> String {
        let output = self.stdout + &self.stderr;
        assert_eq!(self.code, code, "{output}");
        assert_has(&output, phrases);
        output
    }
}
