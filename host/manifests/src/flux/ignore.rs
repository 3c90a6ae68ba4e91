//! The files that Flux leaves out when it fetches a repository. Its patterns are written as in a `.gitignore`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};

const IGNORE_FILE: &str = ".sourceignore";

/// Of what Flux leaves out if a repository has no patterns of its own, the part that can be YAML.
const DEFAULTS: &str = "\
.github/
.circleci/
.travis.yml
.gitlab-ci.yml
appveyor.yml
.drone.yml
cloudbuild.yaml
codeship-services.yml
codeship-steps.yml
.goreleaser.yml
.sops.yaml
.flux.yaml";

struct Rule {
    /// The folder to which the pattern is relative.
    folder: PathBuf,
    pattern: Pattern,
    is_for_folders: bool,
    is_exception: bool,
}

/// The last rule that matches decides, and those of the GitRepository come after those of any file.
pub(super) struct Ignore {
    of_files: Vec<Rule>,
    of_source: Vec<Rule>,
}

impl Ignore {
    /// `of_source` is the GitRepository's `spec.ignore`.
    pub(super) fn new(root: &Path, of_source: &str) -> Self {
        Self {
            of_files: rules(root, DEFAULTS),
            of_source: rules(root, of_source),
        }
    }

    /// Adds the patterns of a folder. Call it for a folder before those below it.
    pub(super) fn enter(&mut self, folder: &Path) {
        let patterns = fs::read_to_string(folder.join(IGNORE_FILE)).unwrap_or_default();
        self.of_files.extend(rules(folder, &patterns));
    }

    pub(super) fn leaves_out(&self, file: &Path) -> bool {
        let mut rules = self.of_files.iter().chain(&self.of_source);
        let last = rules.rfind(|rule| rule.matches(file));
        last.is_some_and(|rule| !rule.is_exception)
    }
}

fn rules(folder: &Path, patterns: &str) -> Vec<Rule> {
    let mut rules = Vec::new();
    for line in patterns.lines().map(str::trim_end) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let glob = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
        let glob = if glob.contains('/') {
            glob.trim_start_matches('/').to_owned()
        } else {
            format!("**/{glob}")
        };
        // A malformed pattern matches nothing.
        if let Ok(pattern) = Pattern::new(&glob.replace("[^", "[!")) {
            rules.push(Rule {
                folder: folder.to_owned(),
                pattern,
                is_for_folders: line.ends_with('/'),
                is_exception: line.starts_with('!'),
            });
        }
    }
    rules
}

impl Rule {
    /// Whether it names the file, or a folder that the file is in.
    fn matches(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(&self.folder) else {
            return false;
        };
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let paths = below.ancestors().skip(usize::from(self.is_for_folders));
        paths
            .filter(|path| !path.as_os_str().is_empty())
            .any(|path| self.pattern.matches_path_with(path, options))
    }
}
